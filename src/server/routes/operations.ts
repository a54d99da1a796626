/** For those who run the service: probes, metrics and the fleet's workers. */
import * as z from 'zod';
import { listWorkers } from '../../engine/fleet.ts';
import { readiness } from '../../engine/health.ts';
import { workerSchema } from '../../protocol/fleet.ts';
import { rawRoute, route } from '../route.ts';

export const OPERATION_ROUTES = [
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
    handle: listWorkers,
  }),
];
