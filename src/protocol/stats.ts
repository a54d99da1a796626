/** What each loop has cost, and what came of it. */
import * as z from 'zod';
import { usageSchema } from './events.ts';
import { FINAL_STATES, LIVE_STATES } from './outcomes.ts';

const lines = z.object({ added: z.int(), removed: z.int() });

export const loopStatsSchema = z.object({
  loop: z.string(),
  runs: z.int().describe('Reruns count, and child runs do not'),
  states: z.partialRecord(z.enum([...LIVE_STATES, ...FINAL_STATES]), z.int()),
  turns: z.int(),
  usage: usageSchema,
  accepted: z.int().describe('Changes that `pawl accept` took, or that were delivered'),
  costPerAcceptedUsd: z
    .number()
    .nullable()
    .describe('The cost of all runs, failed ones too, over `accepted`'),
  lines: lines.describe('From where each run began to its checkpoint'),
  acceptedLines: lines,
  unpriced: z.int().describe('Runs that took turns and reported no cost'),
  unmeasured: z.int().describe('Runs whose commits are gone, so that their lines are not counted'),
  scripted: z.int().describe('Runs whose figures came from a script'),
});

export type LoopStats = z.infer<typeof loopStatsSchema>;
