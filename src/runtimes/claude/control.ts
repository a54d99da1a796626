/** Pawl's end of the control protocol, in which Claude Code asks on its output and is answered on its input. */

import { homedir } from 'node:os';
import { isAbsolute } from 'node:path';
import type { Writable } from 'node:stream';
import type { Action, AttemptRequest, Permission, RuntimeHost } from '../runtime.ts';
import { type ControlRequest, permissionRequest } from './wire.ts';

const line = (message: object) => `${JSON.stringify(message)}\n`;

export function userMessage(content: string): string {
  return line({ type: 'user', message: { role: 'user', content } });
}

export class Control {
  private input: Writable | undefined;

  constructor(
    private readonly request: AttemptRequest,
    private readonly host: RuntimeHost,
  ) {}

  attach(input: Writable): void {
    this.input = input;
  }

  /** The program waits for an answer without limit, so even a request that is not understood gets one. */
  async answer({ request_id, request }: ControlRequest): Promise<void> {
    const asked = permissionRequest.safeParse(request).data;
    if (!asked)
      return this.respond({ subtype: 'error', request_id, error: 'Pawl does not know this request.' });
    const { allowed, reason } = await this.decide(asked.tool_name, asked.input);
    const response = allowed
      ? { behavior: 'allow', updatedInput: asked.input }
      : { behavior: 'deny', message: reason };
    this.respond({ subtype: 'success', request_id, response });
  }

  /** The program exits when its input ends. */
  close(): void {
    this.input?.end();
  }

  private async decide(tool: string, input: Record<string, unknown>): Promise<Permission> {
    const { agent, cwd, env } = this.request;
    if (agent.permissions === 'full' && !agent.approvals) return { allowed: true, reason: '' };
    return this.host.permit(actionOf(tool, input, cwd, env.HOME));
  }

  private respond(response: object): void {
    if (this.input?.writable) this.input.write(line({ type: 'control_response', response }));
  }
}

/** These touch only the conversation. A subagent asks for each of its own tools. */
const BOOKKEEPING = new Set([
  ...['Agent', 'Task', 'ToolSearch', 'TodoWrite', 'ReportFindings'],
  ...['TaskCreate', 'TaskGet', 'TaskList', 'TaskUpdate', 'TaskOutput', 'TaskStop'],
]);

/** Says what a use of one of Claude Code's tools would do, in the terms that rules are written in. */
export function actionOf(
  tool: string,
  input: Record<string, unknown>,
  cwd: string,
  home = homedir(),
): Action {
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
