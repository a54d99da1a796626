/** The parts of Codex's output and session file that Pawl reads. Reasoning is not among them. */
import * as z from 'zod';
import { knownItems } from '../json-lines.ts';

/** `input_tokens` includes the cached ones. */
export const tokens = z.object({
  input_tokens: z.number(),
  cached_input_tokens: z.number().default(0),
  cache_write_input_tokens: z.number().default(0),
  output_tokens: z.number(),
});

const id = z.string();
const status = z.string();

const message = z.object({ type: z.literal('agent_message'), id, text: z.string() });

const tool = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('command_execution'),
    id,
    status,
    command: z.string(),
    aggregated_output: z.string().catch(''),
    exit_code: z.number().nullish(),
  }),
  z.object({
    type: z.literal('file_change'),
    id,
    status,
    changes: z.array(z.object({ path: z.string(), kind: z.string() })),
  }),
  z.object({
    type: z.literal('mcp_tool_call'),
    id,
    status,
    server: z.string(),
    tool: z.string(),
    arguments: z.unknown().optional(),
    result: z.object({ content: knownItems(z.object({ text: z.string() })) }).nullish(),
    error: z.object({ message: z.string() }).nullish(),
  }),
  z.object({ type: z.literal('web_search'), id, query: z.string().catch('') }),
]);

export const codexEvent = z.discriminatedUnion('type', [
  z.object({ type: z.literal('thread.started'), thread_id: z.string() }),
  z.object({ type: z.literal('item.started'), item: tool }),
  z.object({ type: z.literal('item.completed'), item: z.discriminatedUnion('type', [message, tool]) }),
  /** Also announces retries, so it does not end the turn. */
  z.object({ type: z.literal('error'), message: z.string() }),
  /** `usage` is of the whole conversation. */
  z.object({ type: z.literal('turn.completed'), usage: tokens.nullable().catch(null) }),
  z.object({ type: z.literal('turn.failed'), error: z.object({ message: z.string() }) }),
]);

const contextCount = z.object({
  type: z.literal('token_count'),
  info: z.object({
    last_token_usage: z.object({ total_tokens: z.number() }),
    model_context_window: z.number().nullish(),
  }),
});

/** The `compacted` record says the same, but holds the whole new history. */
const compaction = z.object({
  type: z.literal('item_completed'),
  item: z.object({ type: z.literal('ContextCompaction') }),
});

export const sessionRecord = z.discriminatedUnion('type', [
  /** Follows each request to the model. */
  z.object({ type: z.literal('token_usage_record'), payload: z.object({ usage: tokens }) }),
  z.object({ type: z.literal('turn_context'), payload: z.object({ model: z.string() }) }),
  z.object({
    type: z.literal('event_msg'),
    payload: z.discriminatedUnion('type', [contextCount, compaction]),
  }),
]);

export type CodexEvent = z.infer<typeof codexEvent>;
export type SessionRecord = z.infer<typeof sessionRecord>;
export type Tool = z.infer<typeof tool>;
export type Tokens = z.infer<typeof tokens>;
