/** The parts of a run that other runs do: a worklist's items, a race's candidates, or its `loop` steps. */
import * as z from 'zod';
import { runSchema } from './api.ts';
import { FINAL_STATES, LIVE_STATES } from './outcomes.ts';

export const childSchema = z.object({
  label: z.string(),
  state: z
    .enum([...LIVE_STATES, ...FINAL_STATES, 'pending', 'unmerged'])
    .describe("pending: not started. unmerged: it passed on its own, and the list's work lacks it"),
  reason: z.string(),
  run: runSchema.nullable().describe('The latest that worked on it'),
  inherited: z.boolean().describe('That run belongs to an earlier run, which this one is a rerun of'),
});

export type Child = z.infer<typeof childSchema>;

export const childrenSchema = z.object({
  counts: z.partialRecord(childSchema.shape.state, z.int()).describe('Of all'),
  children: z.array(childSchema).describe('In order. Of over 1,000, those that went well are left out first'),
});

export type Children = z.infer<typeof childrenSchema>;
