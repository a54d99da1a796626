/** The keys under `agent`. */
import * as z from 'zod';
import { RUNTIME_NAMES } from '../capabilities.ts';
import { parseRule } from '../rules.ts';
import * as field from './fields.ts';

const runtimeName = z.enum(RUNTIME_NAMES).describe('What takes the turns.');

const rules = z
  .array(
    field.verbatim.check(
      field.rule((text) => {
        const parsed = parseRule(text);
        return parsed.ok || text.trim() === '' ? undefined : parsed.problem;
      }),
    ),
  )
  .default([]);

const approvals = z.strictObject({
  allow: rules.describe('What the agent may do without asking, such as `Bash(npm test:*)`.'),
  deny: rules.describe('What the agent may never do, such as `Read(.env)`. These rules win.'),
  otherwise: z
    .enum(['deny', 'allow', 'ask', 'classify'])
    .default('deny')
    .describe(
      'When no rule decides: deny, allow as without `approvals`, ask a person, or have a model classify the action.',
    ),
  timeout: field.timeout.prefault('1h').describe('How long `ask` waits for a person.'),
});

const serverName = z
  .string()
  .regex(/^[A-Za-z\d-]+(_[A-Za-z\d-]+)*$/, 'must hold only letters, digits, `-` and single `_` between them');

const headerName = z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, 'is not the name of an HTTP header');

const mcpServer = field.oneOfKinds({
  command: z.strictObject({
    type: z.literal('stdio').optional().describe('Accepted, as in .mcp.json. It changes nothing.'),
    command: field.verbatim.describe("The server's program. No shell reads it."),
    args: z.array(field.processText).default([]).describe("The program's arguments."),
    env: z
      .record(field.variableName, field.processText)
      .default({})
      .describe("More variables for the program. A value may read the run's own."),
  }),
  url: z.strictObject({
    type: z
      .enum(['http', 'streamable-http'])
      .optional()
      .describe('Accepted, as in .mcp.json. It changes nothing.'),
    url: field.httpUrl('Variables work in `headers`.').describe('Where the server speaks streamable HTTP.'),
    headers: z
      .record(headerName, field.processText)
      .default({})
      .describe("Headers for each request. A value may read the run's variables."),
  }),
});

const perMillion = z.number().min(0);

const price = z.strictObject({
  input: perMillion.meta({ description: 'USD for a million input tokens.', examples: [1.25] }),
  cachedInput: perMillion.optional().describe('USD for a million cached input tokens. Default: as `input`.'),
  output: perMillion.meta({ description: 'USD for a million output tokens.', examples: [10] }),
});

export const agentSchema = z.strictObject({
  runtime: runtimeName.meta({ examples: ['claude'] }),
  model: field.verbatim.optional().describe("The model. Default: the program's own."),
  bin: field.verbatim.optional().describe("The runtime's program. Default: the usual one on PATH."),
  args: z.array(field.processText).default([]).describe("More arguments for the runtime's program."),
  run: field.command
    .optional()
    .describe('A shell command. For command, it gets the prompt on standard input. For acp, it speaks ACP.'),
  script: field.verbatim.optional().describe('For scripted: the file to play, relative to the spec.'),
  session: z
    .enum(['resume', 'fresh'])
    .optional()
    .describe('Whether a turn continues the last conversation. Default: resume, where the runtime can.'),
  permissions: z
    .enum(['read-only', 'workspace', 'auto', 'full'])
    .default('workspace')
    .describe("What the agent may do. `auto` is the runtime's own classifier."),
  approvals: approvals.optional().describe('Rules for each action, where the runtime asks before it acts.'),
  mcpServers: z.record(serverName, mcpServer).default({}).describe('MCP servers by name, as in .mcp.json.'),
  price: price.optional().describe("The model's price, for counting cost from tokens."),
  timeout: field.timeout.prefault('30m').describe('The longest that one attempt may take.'),
  idleTimeout: field.timeout.prefault('15m').describe('The longest that the agent may stay silent.'),
});

export type AgentSpec = z.output<typeof agentSchema>;

export const oneAgent = z.union([runtimeName, agentSchema]);

const MAX_LISTED = 8;

/** One agent, or several in order of preference. */
export const agentOrList = z.union([runtimeName, agentSchema, z.array(oneAgent).min(1).max(MAX_LISTED)]);
