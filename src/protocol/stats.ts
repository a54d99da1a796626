/** What each loop and agent has cost, and what came of it. */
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

export const agentStatsSchema = z.object({
  agent: z.string().describe('The runtime, and the model if the spec names one'),
  runs: z.int().describe('Those that it worked in. Each candidate and item is one'),
  successes: z.number().describe('A run is shared by the steps that each agent finished, and that were kept'),
  outraced: z.int().describe('Candidates that were cancelled because another won. They are not among `runs`'),
  turns: z.int().describe('Those in which it finished a step'),
  usage: usageSchema.describe('Of its steps, in failed runs and lost races too'),
  judging: usageSchema.describe('Of its verdicts, second opinions and lists'),
  accepted: z.number().describe('Shared as `successes` are'),
  costPerAcceptedUsd: z
    .number()
    .nullable()
    .describe('The cost in `usage`, over the accepted changes whose cost is known'),
  unpriced: z.int().describe('Runs in which its cost is not known'),
});

export type AgentStats = z.infer<typeof agentStatsSchema>;
