/** Registered loops, as the HTTP API takes and gives them. */
import * as z from 'zod';
import { absolutePath, runSchema } from './api.ts';

const time = z.string().describe('ISO 8601');

export const loopSchema = z.object({
  name: z.string(),
  orphaned: z
    .boolean()
    .describe('Only its schedule is left, in Temporal. It can be applied again, or removed'),
  description: z.string().nullable(),
  spec: z.string(),
  triggers: z.array(z.string()).describe('Each in words'),
  paused: z.boolean(),
  pausedReason: z.string().nullable(),
  nextRuns: z.array(time),
  poll: z
    .object({
      nextAt: time.nullable(),
      last: z
        .object({ at: time, items: z.int(), fresh: z.int().describe('The items that were new') })
        .nullable()
        .describe('The latest that did not fail'),
      onDemand: z.boolean().describe('`trigger` polls, since the loop has no schedule'),
    })
    .nullable(),
  inputs: z.array(
    z.object({
      name: z.string(),
      type: z.enum(['string', 'number', 'boolean']),
      required: z.boolean(),
      description: z.string().nullable(),
    }),
  ),
  recent: z
    .array(runSchema.pick({ id: true, state: true, reason: true, startedAt: true }))
    .describe('Newest first'),
  lastSuccessAt: time.nullable(),
  idle: z
    .object({
      runs: z.int(),
      since: time,
      refusal: z.string().optional().describe('What kept the last of them from starting work'),
    })
    .nullable()
    .describe('Its latest runs, if they were no-ops'),
  heldBy: z.array(z.string()).describe('The open pull requests that fill its `pullRequest.maxOpen`'),
  skippedTicks: z.int().describe('Ticks and events that came while a run was still going'),
  missedTicks: z.int().describe('Ticks that came while the service was down, and were too old to run'),
  queued: z.int().describe('Events and ticks that wait for their run'),
  hookUrl: z.string().nullable(),
  problem: z
    .string()
    .nullable()
    .describe('Why its webhook or its poll does not work, or what its events wait for'),
  temporalUrl: z.string().nullable(),
});

export type Loop = z.infer<typeof loopSchema>;

export const applyRequestSchema = z.strictObject({
  paths: z.array(z.string()).min(1).describe('Specs and folders of specs, on the machine of the service'),
  cwd: absolutePath,
  searchPath: z
    .string()
    .optional()
    .describe('A PATH for their runs and polls. Without it, each keeps the one it has'),
  prune: z.boolean().default(false).describe('Remove loops from these folders whose specs are gone'),
  dryRun: z.boolean().default(false),
});

export type ApplyRequest = z.input<typeof applyRequestSchema>;

export const appliedSchema = z.object({
  dryRun: z.boolean(),
  loops: z.array(
    z.object({
      name: z.string(),
      spec: z.string(),
      action: z.enum(['created', 'changed', 'unchanged', 'removed']),
      changes: z.array(z.string()).describe('The keys of the plan that differ'),
      triggers: z.array(z.string()),
      paused: z.boolean(),
      needsSandbox: z
        .boolean()
        .describe(
          "Its runs are blocked where Pawl's sandbox does not work, unless a person has allowed them",
        ),
    }),
  ),
  warnings: z.array(z.string()),
});

export type Applied = z.infer<typeof appliedSchema>;

export const hookReplySchema = z.object({
  status: z.enum(['queued', 'duplicate', 'ignored']),
  runId: z.string().optional().describe('The id that its run will have'),
  reason: z.string().optional(),
});

export type HookReply = z.infer<typeof hookReplySchema>;
