/** The shapes that the HTTP API takes and gives. */

import * as z from 'zod';
import { confirmationSchema } from './confirmation.ts';
import { limitSchema, originSchema, receiptSchema, storedEventSchema, usageSchema } from './events.ts';
import { FINAL_STATES, LIVE_STATES } from './outcomes.ts';
import { pullRequestSchema } from './pull-request.ts';

const gateStatusSchema = z.object({
  name: z.string(),
  level: z.int(),
  status: z.enum(['passed', 'failed', 'skipped', 'pending']).describe('pending: not run on this checkpoint'),
  summary: z.string().optional(),
});

export type GateStatus = z.infer<typeof gateStatusSchema>;

export const approvalSchema = z.object({
  id: z.string(),
  kind: z.enum(['gate', 'action']).describe('An approval gate, or something that the agent asks to do'),
  subject: z.string().describe("The gate's or the tool's name"),
  summary: z.string().describe('The question'),
  checkpoint: z.string().describe('The files as they were when it was asked, also in the middle of a turn'),
  requestedAt: z.int(),
  expiresAt: z.int(),
  decision: z.enum(['approved', 'rejected', 'expired']).nullable(),
  by: z.string().optional(),
  message: z.string().optional(),
  resolvedAt: z.int().optional(),
  cancelledBy: z.string().optional().describe('Who cancelled the run while it was open'),
});

export type Approval = z.infer<typeof approvalSchema>;

export const openApprovalSchema = approvalSchema.extend({ runId: z.string(), loop: z.string() });

export type OpenApproval = z.infer<typeof openApprovalSchema>;

export const actorSchema = z.strictObject({ by: z.string().max(200).default('the API') });

const steeringText = z
  .string()
  .trim()
  .min(1, 'It is blank. Say what the agent is to do.')
  .max(8000, 'It is over 8,000 characters. Put the rest in a file, and name that.');

export const steerRequestSchema = actorSchema.extend({
  text: steeringText,
  now: z.boolean().default(false).describe('Interrupt the agent, so that it hears this at once'),
});

export type SteerRequest = z.input<typeof steerRequestSchema>;

export const answerRequestSchema = actorSchema.extend({
  message: z.string().max(8000).optional(),
  id: z.string().optional().describe('Answer only this approval'),
  checkpoint: z.string().min(4).optional().describe('Answer only if this commit is the one asked about'),
});

export type AnswerRequest = z.input<typeof answerRequestSchema>;

const causeSchema = z.object({
  kind: z.enum(['manual', 'schedule', 'webhook', 'poll', 'after', 'parent', 'round']),
  key: z.string().optional().describe("The event's key, the run that it follows, or a worklist's item"),
});

export type Cause = z.infer<typeof causeSchema>;

const deliverySchema = z.object({
  name: z.string(),
  status: z.enum(['pending', 'started', 'done', 'skipped', 'failed']),
  summary: z.string().optional(),
  url: z.string().optional(),
});

export type Delivery = z.infer<typeof deliverySchema>;

const acceptanceSchema = z.object({
  at: z.string().describe('ISO 8601'),
  how: z
    .enum(['accept', 'merge', 'pullRequest', 'hand'])
    .describe(
      'accept: `pawl accept`. merge: a merge delivery. pullRequest: that was merged. hand: the work was found on the base branch',
    ),
});

export type Acceptance = z.infer<typeof acceptanceSchema>;

