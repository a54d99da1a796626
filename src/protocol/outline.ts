/** The shape of a run's work: its goal, its limits, and each turn's steps and gates. */
import * as z from 'zod';
import { usageSchema } from './events.ts';

const time = z.int().describe('Milliseconds since the epoch');

const stepSchema = z.object({
  name: z.string(),
  kind: z.enum(['step', 'gate', 'confirm']),
  status: z
    .enum(['running', 'waiting', 'done', 'passed', 'improved', 'failed', 'skipped', 'unfinished'])
    .describe('improved: a metric gained, and its gate does not pass yet'),
  summary: z.string().nullable(),
  value: z.number().nullable().describe('For a metric'),
  agent: z.string().optional().describe('Who had it last, where `agent` is a list'),
  flaky: z.boolean(),
  startedAt: time,
  endedAt: time.nullable(),
});

const turnSchema = z.object({
  turn: z.int().describe('0 is the baseline'),
  eventId: z.int().nullable().describe('Of its first event. Null if it was taken over from an earlier run'),
  from: z.string().describe('The commit that it started on'),
  checkpoint: z.string(),
  changed: z.boolean(),
  rolledBack: z.boolean(),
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
