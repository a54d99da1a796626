/** What runs remember. Each read has a POST beside its GET, since only a body can carry a spec or an environment. */

import * as z from 'zod';
import type { EngineContext } from '../../engine/context.ts';
import { addEntry, forgetEntry, memoryStatus, useMemory } from '../../engine/memory.ts';
import { PawlError } from '../../protocol/errors.ts';
import {
  clearedSchema,
  entrySchema,
  type MemoryTarget,
  memoryStatusSchema,
  memoryTargetSchema,
  newEntrySchema,
  reflectionSchema,
  trustedTargetSchema,
} from '../../protocol/memory.ts';
import { limitSchema, route } from '../route.ts';

const limit = limitSchema(50, 1000);
const query = z.string().trim().min(1).max(2000);
const entries = z.array(entrySchema);

function read<Shape extends z.ZodRawShape, Reply>(
  verb: string,
  summary: string,
  shape: Shape,
  reply: z.ZodType<Reply>,
  operation: (engine: EngineContext, request: MemoryTarget & z.output<z.ZodObject<Shape>>) => Promise<Reply>,
) {
  type Request = z.ZodType<Parameters<typeof operation>[1]>;
  const shared = { path: `/api/memory/${verb}`, reply };
  return [
    route({
      ...shared,
      method: 'GET',
      summary,
      query: memoryTargetSchema.extend(shape) as Request,
      handle: (engine, { query }) => operation(engine, query),
    }),
    route({
      ...shared,
      method: 'POST',
      summary: `${summary}, for a spec or under an environment`,
      body: trustedTargetSchema.extend(shape) as Request,
      handle: (engine, { body }) => operation(engine, body),
    }),
  ];
}

export const MEMORY_ROUTES = [
  ...read('list', 'What is remembered, newest first', { limit }, entries, (engine, request) =>
    useMemory(engine, request, (memory) => memory.list(request.limit)),
  ),
  ...read('search', 'The entries that match, best first', { query, limit }, entries, (engine, request) =>
    useMemory(engine, request, (memory) => memory.search(request.query, request.limit)),
  ),
  ...read('status', "A memory's backend, and whether it answers", {}, memoryStatusSchema, memoryStatus),
  route({
    method: 'POST',
    path: '/api/memory/reflect',
    summary: 'Sum up what is remembered on a subject',
    body: trustedTargetSchema.extend({ query }),
    reply: reflectionSchema,
    handle: (engine, { body }) =>
      useMemory(engine, body, async (memory) => ({ text: await memory.reflect(body.query) })),
  }),
  route({
    method: 'POST',
    path: '/api/memory/add',
    summary: 'Tell later runs something',
    body: trustedTargetSchema.extend(newEntrySchema.shape),
    reply: entrySchema,
    handle: (engine, { body }) => addEntry(engine, body),
  }),
  route({
    method: 'POST',
    path: '/api/memory/forget',
    summary: 'Remove one entry',
    body: trustedTargetSchema.extend({ id: z.string().min(1) }),
    reply: entrySchema,
    handle: (engine, { body }) => forgetEntry(engine, body),
  }),
  route({
    method: 'POST',
    path: '/api/memory/clear',
    summary: "Remove a loop's own entries, or all of a repository's",
    body: trustedTargetSchema,
    reply: clearedSchema,
    handle(engine, { body }) {
      if (!(body.repo ?? body.spec ?? body.run))
        throw new PawlError('bad-request', 'Name the repository, the spec or the run whose memory is to go.');
      return useMemory(engine, body, async (memory) => ({ removed: await memory.clear() }));
    },
  }),
];
