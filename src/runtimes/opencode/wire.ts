/** The parts of OpenCode's server events that Pawl reads. Reasoning is not among them. */
import * as z from 'zod';

const fields = z.record(z.string(), z.unknown()).catch({});

export const namedError = z.object({
  name: z.string(),
  data: z
    .object({
      message: z.string().optional(),
      statusCode: z.number().optional(),
      responseBody: z.string().optional(),
      responseHeaders: z.record(z.string(), z.string()).optional(),
    })
    .catch({}),
});

const retry = z.object({
  type: z.literal('retry'),
  attempt: z.number(),
  message: z.string(),
  /** When it will happen, in milliseconds since the epoch. */
  next: z.number(),
});

const message = z.discriminatedUnion('role', [
  z.object({
    role: z.literal('user'),
    sessionID: z.string(),
    model: z.object({ providerID: z.string(), modelID: z.string() }),
  }),
  /** `summary` marks the message that a compaction writes. */
  z.object({ role: z.literal('assistant'), id: z.string(), summary: z.boolean().optional() }),
]);

const anyPart = z.object({ id: z.string(), sessionID: z.string(), messageID: z.string() });

const textPart = anyPart.extend({
  type: z.literal('text'),
  text: z.string(),
  time: z.object({ end: z.number().optional() }).optional(),
});

const toolPart = anyPart.extend({
  type: z.literal('tool'),
  tool: z.string(),
  callID: z.string(),
  state: z.object({
    status: z.enum(['running', 'completed', 'error']),
    input: fields,
    output: z.string().optional(),
    error: z.string().optional(),
    metadata: z.object({ exit: z.number().nullish() }).catch({}),
  }),
});

/** Ends one request, once its tools have run. No figure includes another. */
const stepPart = anyPart.extend({
  type: z.literal('step-finish'),
  cost: z.number(),
  tokens: z.object({
    input: z.number(),
    output: z.number(),
    reasoning: z.number().default(0),
    cache: z.object({ read: z.number(), write: z.number() }),
  }),
});

/** Lenient in all but the id, because a question that gets no answer holds the turn for ever. */
const question = z.object({
  id: z.string(),
  permission: z.string().catch(''),
  patterns: z.array(z.string()).catch([]),
  metadata: fields,
  tool: z.object({ callID: z.string() }).optional().catch(undefined),
});

function event<Type extends string, Properties extends z.ZodType>(type: Type, properties: Properties) {
  return z.object({ type: z.literal(type), properties });
}

export const serverEvent = z.discriminatedUnion('type', [
  event('server.connected', z.unknown()),
  event('server.heartbeat', z.unknown()),
  event('message.updated', z.object({ info: message })),
  event(
    'message.part.updated',
    z.object({ part: z.discriminatedUnion('type', [textPart, toolPart, stepPart]) }),
  ),
  event('message.part.delta', z.object({ partID: z.string(), delta: z.string() })),
  event('permission.asked', question),
  event('session.compacted', z.object({ sessionID: z.string() })),
  event('session.error', z.object({ sessionID: z.string(), error: namedError })),
  event(
    'session.status',
    z.object({
      sessionID: z.string(),
      status: z.discriminatedUnion('type', [retry, z.object({ type: z.literal('idle') })]),
    }),
  ),
]);

export type ServerEvent = z.infer<typeof serverEvent>;
export type NamedError = z.infer<typeof namedError>;
export type Retry = z.infer<typeof retry>;
export type Message = z.infer<typeof message>;
export type TextPart = z.infer<typeof textPart>;
export type ToolPart = z.infer<typeof toolPart>;
export type StepPart = z.infer<typeof stepPart>;
export type Question = z.infer<typeof question>;
