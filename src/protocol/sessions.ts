/** Sessions, as the HTTP API takes and gives them. A session is one conversation, or a run's own events. */
import * as z from 'zod';
import { actorSchema, fileChangeSchema, rerunRequestSchema, runSchema } from './api.ts';
import { receiptSchema } from './events.ts';

const text = z.string();
const time = text.describe('ISO 8601');

export const sessionSchema = z
  .object({
    sessionId: text,
    runId: text,
    stepId: text.nullable().describe("The step's or the judge's name. Null for the run's own session"),
    agentId: text.nullable().describe('LOOP/STEP: the same for this agent in every run of the loop'),
    runtime: text.nullable(),
    status: z.enum(['active', 'archived']),
    threadId: text.nullable().describe("The conversation's id in the agent's own program"),
    turnId: text.nullable().describe('The latest turn that it worked in'),
    requestedModel: text.nullable(),
    effectiveModel: text.nullable(),
    startedAt: time,
    endedAt: time.nullable(),
    health: runSchema.shape.health,
    lastSeq: z.int().describe('Of its latest event'),
  })
  .meta({ title: 'Pawl session' });

export type Session = z.infer<typeof sessionSchema>;

const gateResult = z.object({
  turn: z.int(),
  gate: text,
  status: z.enum(['passed', 'failed', 'skipped']),
  summary: text,
});

export const sessionEvidenceSchema = z.object({
  commands: z.array(receiptSchema).describe('The latest 200, oldest first'),
  files: z.array(fileChangeSchema).describe('The first 1,000 that changed while it worked'),
  gates: z.array(gateResult).describe('The latest 200 of the turns that it worked in'),
  risks: z.array(z.object({ reason: text, evidence: z.array(text), recommendedAction: text })),
  totals: z.object({ commands: z.int(), files: z.int(), added: z.int(), removed: z.int() }),
});

export type SessionEvidence = z.infer<typeof sessionEvidenceSchema>;

export const resumeCommandSchema = z.object({
  command: text.nullable().describe('For a POSIX shell. Null when there is no conversation to open'),
  warning: text,
});

export type ResumeCommand = z.infer<typeof resumeCommandSchema>;

export const snapshotSchema = z.object({
  meta: sessionSchema.extend({ loop: text }),
  now: runSchema.pick({ state: true, reason: true, turns: true, maxTurns: true, usage: true }).extend({
    command: text.nullable().describe('The tool call that is running'),
    approval: z.object({ id: text, summary: text, expiresAt: z.int() }).nullable(),
  }),
  highlights: z
    .array(z.object({ seq: z.int(), ts: z.int(), type: text, text }))
    .describe('The latest 20 things worth a line, oldest first'),
  evidence: sessionEvidenceSchema.extend({
    commands: z.array(receiptSchema.pick({ executionId: true, command: true, status: true, exitCode: true })),
    files: z.array(fileChangeSchema),
    gates: z.array(gateResult),
  }),
  actions: z
    .array(z.object({ name: text, method: z.literal('POST'), path: text }))
    .describe('What the control token can do now'),
});

export type Snapshot = z.infer<typeof snapshotSchema>;

export const resumeRequestSchema = actorSchema.extend({ message: rerunRequestSchema.shape.message });

export type ResumeRequest = z.input<typeof resumeRequestSchema>;
