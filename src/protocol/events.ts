/** Protocol 1: everything that happens in a run, in one vocabulary for every runtime. */
import * as z from 'zod';
import { CONFIRMATION_STATUSES } from './confirmation.ts';
import { FINAL_STATES } from './outcomes.ts';

const text = z.string();
const count = z.int().nonnegative();
const time = z.int().describe('Milliseconds since the epoch');

export const usageSchema = z.object({
  inputTokens: count.nullable().describe('Includes cachedInputTokens'),
  cachedInputTokens: count.nullable(),
  outputTokens: count.nullable(),
  costUsd: z.number().nullable(),
  unpricedTokens: count.optional().describe('Those that costUsd leaves out, for want of a price'),
});

export const limitSchema = z.object({
  of: z.enum(['costUsd', 'tokens', 'unpricedTokens']),
  over: z.enum(['run', 'item', 'day']),
  most: z.number(),
  strict: z.boolean().describe('The spec wrote it, so an agent that cannot be measured against it fails'),
});

export const originSchema = z.object({ id: text, turn: count, step: text });

const executionStatus = z.enum(['running', 'succeeded', 'failed', 'cancelled']);
const thread = { stepId: text, threadId: text };
const runtimeTurn = { stepId: text, turnId: text, attempt: count };
const risk = {
  ...thread,
  turnId: text,
  reason: text,
  evidence: z.array(text),
  recommendedAction: text,
};
const gate = { turn: count, gate: text, level: z.int() };

