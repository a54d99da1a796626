/** What needs a person, as the HTTP API gives it. */
import * as z from 'zod';
import { runSchema } from './api.ts';
import { ENTRY_KINDS } from './entry-kinds.ts';
import { limitSchema } from './events.ts';

const entrySchema = z.object({
  id: z.string().describe('For dismissing it. It changes when something new happens'),
  kind: z.enum(ENTRY_KINDS),
  at: z.string().describe('ISO 8601').nullable(),
  repo: z.string().nullable(),
  loop: z.string(),
  item: z.string().nullable().describe("A worklist's item, or an event's key"),
  goal: z.string().nullable().describe('Its start, on one line'),
  run: runSchema.nullable().describe('The newest that it is about'),
  count: z.int().describe('How many runs are folded into it'),
  earlier: z.array(z.string()).describe('The next few of those, newest first'),
  worklist: z.string().optional().describe("The run to rerun, since the item's work is merged into it"),
  holdsUp: z
    .boolean()
    .optional()
    .describe('Its loop starts no work until a pull request is merged or closed'),
  pausedReason: z.string().optional(),
  spend: z.object({ used: z.number(), limit: limitSchema }).optional(),
});

export type InboxEntry = z.infer<typeof entrySchema>;

export const inboxSchema = z.object({
  news: z.object({
    since: z.string().describe('ISO 8601'),
    firstLook: z.boolean().describe('Nobody has looked yet, so it is of the last 24 hours'),
    ended: z.partialRecord(runSchema.shape.state, z.int()).describe('The runs that have ended since'),
    costUsd: z.number().describe('Of those runs'),
    unpriced: z.int().describe('Those of them whose cost is not known'),
    live: z.int(),
  }),
  entries: z.array(entrySchema).describe('The most urgent first'),
  more: z.int().describe('Older entries that are left out'),
});

export type Inbox = z.infer<typeof inboxSchema>;

export const dismissRequestSchema = z.strictObject({ ids: z.array(z.string().max(64)).min(1).max(1000) });
