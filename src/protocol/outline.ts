/** The shape of a run's work: its goal, its limits, and each turn's steps and gates. */
import * as z from 'zod';
import { usageSchema } from './events.ts';

const time = z.int().describe('Milliseconds since the epoch');

const stepSchema = z.object({
  name: z.string(),
  kind: z.enum(['step', 'gate', 'confirm']),
  status: z
    .enum(['running', 'waiting', 'done', 'passed', 'improved', 'unmet', 'failed', 'skipped', 'unfinished'])
    .describe('improved: a metric gained, and its gate does not pass yet. unmet: `until` finds more to do'),
  summary: z.string().nullable(),
  value: z.number().nullable().describe('For a metric'),
  agent: z.string().optional().describe('Who had it last, where `agent` is a list'),
  onBest: z
    .boolean()
    .optional()
    .describe("Asked of the best checkpoint after the last turn, and not of that turn's"),
  rejected: z.boolean().optional().describe('A person said no to an `ask` step'),
  flaky: z.boolean(),
  startedAt: time,
  endedAt: time.nullable(),
});

const turnSchema = z.object({
  turn: z.int().describe('0 is the baseline'),
  eventId: z.int().nullable().describe('Of its first event. Null if this run has none of it'),
  takenFrom: z.string().optional().describe("The run that began it: an earlier one, or a race's winner"),
  from: z.string().describe('The commit that it started on'),
  checkpoint: z.string(),
  changed: z.boolean(),
  rolledBack: z.boolean(),
  fate: z.enum(['kept', 'lost', 'open']).describe('Of its work. A loss is known before the files go back'),
  nothing: z.string().optional().describe('Why the agent found nothing to do, if the run ended on that'),
  workedMs: z.int(),
  usage: usageSchema,
  steps: z.array(stepSchema),
});

export const outlineSchema = z.object({
  id: z.string(),
  goal: z.string(),
  inputs: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])),
  runtimes: z.array(z.string()),
  hasChildren: z.boolean().describe('A step is a loop, or there is a worklist'),
  refused: z.boolean().describe('A brake ended it before any work, and a rerun can start it'),
  checkout: z
    .string()
    .nullable()
    .describe('The working tree on this machine that it started from, which `accept` merges into'),
  external: z.boolean().describe('The work is outside git'),
  limits: z.object({
    maxDurationMs: z.int(),
    maxTokens: z.int().nullable(),
    maxCostUsd: z.number().nullable(),
  }),
  gates: z.array(
    z.object({
      name: z.string(),
      level: z.int(),
      kind: z.string(),
      until: z.boolean().optional().describe('It says whether the work is done, not whether a turn is sound'),
      acts: z.boolean().optional().describe('A judge that has a shell'),
      metric: z.object({ direction: z.enum(['min', 'max']), target: z.number().nullable() }).nullable(),
    }),
  ),
  turns: z.array(turnSchema),
  sessions: z
    .array(
      z.object({
        id: z.string(),
        step: z.string(),
        runtime: z.string(),
        model: z.string().nullable(),
        health: z.enum(['normal', 'risk', 'rotate']),
        risks: z.array(z.string()),
        compactions: z.int(),
        usedTokens: z.int().nullable().describe('Of its context'),
        windowTokens: z.int().nullable(),
      }),
    )
    .describe('Oldest first'),
  lastEventId: z.int(),
  outputRemoved: z.boolean().describe("The agents' conversations are no longer kept"),
});

export type Outline = z.infer<typeof outlineSchema>;
export type OutlineTurn = z.infer<typeof turnSchema>;
export type OutlineStep = z.infer<typeof stepSchema>;
