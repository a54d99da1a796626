/** Says what a tool call of pi's would do. */
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { decide, NOT_UNDERSTOOD, refuse } from '../modes.ts';
import type { Action, AttemptRequest, Permission, RuntimeHost } from '../runtime.ts';
import type { Question } from './wire.ts';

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
  const place = typeof path === 'string' ? placeOf(path, request) : undefined;
  return place === undefined ? undefined : { tool, kind, paths: [place], args };
}

/** Reads a path as pi's tools do. */
function placeOf(written: string, { cwd, env }: AttemptRequest): string | undefined {
  const path = written
    .replace(/[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g, ' ')
    .replace(/^@/, '')
    .replace(/^~(?=\/|$)/, () => env.HOME ?? homedir());
  try {
    return resolve(cwd, path.startsWith('file://') ? fileURLToPath(path) : path);
  } catch {
    return undefined;
  }
}