export const runSchema = z
  .object({
    id: z.string().describe('Also the Temporal workflow id'),
    loop: z.string(),
    state: z.enum([...LIVE_STATES, ...FINAL_STATES]),
    reason: z.string().describe('Why the run ended or, while it lives, what it is doing'),
    turns: z.int(),
    maxTurns: z.int(),
    scripted: z.boolean().describe('A script played the agent; no model was involved'),
    spec: z.string(),
    repo: z.string().nullable(),
    worktree: z.string().nullable().describe('Null once it has been removed'),
    worker: z.string().nullable().describe('In a fleet: the one that has the worktree'),
    branch: z.string().nullable(),
    base: z.string().nullable(),
    checkpoint: z.string().nullable(),
    changed: z.boolean().describe('The checkpoint differs from the base'),
    acceptable: z.boolean().describe('It started from a working tree, which `accept` can merge into'),
    accepted: acceptanceSchema.nullable().describe("Its work has become the user's own"),
    usage: usageSchema,
    limits: z.array(limitSchema).optional().describe('On cost and tokens, with the defaults'),
    gates: z.array(gateStatusSchema),
    confirmation: confirmationSchema
      .nullable()
      .describe("Of the checkpoint, once its gates have passed. A worklist's is of all its items"),
    approval: approvalSchema.nullable().describe('The question that it waits on'),
    health: z.enum(['normal', 'risk', 'rotate']).describe("Of the agent's latest conversation"),
    pausing: z.boolean().describe('It will pause before its next step'),
    steering: z.array(z.string()).describe('What people have said that no prompt has had'),
    lineage: z
      .array(originSchema)
      .describe('For a rerun: the runs that it comes from, oldest first, each with where it was left'),
    continues: z.string().nullable().describe('The finished run that it goes on from'),
    reruns: z.array(z.string()).describe('The runs that continue this one'),
    trigger: causeSchema.describe('What started it'),
    parent: z.string().nullable().describe('The run that it is a step or an item of'),
    absorbed: z.boolean().optional().describe('Its work counts only once its parent has taken it over'),
    items: z
      .object({ total: z.int(), ended: z.partialRecord(z.enum(FINAL_STATES), z.int()) })
      .nullable()
      .describe('Under forEach'),
    candidates: z
      .array(
        z.object({
          label: z.string(),
          runId: z.string(),
          state: z.enum(FINAL_STATES).nullable().describe('Null until it has ended'),
          value: z.number().nullable().describe('Of the metric or score that the loop improves'),
          won: z.boolean(),
        }),
      )
      .optional()
      .describe('Once its race has begun'),
    deliveries: z.array(deliverySchema),
    pullRequest: pullRequestSchema.optional().describe('The one that it delivers to, once that is open'),
    startedAt: z.string().describe('ISO 8601'),
    endedAt: z.string().describe('ISO 8601').nullable(),
    workedMs: z.int().describe("Working time, with that of a worklist's items. Waiting does not count"),
    temporalUrl: z.string().nullable(),
  })
  .meta({ title: 'Pawl run' });

export type Run = z.infer<typeof runSchema>;

export interface RunFilter {
  loop?: string;
  /** The children of this run. */
  parent?: string;
  states?: Run['state'][];
  /** Counts back from now, to a run's start. */
  sinceMs?: number;
  /** Each word must begin one of the run's id, loop, repository, state, trigger or reason. */
  search?: string;
  limit?: number;
}

/** A relative one would be read from the service's own folder, which is not the caller's. */
export const absolutePath = z.string().regex(/^\//, 'Give an absolute path.');

export const followRequestSchema = z.strictObject({
  env: z
    .record(z.string(), z.string())
    .optional()
    .describe('For the forge and the rounds. Absent: as before'),
});

export const startRequestSchema = z.strictObject({
  spec: z.string().describe('Path of the spec, on the machine of the service'),
  cwd: absolutePath.describe('The folder that the run is started from'),
  inputs: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).default({}),
  agent: z.string().optional().describe("A runtime to use in place of the spec's"),
  replay: z
    .string()
    .optional()
    .describe('The path of an export, whose turns are played in place of the agents'),
  session: z
    .string()
    .min(1)
    .max(500)
    .optional()
    .describe("A conversation of the agent's own CLI, to continue in a fork"),
  attended: z
    .boolean()
    .optional()
    .describe('A person follows the run, so a doubt that no judge can settle is put to them as an approval'),
  env: z.record(z.string(), z.string()).optional().describe("Absent: the worker's environment"),
});

export type StartRequest = z.input<typeof startRequestSchema>;

export const rerunRequestSchema = actorSchema.extend({
  from: z.string().optional().describe('TURN or TURN/STEP. Absent: where the run stopped'),
  spec: absolutePath.optional().describe('A corrected spec'),
  message: steeringText.optional().describe('For the next prompt'),
  vouch: z.boolean().optional().describe("Accept the doubts about the run's pass, and go on from there"),
  maxTurns: z.int().positive().optional().describe('This and the next three count from the first run on'),
  maxCostUsd: z.number().positive().optional(),
  maxTokens: z.int().positive().optional(),
  maxDurationMs: z.int().positive().optional(),
  attended: startRequestSchema.shape.attended,
  env: startRequestSchema.shape.env,
});

export type RerunRequest = z.input<typeof rerunRequestSchema>;

export const continueRequestSchema = rerunRequestSchema.omit({ from: true, vouch: true }).extend({
  message: steeringText.describe('What is to be done now'),
  mergeBase: z
    .boolean()
    .optional()
    .describe("Whether the base branch is merged first. Absent: a pull request's is, if it conflicts"),
  maxTurns: z.int().positive().optional().describe('This and the next three are for the new run alone'),
});

