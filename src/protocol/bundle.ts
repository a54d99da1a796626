/** The one file that `pawl export` writes. */
import * as z from 'zod';
import { runSchema, startRequestSchema } from './api.ts';
import { receiptSchema, storedEventSchema } from './events.ts';
import { evidenceSchema } from './evidence.ts';
import { FAILURE_KINDS } from './outcomes.ts';

export const MEGABYTE = 2 ** 20;

export const MAX_HAND_OVERS = 200;

const text = z.string();
const count = z.int().nonnegative();
const json = z.record(text, z.unknown());

export const exportRequestSchema = z.strictObject({
  maxBytes: z
    .int()
    .min(MEGABYTE / 10, 'A bundle needs at least 0.1 MB.')
    .max(200 * MEGABYTE, 'A bundle holds at most 200 MB.')
    .default(20 * MEGABYTE),
  env: startRequestSchema.shape.env.describe('Its secrets are masked too'),
});

export type ExportRequest = z.input<typeof exportRequestSchema>;

/** A bundle may come from a stranger, so none of these runs a command. */
const actionSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('say'), text }),
  z.object({
    kind: z.literal('write'),
    path: text,
    content: text,
    base64: z.boolean().optional(),
    executable: z.boolean().optional(),
  }),
  z.object({ kind: z.literal('delete'), path: text }),
  z.object({
    kind: z.literal('usage'),
    inputTokens: count.optional(),
    cachedInputTokens: count.optional(),
    outputTokens: count.optional(),
    costUsd: z.number().nonnegative().optional(),
  }),
  z.object({
    kind: z.literal('error'),
    message: text,
    errorKind: z.enum(FAILURE_KINDS).exclude(['timeout', 'idle', 'budget']),
    times: count.optional(),
    retryAfterMs: count.optional(),
  }),
]);

export type ReplayAction = z.infer<typeof actionSchema>;

const played = z.array(
  z.object({
    name: text,
    baseline: z.array(actionSchema).optional().describe('What a judge that scores said of the base'),
    turns: z.array(z.array(actionSchema)),
    handOvers: count.max(MAX_HAND_OVERS).optional().describe('How often another agent took over'),
  }),
);

export const replaySchema = z.object({ base: text, steps: played, judges: played });

export type Replay = z.infer<typeof replaySchema>;

export const bundleSchema = z
  .object({
    format: z.literal('pawl-export'),
    v: z.literal(1),
    pawl: text.describe('The version that wrote it'),
    exportedAt: text.describe('ISO 8601'),
    run: runSchema,
    inputs: startRequestSchema.shape.inputs,
    plan: json.describe('The spec as the run had it, without the files of hidden gates'),
    spec: text.nullable().describe("The spec's file as it was at the export, if it was still there"),
    evidence: evidenceSchema.nullable(),
    replay: replaySchema.nullable().describe('What `pawl run --replay` plays'),
    patches: z.array(z.object({ turn: count, from: text, to: text, patch: text })),
    prompts: z.array(z.object({ sessionId: text, ts: z.int(), text })),
    history: z
      .array(z.object({ executionId: text, events: z.array(json) }))
      .describe("In Temporal's JSON, oldest first"),
    events: z.array(storedEventSchema),
    receipts: z.array(receiptSchema),
    omitted: z.array(text).describe('What is missing, and why'),
  })
  .meta({ title: 'Pawl export' });

export type Bundle = z.infer<typeof bundleSchema>;

/** The name, among a replay's judges, of whoever judged the doubts. No gate's name has a line break. */
export const SECOND_OPINION = 'second\nopinion';
