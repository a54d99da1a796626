/**
 * The parts of an ACP agent's messages that Pawl reads. Thoughts are not among them. The SDK's own
 * schemas reject a whole message for a kind that they do not know, and these do not.
 */
import * as z from 'zod';
import { knownItems } from '../json-lines.ts';

/** A field that is absent, null or unreadable leaves what was known as it is. */
const maybe = <Value>(schema: z.ZodType<Value>) => schema.optional().catch(undefined);

const text = z.object({ type: z.literal('text'), text: z.string() });

const toolContent = z.discriminatedUnion('type', [
  z.object({ type: z.literal('content'), content: text }),
  z.object({ type: z.literal('diff'), path: z.string() }),
]);

const call = z.object({
  toolCallId: z.string(),
  name: maybe(z.string()),
  title: maybe(z.string()),
  kind: maybe(z.string()),
  status: maybe(z.string()),
  locations: maybe(knownItems(z.object({ path: z.string() }))),
  content: maybe(knownItems(toolContent)),
  rawInput: maybe(z.record(z.string(), z.unknown())),
  rawOutput: z.unknown().optional(),
});

const update = z.discriminatedUnion('sessionUpdate', [
  z.object({ sessionUpdate: z.literal('agent_message_chunk'), messageId: maybe(z.string()), content: text }),
  call.extend({ sessionUpdate: z.literal(['tool_call', 'tool_call_update']) }),
  z.object({
    sessionUpdate: z.literal('usage_update'),
    used: z.number(),
    size: maybe(z.number()),
    /** Of the whole conversation. */
    cost: maybe(z.object({ amount: z.number(), currency: z.literal('USD') })),
  }),
  z.object({ sessionUpdate: z.literal('compaction_update'), status: z.literal('completed') }),
]);

export const notification = z.object({ sessionId: z.string(), update });

export const question = z.object({
  toolCall: maybe(call),
  options: knownItems(z.object({ optionId: z.string(), kind: z.string() })).catch([]),
});

const tokens = z.object({
  totalTokens: z.number().default(0),
  inputTokens: z.number(),
  outputTokens: z.number(),
  thoughtTokens: maybe(z.number()),
  cachedReadTokens: maybe(z.number()),
  cachedWriteTokens: maybe(z.number()),
});

export const promptResponse = z.object({ stopReason: z.string(), usage: maybe(tokens) });

export const openedSession = z
  .object({
    sessionId: maybe(z.string()),
    configOptions: maybe(knownItems(z.object({ category: z.literal('model'), currentValue: z.string() }))),
  })
  .catch({});

export type Call = z.infer<typeof call>;
export type Update = z.infer<typeof update>;
export type Question = z.infer<typeof question>;
export type Tokens = z.infer<typeof tokens>;
