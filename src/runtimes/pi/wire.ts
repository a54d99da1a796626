/** The parts of pi's JSON mode that Pawl reads, and what Pawl's extension adds to it. Thinking is not among them. */
import * as z from 'zod';
import { knownItems } from '../json-lines.ts';

/** Of one request. `input` leaves out what was read from the cache or written to it. */
const usage = z.object({
  input: z.number(),
  output: z.number(),
  cacheRead: z.number().default(0),
  cacheWrite: z.number().default(0),
  cost: z.object({ total: z.number() }).optional(),
});

const texts = knownItems(z.object({ type: z.literal('text'), text: z.string() }))
  .transform((blocks) => blocks.map(({ text }) => text))
  .catch([]);

const args = z.record(z.string(), z.unknown()).catch({});

const reply = z.object({
  role: z.literal('assistant'),
  content: texts,
  usage: usage.optional().catch(undefined),
  stopReason: z.string(),
  errorMessage: z.string().optional(),
});

const retry = z.object({
  type: z.literal('auto_retry_start'),
  attempt: z.number(),
  maxAttempts: z.number(),
  delayMs: z.number(),
});

const ready = z.object({
  type: z.literal('pawl_ready'),
  model: z.string().optional(),
  windowTokens: z.number().optional(),
  hasMcp: z.boolean(),
});

/** The model's server answered a request with an error. */
const refusal = z.object({
  type: z.literal('pawl_refusal'),
  status: z.number(),
  retryAfter: z.string().optional(),
});

const question = z.object({ type: z.literal('pawl_question'), id: z.uuid(), tool: z.string(), args });

export const piEvent = z.discriminatedUnion('type', [
  z.object({ type: z.literal('session'), id: z.string() }),
  z.object({ type: z.literal('message_end'), message: reply }),
  z.object({ type: z.literal('tool_execution_start'), toolCallId: z.string(), toolName: z.string(), args }),
  z.object({
    type: z.literal('tool_execution_end'),
    toolCallId: z.string(),
    toolName: z.string(),
    isError: z.boolean().catch(false),
    result: z.object({ content: texts }).catch({ content: [] }),
  }),
  z.object({
    type: z.literal('compaction_end'),
    /** Absent if the compaction failed. */
    result: z.object({ usage: usage.optional().catch(undefined) }).nullish(),
  }),
  z.object({ type: z.literal('agent_settled') }),
  retry,
  ready,
  refusal,
  question,
]);

export type PiEvent = z.infer<typeof piEvent>;
export type RequestUsage = z.infer<typeof usage>;
export type Reply = z.infer<typeof reply>;
export type Retry = z.infer<typeof retry>;
export type Ready = z.infer<typeof ready>;
export type Refusal = z.infer<typeof refusal>;
export type Question = z.infer<typeof question>;