export type ContinueRequest = z.input<typeof continueRequestSchema>;

export const gcRequestSchema = z.strictObject({
  dryRun: z.boolean().default(false),
  worktreesAfterMs: z
    .int()
    .nonnegative()
    .default(0)
    .describe(
      'How long after its end a run keeps its worktree and, if it was accepted or changed nothing, its branch',
    ),
  outputAfterMs: z
    .int()
    .nonnegative()
    .optional()
    .describe('The same for its log. Default: as the service does'),
  branchesAfterMs: z.int().nonnegative().optional().describe('The same for any other branch'),
  forgetAfterMs: z.int().nonnegative().optional().describe('The same for the run itself, with its refs'),
  unaccepted: z.boolean().default(false).describe('Also forget runs whose changes were never accepted'),
});

export type GcRequest = z.input<typeof gcRequestSchema>;

/** What `pawl gc` removed, or would remove, by run. */
export const collectedSchema = z.object({
  dryRun: z.boolean(),
  worktrees: z.array(z.string()),
  branches: z.array(z.string()),
  output: z.array(z.string()),
  forgotten: z.array(z.string()),
  kept: z
    .array(z.object({ id: z.string(), reason: z.string() }))
    .describe('Worktrees that are due, and stay'),
  remembered: z
    .array(z.object({ id: z.string(), reason: z.string() }))
    .describe('Runs that are due, and stay'),
});

export const orphansSchema = z.object({
  loops: z.array(z.string()).describe('Temporal has a schedule for each, and the store no record'),
  worktrees: z.array(z.string()).describe('The names of those that the store has no run for'),
});

export type Orphans = z.infer<typeof orphansSchema>;

export type Collected = z.infer<typeof collectedSchema>;

const logEntrySchema = z.object({ event: storedEventSchema, receipt: receiptSchema.optional() });

/** An event, with the receipt that it leads to. */
export type LogEntry = z.infer<typeof logEntrySchema>;

export const logPageSchema = z.object({
  run: runSchema.describe('Read before the entries: once it is final and a page is empty, the log is whole'),
  entries: z.array(logEntrySchema),
});

export type LogPage = z.infer<typeof logPageSchema>;

export const fileChangeSchema = z.object({
  path: z.string(),
  from: z.string().optional().describe('Its old path, if it was renamed'),
  added: z.int().nullable().describe('Null for a binary file'),
  removed: z.int().nullable(),
});

export type FileChange = z.infer<typeof fileChangeSchema>;

export const patchKindSchema = z
  .enum(['full', 'text', 'none'])
  .describe('full: for `git apply`. text: binary files are only named. none: it is empty');

export type PatchKind = z.infer<typeof patchKindSchema>;

export const diffSchema = z.object({
  base: z.string(),
  checkpoint: z.string(),
  files: z.array(fileChangeSchema),
  patchBase64: z.string().describe('Base64, since the files in a patch may be in any encoding'),
});

export type Diff = z.infer<typeof diffSchema>;

export const acceptedSchema = z.object({
  repo: z.string(),
  files: z.array(z.string()).describe('The files that changed, and the submodules that moved'),
  renames: z.int().optional().describe('How many files have moved, and are in `files` under both paths'),
  conflicts: z
    .array(
      z.object({
        path: z.string(),
        left: z
          .enum(['markers', 'copy', 'yours'])
          .describe(
            "markers: in the file. copy: the run's version is at `copy`. yours: the run deleted it, and it stays",
          ),
        copy: z.string().optional(),
      }),
    )
    .describe('Left to settle, if the request allowed `conflicts`'),
  submodules: z.array(
    z.object({
      path: z.string(),
      outcome: z
        .enum(['moved', 'merged', 'removed'])
        .describe(
          "moved: its HEAD is the run's commit. merged: only its files changed. removed: by the run, but the copy stays",
        ),
    }),
  ),
});

export type Accepted = z.infer<typeof acceptedSchema>;

export const healthSchema = z.object({ build: z.object({ version: z.string(), id: z.string() }) });

export type Health = z.infer<typeof healthSchema>;

export const recurringRiskSchema = z.object({
  loop: z.string(),
  step: z.string(),
  reason: z.string(),
  count: z.int(),
  runs: z.array(z.string()).describe('Newest first'),
  lastSeenAt: z.string().describe('ISO 8601'),
  evidence: z.string(),
  action: z.string(),
});

/** One line of `pawl risks`. */
export type RecurringRisk = z.infer<typeof recurringRiskSchema>;
