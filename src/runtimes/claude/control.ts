/** Pawl's end of the control protocol, in which Claude Code asks on its output and is answered on its input. */

import { homedir } from 'node:os';
import { isAbsolute } from 'node:path';
import { ALLOWED } from '../permissions/modes.ts';
import type { Action, AttemptRequest, RuntimeHost } from '../runtime.ts';
import { type ControlRequest, permissionRequest } from './wire.ts';

const line = (message: object) => `${JSON.stringify(message)}\n`;

export function userMessage(content: string): string {
  return line({ type: 'user', message: { role: 'user', content } });
}

/** The program waits for an answer without limit, so even a request that is not understood gets one. */
export async function controlResponse(
  { request_id, request }: ControlRequest,
  { agent, cwd, env }: AttemptRequest,
  host: RuntimeHost,
): Promise<string> {
  const respond = (response: object) => line({ type: 'control_response', response });
  const asked = permissionRequest.safeParse(request).data;
  if (!asked) return respond({ subtype: 'error', request_id, error: 'Pawl does not know this request.' });
  const { allowed, reason } =
    agent.permissions === 'full' && !agent.approvals
      ? ALLOWED
      : await host.permit(actionOf(asked.tool_name, asked.input, cwd, env.HOME));
  const response = allowed
    ? { behavior: 'allow', updatedInput: asked.input }
    : { behavior: 'deny', message: reason };
  return respond({ subtype: 'success', request_id, response });
}

/** These touch only the conversation. A subagent asks for each of its own tools. */
const BOOKKEEPING = new Set([
  ...['Agent', 'Task', 'ToolSearch', 'TodoWrite', 'ReportFindings'],
  ...['TaskCreate', 'TaskGet', 'TaskList', 'TaskUpdate', 'TaskOutput', 'TaskStop'],
]);

/** Says what a use of one of Claude Code's tools would do, in the terms that rules are written in. */
function actionOf(tool: string, input: Record<string, unknown>, cwd: string, home = homedir()): Action {
  // An MCP tool's `description` is an argument like any other.
  if (tool.startsWith('mcp__')) return { tool, kind: 'other', args: input };
  const { description: _prose, ...args } = input;
  const text = (key: string) => (typeof args[key] === 'string' ? args[key] : undefined);
  const paths = (written: string | undefined) => {
    const path = written?.trim().replace(/^~(?=\/|$)/, () => home);
    return path === undefined ? [] : [isAbsolute(path) ? path : `${cwd}/${path}`];
  };

  switch (tool) {
    case 'Bash':
    case 'Monitor':
      return { tool, kind: 'execute', command: text('command'), args };
    case 'Read':
      return { tool, kind: 'read', paths: paths(text('file_path')), args };
    case 'Glob':
    case 'Grep':
      return { tool, kind: 'read', paths: paths(text('path') ?? cwd), args };
    case 'Edit':
    case 'Write':
      return { tool, kind: 'edit', paths: paths(text('file_path')), args };
    case 'NotebookEdit':
      return { tool, kind: 'edit', paths: paths(text('notebook_path')), args };
    case 'WebFetch':
      return { tool, kind: 'fetch', url: text('url'), args: { url: args.url } };
    default:
      // An isolated subagent gets a worktree or a machine of its own.
      return { tool, kind: BOOKKEEPING.has(tool) && !args.isolation ? 'read' : 'other', args };
  }
}
