/** The shapes that the HTTP API takes and gives. */
import * as z from 'zod';
import { type PawlEvent, type Receipt, usageSchema } from './events.ts';
import type { Build } from './home.ts';
import { FINAL_STATES, LIVE_STATES } from './outcomes.ts';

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
  checkpoint: z.string(),
  requestedAt: z.int(),
  expiresAt: z.int(),
  decision: z.enum(['approved', 'rejected', 'expired']).nullable(),
  by: z.string().optional(),
  message: z.string().optional(),
  resolvedAt: z.int().optional(),
});

export type Approval = z.infer<typeof approvalSchema>;

export const answerRequestSchema = z.strictObject({
  by: z.string().max(200).default('the API'),
  message: z.string().max(8000).optional(),
  id: z.string().optional().describe('Answer only this approval'),
  checkpoint: z.string().min(4).optional().describe('Answer only if this commit is the one asked about'),
});

export type AnswerRequest = z.input<typeof answerRequestSchema>;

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
    worktree: z.string().nullable(),
    branch: z.string().nullable(),
    base: z.string().nullable(),
    checkpoint: z.string().nullable(),
    changed: z.boolean().describe('The checkpoint differs from the base'),
    acceptable: z.boolean().describe('It started from a working tree, which `accept` can merge into'),
    usage: usageSchema,
    gates: z.array(gateStatusSchema),
    approval: approvalSchema.nullable().describe('The question that it waits on'),
    health: z.enum(['normal', 'risk', 'rotate']).describe("Of the agent's latest conversation"),
    startedAt: z.string().describe('ISO 8601'),
    endedAt: z.string().describe('ISO 8601').nullable(),
    workedMs: z.int().describe('Working time; waiting does not count'),
    temporalUrl: z.string().nullable(),
  })
  .meta({ title: 'Pawl run' });

export type Run = z.infer<typeof runSchema>;

export const startRequestSchema = z.strictObject({
  spec: z.string().describe('Path of the spec, on the machine of the service'),
  cwd: z.string().describe('The absolute folder that the run is started from'),
  inputs: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).default({}),
  agent: z.string().optional().describe("A runtime to use in place of the spec's"),
  session: z
    .string()
    .min(1)
    .max(500)
    .optional()
    .describe("A conversation of the agent's own CLI, to continue in a fork"),
  env: z.record(z.string(), z.string()).optional().describe("Absent: the worker's environment"),
});

export type StartRequest = z.input<typeof startRequestSchema>;

/** An event, with the receipt that it leads to. */
export interface LogEntry {
  event: PawlEvent;
  receipt?: Receipt;
}

export interface LogPage {
  /** Read before the entries: once it is final and a page is empty, the log is whole. */
  run: Run;
  entries: LogEntry[];
}

export interface Diff {
  base: string;
  checkpoint: string;
  files: FileChange[];
  /** Base64, since the files in a patch may be in any encoding. */
  patchBase64: string;
}

export const fileChangeSchema = z.object({
  path: z.string(),
  added: z.int().nullable().describe('Null for a binary file'),
  removed: z.int().nullable(),
});

export type FileChange = z.infer<typeof fileChangeSchema>;

export interface Accepted {
  repo: string;
  files: string[];
}

export interface Health {
  build: Build;
}

/** One line of `pawl risks`. */
export interface RecurringRisk {
  loop: string;
  step: string;
  reason: string;
  count: number;
  /** Newest first. */
  runs: string[];
  lastSeenAt: string;
  evidence: string;
  action: string;
}
