/** The service itself, and what spans all runs. */
import * as z from 'zod';
import { recurringRisks } from '../../engine/risks.ts';
import { collectedSchema, gcRequestSchema, healthSchema, recurringRiskSchema } from '../../protocol/api.ts';
import { wholeNumber } from '../requests.ts';
import { route } from '../route.ts';

export const SERVICE_ROUTES = [
  route({
    method: 'GET',
    path: '/api/health',
    summary: 'Which build answers',
    reply: healthSchema,
    handle: ({ build }) => ({ build }),
  }),
  route({
    method: 'GET',
    path: '/api/risks',
    summary: 'Session trouble that recurs across runs',
    query: z.object({ days: wholeNumber.default(30), minRuns: wholeNumber.default(2) }),
    reply: z.array(recurringRiskSchema),
    handle: (engine, { query }) => recurringRisks(engine, query),
  }),
  route({
    method: 'POST',
    path: '/api/gc',
    summary: 'Remove the worktrees of ended runs, and old output',
    body: gcRequestSchema,
    reply: collectedSchema,
    slow: true,
    handle: (engine, { body }) => engine.collectGarbage(body),
  }),
];
