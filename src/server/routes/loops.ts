/** Registered loops. */
import * as z from 'zod';
import { applyLoops } from '../../engine/triggers/apply.ts';
import { listLoops, removeLoop, setPaused } from '../../engine/triggers/loops.ts';
import { triggerLoop } from '../../engine/triggers/on-demand.ts';
import { actorSchema, runSchema, startRequestSchema } from '../../protocol/api.ts';
import { appliedSchema, applyRequestSchema, loopSchema } from '../../protocol/loops.ts';
import { route } from '../route.ts';

export const LOOP_ROUTES = [
  route({
    method: 'GET',
    path: '/api/loops',
    summary: 'List the registered loops',
    reply: z.array(loopSchema),
    handle: (engine) => listLoops(engine),
  }),
  route({
    method: 'POST',
    path: '/api/loops',
    summary: 'Register specs, and their triggers',
    body: applyRequestSchema,
    reply: appliedSchema,
    handle: (engine, { body }) => applyLoops(engine, body),
  }),
  route({
    method: 'POST',
    path: '/api/loops/:name/pause',
    summary: 'Stop a loop from starting runs',
    body: actorSchema,
    reply: loopSchema,
    handle: (engine, { params, body }) => setPaused(engine, params.name, `Paused by ${body.by}.`),
  }),
  route({
    method: 'POST',
    path: '/api/loops/:name/resume',
    summary: 'Let a paused loop start runs again',
    body: actorSchema,
    reply: loopSchema,
    handle: (engine, { params }) => setPaused(engine, params.name, null),
  }),
  route({
    method: 'POST',
    path: '/api/loops/:name/trigger',
    summary: 'Start a run now. Null if the loop polls instead, or the run is queued',
    body: startRequestSchema.pick({ inputs: true }),
    reply: runSchema.nullable(),
    handle: (engine, { params, body }) => triggerLoop(engine, params.name, body.inputs),
  }),
  route({
    method: 'POST',
    path: '/api/loops/:name/remove',
    summary: 'Unregister a loop, and drop its queued events',
    reply: loopSchema,
    handle: (engine, { params }) => removeLoop(engine, params.name),
  }),
];
