/** Sessions: each conversation of an agent, and each run's own events. */
import * as z from 'zod';
import { resumeCommand } from '../../engine/resume-command.ts';
import { findRun } from '../../engine/runs.ts';
import { sessionEvidence } from '../../engine/session-evidence.ts';
import {
  findSession,
  forkSession,
  getSession,
  interruptSession,
  resumeSession,
  sessionEvents,
  sessionsOfRun,
} from '../../engine/sessions.ts';
import { snapshotOf } from '../../engine/snapshot.ts';
import { actorSchema, rerunRequestSchema, runSchema } from '../../protocol/api.ts';
import { storedEventSchema } from '../../protocol/events.ts';
import {
  resumeCommandSchema,
  resumeRequestSchema,
  sessionEvidenceSchema,
  sessionSchema,
  snapshotSchema,
} from '../../protocol/sessions.ts';
import { pageSchema, rawRoute, route, wholeNumber } from '../route.ts';
import { EVENT_STREAM, eventStream } from '../stream.ts';

const sinceSchema = z.object({ sinceId: wholeNumber.default(0).describe('Last-Event-ID comes first') });

export const SESSION_ROUTES = [
  route({
    method: 'GET',
    path: '/api/runs/:run/sessions',
    summary: "A run's own session, and then its conversations, oldest first",
    reply: z.array(sessionSchema),
    handle: (engine, { params }) => sessionsOfRun(engine, params.run),
  }),
  rawRoute({
    method: 'GET',
    path: '/api/runs/:run/stream',
    summary: "A run's events over all its sessions, by `id`, as server-sent events",
    query: sinceSchema,
    reply: EVENT_STREAM,
    handle: async (engine, c, { params, query }) =>
      eventStream(engine, c, { runId: (await findRun(engine, params.run)).id }, query.sinceId),
  }),
  route({
    method: 'GET',
    path: '/api/sessions/:id',
    summary: 'Whose session it is, and where it stands',
    reply: sessionSchema,
    handle: (engine, { params }) => getSession(engine, params.id),
  }),
  route({
    method: 'GET',
    path: '/api/sessions/:id/events',
    summary: "A page of a session's events, after a `seq`",
    query: pageSchema,
    reply: z.array(storedEventSchema),
    handle: (engine, { params, query }) => sessionEvents(engine, params.id, query),
  }),
  rawRoute({
    method: 'GET',
    path: '/api/sessions/:id/stream',
    summary: "A session's events, by `seq`, as server-sent events",
    query: sinceSchema,
    reply: EVENT_STREAM,
    async handle(engine, c, { params, query }) {
      const { id, run } = await findSession(engine, params.id);
      return eventStream(engine, c, { runId: run.id, sessionId: id }, query.sinceId);
    },
  }),
  route({
    method: 'GET',
    path: '/api/sessions/:id/evidence',
    summary: "A session's commands, changed files, gate results and risks",
    reply: sessionEvidenceSchema,
    handle: async (engine, { params }) => sessionEvidence(engine, await findSession(engine, params.id)),
  }),
  route({
    method: 'GET',
    path: '/api/sessions/:id/resume-command',
    summary: "The command that opens the conversation in the agent's own program. Runs nothing",
    reply: resumeCommandSchema,
    handle: (engine, { params }) => resumeCommand(engine, params.id),
  }),
  route({
    method: 'GET',
    path: '/api/mobile/sessions/:id/snapshot',
    summary: 'A session in under 50 KB',
    reply: snapshotSchema,
    handle: (engine, { params }) => snapshotOf(engine, params.id),
  }),
  route({
    method: 'POST',
    path: '/api/sessions/:id/interrupt',
    summary: 'Stop the current step now, and pause the run',
    body: actorSchema,
    reply: runSchema,
    handle: (engine, { params, body }) => interruptSession(engine, params.id, body.by),
  }),
  route({
    method: 'POST',
    path: '/api/sessions/:id/resume',
    summary: 'Let the paused run go on, with a message for the agent if one is given',
    body: resumeRequestSchema,
    reply: runSchema,
    handle: (engine, { params, body }) => resumeSession(engine, params.id, body),
  }),
  route({
    method: 'POST',
    path: '/api/sessions/:id/fork',
    summary: "Start a linked run that takes the session's latest step anew",
    body: rerunRequestSchema,
    reply: runSchema,
    handle: (engine, { params, body }) => forkSession(engine, params.id, body),
  }),
];
