/** What runs remember, and the API's requests about it. */
import * as z from 'zod';
import { absolutePath } from './api.ts';

export const MAX_ENTRY_CHARS = 4000;

export const entrySchema = z.object({
  id: z.string(),
  kind: z
    .enum(['manual', 'note', 'attempt'])
    .describe("A person's words, an agent's, or Pawl's record of a turn."),
  text: z.string(),
  loop: z.string().nullable().describe("Null when the repository's loops share it."),
  run: z.string().nullable().describe('The latest run that retained it.'),
  turn: z.int().nullable(),
  succeeded: z.boolean().nullable().describe('Whether that run did. Null until it has ended.'),
  importance: z.number().min(0).max(1),
  seen: z.int().describe('How many times it was retained, counting each run once.'),
  updatedAt: z.number(),
  expiresAt: z.number().nullable(),
});

export const memoryStatusSchema = z.object({
  backend: z.enum(['off', 'markdown', 'sqlite', 'hindsight']),
  repository: z.string(),
  loop: z.string().nullable().describe("Null for all of the repository's."),
  location: z.string().nullable().describe('The folder or the URL, for a backend that has one.'),
  entries: z.int().nullable().describe('Null when the backend does not answer.'),
  problem: z.string().nullable(),
});

export const reflectionSchema = z.object({ text: z.string() });
export const clearedSchema = z.object({ removed: z.int() });

/** Which memory. What is left out is taken from the latest run that fits the rest. */
export const memoryTargetSchema = z.object({
  repo: z.string().min(1).optional().describe('The absolute path of a folder in the repository, or its URL.'),
  loop: z.string().min(1).optional(),
  run: z.string().min(1).optional().describe("That run's repository, loop and backend."),
});

/** A spec says where a token is sent, so naming one takes the control token. */
export const trustedTargetSchema = memoryTargetSchema.extend({
  spec: absolutePath.optional().describe("A spec's path: its repository, loop and backend."),
  env: z.record(z.string(), z.string()).optional().describe("In place of the service's environment."),
});

export const newEntrySchema = z.object({
  text: z.string().trim().min(1).max(MAX_ENTRY_CHARS),
  importance: z.number().min(0).max(1).optional(),
  expiresInMs: z.int().positive().optional(),
  supersedes: z.string().min(1).optional().describe('The id of an entry that this one replaces.'),
});

export type Entry = z.infer<typeof entrySchema>;
export type NewEntry = z.infer<typeof newEntrySchema>;
export type MemoryStatus = z.infer<typeof memoryStatusSchema>;
export type MemoryTarget = z.infer<typeof trustedTargetSchema>;
export type Reflection = z.infer<typeof reflectionSchema>;
export type Cleared = z.infer<typeof clearedSchema>;
