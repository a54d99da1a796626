/** The service itself, and what spans all runs: probes, metrics, accounts and clearing up. */

import * as z from 'zod';
import { agentStats } from '../../engine/agent-stats.ts';
import { readiness } from '../../engine/health.ts';
import { recurringRisks } from '../../engine/risks.ts';
import { loopStats } from '../../engine/stats.ts';
import { orphanedLoops } from '../../engine/triggers/loops.ts';
import {
  collectedSchema,
  gcRequestSchema,
  healthSchema,
  orphansSchema,
  recurringRiskSchema,
} from '../../protocol/api.ts';
import { workerSchema } from '../../protocol/fleet.ts';
import { agentStatsSchema, loopStatsSchema } from '../../protocol/stats.ts';
import { rawRoute, route, wholeNumber } from '../route.ts';

const statsQuery = z.object({
  loop: z.string().optional(),
  sinceMs: wholeNumber.optional().describe('Only runs that started at most this long ago'),
});

export const SERVICE_ROUTES = [
  rawRoute({
    method: 'GET',
    path: '/healthz',
    summary: 'Liveness: the process answers',
    access: 'open',
    reply: 'text/plain',
    handle: (_, c) => c.text('ok\n'),
  }),
  rawRoute({
    method: 'GET',
    path: '/readyz',
    summary: 'Readiness: 200 if the store and Temporal answer, and 503 if not',
    access: 'open',
    reply: 'text/plain',
    async handle(engine, c) {
      const parts = Object.entries(await readiness(engine));
      const lines = parts.map(([name, ok]) => `${name}: ${ok ? 'ok' : 'no answer'}\n`);
      return c.text(lines.join(''), parts.every(([, ok]) => ok) ? 200 : 503);
    },
  }),
  rawRoute({
    method: 'GET',
    path: '/metrics',
    summary: 'Prometheus metrics',
    reply: 'text/plain',
    handle: async (engine, c) =>
      c.body(await engine.metrics(), 200, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' }),
  }),
  route({
    method: 'GET',
    path: '/api/workers',
    summary: "A fleet's workers that have reported in the last day",
    reply: z.array(workerSchema),
    handle: ({ hosting }) => hosting.workers(),
  }),
  route({
    method: 'GET',
    path: '/api/stats',
    summary: 'States, turns, cost and lines, by loop',
    query: statsQuery,
    reply: z.array(loopStatsSchema),
    slow: true,
    handle: (engine, { query }) => loopStats(engine, query),
  }),
  route({
    method: 'GET',
    path: '/api/stats/agents',
    summary: 'Successes, turns and cost, by agent',
    query: statsQuery,
    reply: z.array(agentStatsSchema),
    slow: true,
    handle: (engine, { query }) => agentStats(engine, query),
  }),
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
    method: 'GET',
    path: '/api/orphans',
    summary: 'Schedules and worktrees that the store does not know, as after its loss',
    reply: orphansSchema,
    handle: async (engine) => ({
      loops: await orphanedLoops(engine),
      worktrees: await engine.orphanedWorktrees(),
    }),
  }),
  route({
    method: 'POST',
    path: '/api/gc',
    summary: 'Remove what ended runs no longer need, or forget old ones',
    body: gcRequestSchema,
    reply: collectedSchema,
    slow: true,
    handle: (engine, { body }) => engine.collectGarbage(body),
  }),
];
