/** The parts of Claude Code's `stream-json` output that Pawl reads. Thinking is not among them. */
import * as z from 'zod';
import { knownItems } from '../json-lines.ts';

const requestTokens = z.object({
  input_tokens: z.number().nullish(),
  cache_creation_input_tokens: z.number().nullish(),
  cache_read_input_tokens: z.number().nullish(),
  cache_creation: z.object({ ephemeral_1h_input_tokens: z.number() }).optional().catch(undefined),
  output_tokens: z.number().nullish(),
});

const modelName = z.string().optional().catch(undefined);

const modelUsage = z.object({
  inputTokens: z.number(),
  cacheCreationInputTokens: z.number().default(0),
  cacheReadInputTokens: z.number().default(0),
  outputTokens: z.number(),
  costUSD: z.number().optional(),
  contextWindow: z.number().optional(),
});

const text = z.object({ type: z.literal('text'), text: z.string() });

const toolUse = z.object({
  type: z.literal('tool_use'),
  id: z.string(),
  name: z.string(),
  input: z.record(z.string(), z.unknown()).catch({}),
});

const toolResult = z.object({
  type: z.literal('tool_result'),
  tool_use_id: z.string(),
  is_error: z.boolean().catch(false),
  content: z
    .union([z.string(), knownItems(text).transform((blocks) => blocks.map((block) => block.text).join('\n'))])
    .catch(''),
});

/** Set on the events of a subagent: the tool call that started it. */
const parent = z.string().nullable().default(null);

const init = z.object({
  type: z.literal('system'),
  subtype: z.literal('init'),
  session_id: z.string(),
  model: z.string().optional(),
  permissionMode: z.string().optional(),
  mcp_servers: knownItems(z.object({ name: z.string(), status: z.string() })).catch([]),
});

const compaction = z.object({
  type: z.literal('system'),
  subtype: z.literal('compact_boundary'),
  parent_tool_use_id: parent,
});

const denial = z.object({
  type: z.literal('system'),
  subtype: z.literal('permission_denied'),
  tool_name: z.string(),
  tool_use_id: z.string(),
  decision_reason_code: z.string().nullish(),
});

const controlRequest = z.object({
  type: z.literal('control_request'),
  request_id: z.string(),
  request: z.unknown(),
});

export const permissionRequest = z.object({
  subtype: z.literal('can_use_tool'),
  tool_name: z.string(),
  input: z.record(z.string(), z.unknown()),
});

const retry = z.object({
  type: z.literal('system'),
  subtype: z.literal('api_retry'),
  attempt: z.number(),
  max_retries: z.number(),
  retry_delay_ms: z.number(),
  error_status: z.number().nullish(),
  error: z.string().optional(),
});

const rateLimit = z.object({
  type: z.literal('rate_limit_event'),
  rate_limit_info: z.object({ status: z.string(), resetsAt: z.number().nullish() }),
});

const streamEvent = z.object({
  type: z.literal('stream_event'),
  parent_tool_use_id: parent,
  event: z.discriminatedUnion('type', [
    z.object({
      type: z.literal('message_start'),
      message: z.object({ id: z.string(), model: modelName, usage: requestTokens }),
    }),
    z.object({ type: z.literal('message_delta'), usage: requestTokens }),
  ]),
});

const assistant = z.object({
  type: z.literal('assistant'),
  parent_tool_use_id: parent,
  /** Set when the program wrote this message itself, to report a failed request. */
  error: z.string().nullish(),
  message: z.object({
    id: z.string(),
    model: modelName,
    usage: requestTokens.catch({}),
    content: knownItems(z.discriminatedUnion('type', [text, toolUse])),
  }),
});

const user = z.object({ type: z.literal('user'), message: z.object({ content: knownItems(toolResult) }) });

/** Lenient in all but the outcome, so that a change to a detail never loses a finished turn. */
const result = z.object({
  type: z.literal('result'),
  subtype: z.string(),
  is_error: z.boolean(),
  result: z.string().catch(''),
  errors: z.array(z.string()).catch([]),
  api_error_status: z.number().nullable().catch(null),
  terminal_reason: z.string().nullable().catch(null),
  model_usage_since_last_result: z.record(z.string(), modelUsage).nullable().catch(null),
});

export const claudeEvent = z.discriminatedUnion('type', [
  z.discriminatedUnion('subtype', [init, retry, compaction, denial]),
  controlRequest,
  rateLimit,
  streamEvent,
  assistant,
  user,
  result,
]);

export type ClaudeEvent = z.infer<typeof claudeEvent>;
export type Init = z.infer<typeof init>;
export type SystemEvent = Extract<ClaudeEvent, { type: 'system' }>;
export type Denial = z.infer<typeof denial>;
export type ControlRequest = z.infer<typeof controlRequest>;
export type Retry = z.infer<typeof retry>;
export type StreamEvent = z.infer<typeof streamEvent>;
export type Assistant = z.infer<typeof assistant>;
export type Result = z.infer<typeof result>;
export type RequestTokens = z.infer<typeof requestTokens>;