const DATA = {
  'message.user': z.object({ messageId: text, text }),
  'message.delta': z.object({ messageId: text, text }),
  'message.completed': z.object({
    messageId: text,
    finishReason: z.enum(['stop', 'cancelled', 'error', 'length']).optional(),
  }),
  'tool.call': z.object({ callId: text, capabilityId: text, argsDigest: text }),
  'tool.result': z.object({ callId: text, executionId: text, status: executionStatus }),
  'execution.updated': z.object({ executionId: text, status: executionStatus, errorKind: text.optional() }),
  'approval.requested': z.object({
    approvalId: text,
    capabilityId: text,
    paramsDigest: text,
    impactSummary: text,
    revision: text,
    expiresAt: time,
  }),
  'approval.resolved': z.object({
    approvalId: text,
    decision: z.enum(['approved', 'rejected', 'expired']),
    by: text.optional(),
  }),
  'run.state': z.object({ state: z.enum(['idle', 'running', 'cancelling', 'cancelled']) }),
  'session.updated': z.object({ title: text.optional(), status: z.enum(['active', 'archived']).optional() }),
  error: z.object({ code: text, message: text, retryable: z.boolean(), errorKind: text.optional() }),
  heartbeat: z.object({}),

  'runtime.thread.started': z.object(thread),
  'runtime.thread.resume.attempt': z.object(thread),
  'runtime.thread.resumed': z.object(thread),
  'runtime.resume.fallback': z.object({
    ...thread,
    reason: text,
    resumeAttempted: z.literal(true),
    resumeSucceeded: z.literal(false),
  }),
  'runtime.turn.started': z.object(runtimeTurn),
  'runtime.turn.completed': z.object({ ...runtimeTurn, usage: usageSchema }),
  'runtime.turn.failed': z.object({
    ...runtimeTurn,
    usage: usageSchema,
    error: z.object({ kind: text, message: text }),
  }),
  'runtime.session.risk': z.object(risk),
  'runtime.session.rotate.recommended': z.object(risk),

  'loop.started': z.object({
    loop: text,
    branch: text,
    base: text,
    scripted: z.boolean(),
    rerunOf: originSchema.optional(),
    continues: text.optional().describe('The finished run that it goes on from'),
    limits: z.array(limitSchema).optional(),
    unmetered: z.boolean().optional().describe('An agent of the run reports nothing that they could count'),
  }),
  'loop.notice': z.object({ level: z.enum(['info', 'warning']), message: text }),
  'loop.setup.started': z.object({ executionId: text }),
  'loop.setup.completed': z.object({ executionId: text, status: executionStatus }),
  'loop.turn.started': z.object({ turn: count }),
  'loop.agent.changed': z.object({
    turn: count,
    step: text,
    from: text,
    to: text,
    cause: text,
    detail: text.optional().describe("Mostly the runtime's own words"),
  }),
  'loop.checkpoint': z.object({ turn: count, commit: text, filesChanged: count }),
  'loop.restored': z.object({ turn: count, paths: z.array(text).describe('The first 100'), ref: text }),
  'loop.secrets.removed': z.object({
    turn: count,
    secrets: z
      .array(z.object({ path: text, line: count, kind: text }))
      .describe('The first of each kind in a file, up to 100'),
  }),
  'loop.rollback': z.object({
    from: text,
    to: text,
    ref: text,
    turn: count.optional().describe('The one that made `from`'),
  }),
  'loop.confirmation.started': z.object({ turn: count }),
  'loop.confirmation.completed': z.object({
    turn: count,
    checkpoint: text,
    status: z.enum(CONFIRMATION_STATUSES),
    summary: text,
    doubts: z.array(text),
  }),
  'loop.waiting': z.object({ reason: text, until: time }),
  'loop.child.started': z.object({ childId: text, label: text }),
  'loop.child.finished': z.object({ childId: text, label: text, state: z.enum(FINAL_STATES), reason: text }),
  'loop.step.completed': z.object({
    step: text,
    status: z.enum(['succeeded', 'failed', 'skipped']),
    executionId: text,
  }),
  'loop.delivery': z.object({
    name: text,
    status: z.enum(['started', 'done', 'skipped', 'failed']),
    summary: text.optional(),
    url: text.optional(),
    executionId: text.optional(),
  }),
  'loop.paused': z.object({}),
  'loop.placed': z.object({ worker: text, from: text.optional().describe('The worker that was lost') }),
  'loop.finished': z.object({ state: z.enum(FINAL_STATES), reason: text }),
  'gate.started': z.object(gate),
  'gate.completed': z.object({
    ...gate,
    status: z.enum(['passed', 'failed', 'skipped']),
    value: z.number().optional().describe('For a metric'),
    until: z.boolean().optional().describe('Its failure says only that there is more to do'),
    summary: text,
    flaky: z.boolean(),
    durationMs: count,
    checkpoint: text,
    executionId: text.optional(),
  }),
  'control.denied': z.object({ capabilityId: text, impactSummary: text, reason: text }),
  'control.cancel': z.object({ by: text }),
  'control.pause': z.object({ by: text }),
  'control.resume': z.object({ by: text }),
  'control.interrupt': z.object({ by: text }),
  'control.steer': z.object({ by: text, text }),
  'control.unheard': z.object({ by: text, text }).describe('The run ends, and no prompt has had this'),
  'control.rerun': z.object({ by: text, rerunId: text, continues: z.boolean().optional() }),
};

export type EventType = keyof typeof DATA;
export type EventData<T extends EventType> = z.infer<(typeof DATA)[T]>;
export type EventBody = { [T in EventType]: { type: T; data: EventData<T> } }[EventType];

const envelope = z.object({
  v: z.literal(1),
  seq: count.describe(
    "Rises by one within a session, from 1. A heartbeat repeats its stream's last id, or 0",
  ),
  id: z.int().positive().describe('Rises by one within a run, over all its sessions'),
  ts: time,
  sessionId: text,
  runId: text,
});

export type PawlEvent = z.infer<typeof envelope> & EventBody;

export const eventSchema = z
  .intersection(
    envelope.partial({ id: true, runId: true }),
    z.union(Object.entries(DATA).map(([type, data]) => z.object({ type: z.literal(type), data }))),
  )
  .meta({ title: 'Pawl event, protocol 1' });

/** An event from the store has its `id` and `runId`. */
export const storedEventSchema = eventSchema as z.ZodType<PawlEvent>;

/** What an `executionId` leads to. */
export const receiptSchema = z.object({
  executionId: text,
  tool: text,
  command: text.describe('With secrets masked'),
  status: executionStatus,
  exitCode: z.int().nullable(),
  durationMs: count.nullable(),
  excerpt: text,
  outputBytes: count.nullable(),
  outputHash: text.nullable().describe('Of the whole output, as sha256:HEX'),
});

export type Receipt = z.infer<typeof receiptSchema>;
