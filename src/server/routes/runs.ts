/** Starting runs and looking at them. */

import * as z from 'zod';
import { diffRun } from '../../engine/changes.ts';
import { childrenOf } from '../../engine/children.ts';
import { evidenceOf, verifiedEvidenceOf } from '../../engine/evidence.ts';
import { exportRun } from '../../engine/export/index.ts';
import { outlineOf } from '../../engine/outline.ts';
import { getRun, listRuns, runEvents, runLog } from '../../engine/runs.ts';
import { startRun } from '../../engine/start.ts';
import {
  diffSchema,
  logPageSchema,
  patchKindSchema,
  runSchema,
  startRequestSchema,
} from '../../protocol/api.ts';
import { bundleSchema, exportRequestSchema } from '../../protocol/bundle.ts';
import { childrenSchema } from '../../protocol/children.ts';
import { storedEventSchema } from '../../protocol/events.ts';
import { evidenceSchema } from '../../protocol/evidence.ts';
import { outlineSchema } from '../../protocol/outline.ts';
import { pageSchema, route, wholeNumber } from '../route.ts';

const MAX_WAIT_MS = 60_000;
const commit = z
  .string()
  .regex(/^[0-9a-f]{7,64}$/)
  .optional();

export const RUN_ROUTES = [
  route({
    method: 'GET',
    path: '/api/runs',
    summary: 'List runs, newest first',
    query: z.object({
      loop: z.string().optional(),
      parent: z.string().optional().describe('The child runs of this run'),
      states: z
        .string()
        .transform((text) => text.split(','))
        .pipe(z.array(runSchema.shape.state))
        .optional()
        .describe('Only runs in these states, with commas between them'),
      sinceMs: wholeNumber.optional().describe('Only runs that started at most this long ago'),
      search: z
        .string()
        .max(500)
        .optional()
        .describe("Each word must begin one of the run's id, loop, repository, state, trigger or reason"),
      limit: wholeNumber.optional(),
    }),
    reply: z.array(runSchema),
    handle: (engine, { query }) => listRuns(engine, query),
  }),
  route({
    method: 'GET',
    path: '/api/loop-names',
    summary: 'The name of each loop that has a run',
    reply: z.array(z.string()),
    handle: ({ store }) => store.listing.loopNames(),
  }),
  route({
    method: 'POST',
    path: '/api/runs',
    summary: 'Start a run',
    body: startRequestSchema,
    reply: runSchema,
    handle: (engine, { body }) => startRun(engine, body),
  }),
  route({
    method: 'GET',
    path: '/api/runs/:run',
    summary: 'Where a run stands',
    reply: runSchema,
    handle: (engine, { params }) => getRun(engine, params.run),
  }),
  route({
    method: 'GET',
    path: '/api/runs/:run/events',
    summary: "A page of a run's events, over all its sessions",
    query: pageSchema,
    reply: z.array(storedEventSchema),
    handle: (engine, { params, query }) => runEvents(engine, params.run, query),
  }),
  route({
    method: 'GET',
    path: '/api/runs/:run/log',
    summary: 'A page of events with their receipts, waiting for one if asked to',
    query: pageSchema.extend({ waitMs: wholeNumber.default(0) }),
    reply: logPageSchema,
    handle: (engine, { params, query: { waitMs, ...page } }) =>
      runLog(engine, params.run, page, Math.min(waitMs, MAX_WAIT_MS)),
  }),
  route({
    method: 'GET',
    path: '/api/runs/:run/diff',
    summary: "A run's changes, from its base to its checkpoint or between two commits",
    query: z.object({ from: commit, to: commit, patch: patchKindSchema.default('full') }),
    reply: diffSchema,
    handle: (engine, { params, query }) => diffRun(engine, params.run, query),
  }),
  route({
    method: 'GET',
    path: '/api/runs/:run/evidence',
    summary: "A run's receipt",
    reply: evidenceSchema,
    handle: (engine, { params }) => evidenceOf(engine, params.run),
  }),
  route({
    method: 'POST',
    path: '/api/runs/:run/verify',
    summary: 'Run the level 1 and 2 gates again, in a clean checkout',
    body: startRequestSchema.pick({ env: true }),
    reply: evidenceSchema,
    slow: true,
    handle: (engine, { params, body, signal }) => verifiedEvidenceOf(engine, params.run, body.env, signal),
  }),
  route({
    method: 'GET',
    path: '/api/runs/:run/children',
    summary: "Where each of a run's items, candidates or child runs stands",
    reply: childrenSchema,
    handle: (engine, { params }) => childrenOf(engine, params.run),
  }),
  route({
    method: 'GET',
    path: '/api/runs/:run/outline',
    summary: "A run's goal, limits, sessions, and each turn's steps and gates",
    reply: outlineSchema,
    handle: (engine, { params }) => outlineOf(engine, params.run),
  }),
  route({
    method: 'POST',
    path: '/api/runs/:run/export',
    summary: 'A run as one bundle, with secrets masked',
    body: exportRequestSchema,
    reply: bundleSchema,
    slow: true,
    handle: (engine, { params, body }) => exportRun(engine, params.run, body),
  }),
];
