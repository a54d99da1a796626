/**
 * The extension that pi loads for one attempt. Only an extension can see a response's headers,
 * hold a tool call, or add an MCP server without a change to the user's files.
 *
 * Pawl decides, and the extension only asks. It adds its own lines to pi's events, and since pi has
 * read standard input to its end, the answer to a question comes back as a file.
 */
import { writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { unlessThrown } from '../../protocol/errors.ts';
import { mapValues } from '../../protocol/records.ts';
import type { McpServerPlan } from '../../spec/plan.ts';
import { writeJson } from '../../system/files.ts';
import { decide, NOT_UNDERSTOOD, refuse } from '../permissions/modes.ts';
import type { Action, AttemptRequest, Permission, RuntimeHost } from '../runtime.ts';
import type { Question } from './wire.ts';

const SOURCE = `
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

// pi points stdout.write at standard error. The stream's own method keeps these lines in order with pi's.
const { write } = Object.getPrototypeOf(process.stdout);
const tell = (type, fields) => write.call(process.stdout, JSON.stringify({ type, ...fields }) + '\\n');

function onResponse(status, retryAfter) {
  if (status >= 400) tell('pawl_refusal', { status, retryAfter });
}

export default function (pi) {
  const current = typeof pi.registerMcpServer === 'function';

  pi.on('session_start', (_, { model }) => {
    const name = model && model.provider + '/' + model.id;
    tell('pawl_ready', { model: name, windowTokens: model?.contextWindow, hasMcp: current });
  });

  pi.on('tool_call', async ({ toolName, input }) => {
    const id = randomUUID();
    const answer = join(settings.answers, id);
    tell('pawl_question', { id, tool: toolName, args: input });
    for (let ms = 2; !existsSync(answer); ms = Math.min(2 * ms, 200)) await sleep(ms);
    const { allowed, reason } = JSON.parse(readFileSync(answer, 'utf8'));
    return allowed ? undefined : { block: true, reason };
  });

  if (current) {
    pi.on('after_provider_response', ({ status, headers }) => onResponse(status, headers['retry-after']));
    for (const [name, server] of Object.entries(settings.mcpServers)) pi.registerMcpServer(name, server);
    return;
  }

  // Before 1.0 no event tells of a failed response, and pi sits out any Retry-After in silence.
  let asking = false;
  pi.on('before_provider_request', () => void (asking = true));
  pi.on('after_provider_response', () => void (asking = false));
  const { fetch } = globalThis;
  globalThis.fetch = async (...args) => {
    const response = await fetch(...args);
    if (asking) onResponse(response.status, response.headers.get('retry-after') ?? undefined);
    return response;
  };
}
`;

/** Returns the extension's path. */
export async function writeExtension({ agent, scratchDir }: AttemptRequest): Promise<string> {
  const settings = { answers: scratchDir, mcpServers: mapValues(agent.mcpServers, piServer) };
  const path = join(scratchDir, 'pawl.mjs');
  await writeFile(path, `const settings = ${JSON.stringify(settings)};\n${SOURCE}`, { mode: 0o600 });
  return path;
}

export function answer({ scratchDir }: AttemptRequest, questionId: string, permission: Permission): void {
  writeJson(join(scratchDir, questionId), permission);
}

function piServer(server: McpServerPlan) {
  const values =
    'url' in server
      ? { headers: mapValues(server.headers, literal) }
      : { env: mapValues(server.env, literal) };
  return { ...server, ...values, optional: undefined, exposure: 'direct' };
}

/** pi would expand `$NAME` in a value, and run one that starts with `!`. */
function literal(value: string): string {
  return value.replace(/\$|^!/g, '$$$&');
}

export const READING_TOOLS = ['read', 'grep', 'find', 'ls'];
export const CHANGING_TOOLS = ['bash', 'edit', 'write'];

/** What the names of the tools of the plan's MCP servers start with. */
export function mcpPrefixes({ agent }: AttemptRequest): string[] {
  return Object.keys(agent.mcpServers).map((name) => `mcp__${name.replace(/\W/g, '_')}__`);
}

export async function judge(
  question: Question,
  request: AttemptRequest,
  host: RuntimeHost,
): Promise<Permission> {
  const { tool } = question;
  const action = actionOf(question, request);
  if (!action) return refuse(host, tool, tool, NOT_UNDERSTOOD);
  const ownMcp = mcpPrefixes(request).some((prefix) => tool.startsWith(prefix));
  return decide(action, ownMcp, request, host);
}

function actionOf({ tool, args }: Question, request: AttemptRequest): Action | undefined {
  const { command, path = '.' } = args;
  if (tool === 'bash')
    return typeof command === 'string' ? { tool, kind: 'execute', command, args } : undefined;
  const kind = READING_TOOLS.includes(tool) ? 'read' : CHANGING_TOOLS.includes(tool) ? 'edit' : 'other';
  if (kind === 'other') return { tool, kind, args };
  const file = typeof path === 'string' ? pathOf(path, request) : undefined;
  return file === undefined ? undefined : { tool, kind, paths: [file], args };
}

/** Reads a path as pi's tools do. */
function pathOf(written: string, { cwd, env }: AttemptRequest): string | undefined {
  const path = written
    .replace(/[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g, ' ')
    .replace(/^@/, '')
    .replace(/^~(?=\/|$)/, () => env.HOME ?? homedir());
  return unlessThrown(() => resolve(cwd, path.startsWith('file://') ? fileURLToPath(path) : path));
}
