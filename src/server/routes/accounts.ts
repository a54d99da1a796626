/** What runs have cost, and one run as a file. */
import * as z from 'zod';
import { exportRun } from '../../engine/export/index.ts';
import { loopStats } from '../../engine/stats.ts';
import { bundleSchema, exportRequestSchema } from '../../protocol/bundle.ts';
import { loopStatsSchema } from '../../protocol/stats.ts';
import { wholeNumber } from '../requests.ts';
import { route } from '../route.ts';

export const ACCOUNT_ROUTES = [
  route({
    method: 'GET',
    path: '/api/stats',
    summary: 'States, turns, cost and lines, by loop',
    query: z.object({
      loop: z.string().optional(),
      sinceMs: wholeNumber.optional().describe('Only runs that started at most this long ago'),
    }),
    reply: z.array(loopStatsSchema),
    slow: true,
    handle: (engine, { query }) => loopStats(engine, query),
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
