/** Says what a use of one of Claude Code's tools would do, in the terms that rules are written in. */
import { homedir } from 'node:os';
import { isAbsolute } from 'node:path';
import type { Action } from '../runtime.ts';

/** These touch only the conversation. A subagent asks for each of its own tools. */
const BOOKKEEPING = new Set([
  ...['Agent', 'Task', 'ToolSearch', 'TodoWrite', 'ReportFindings'],
  ...['TaskCreate', 'TaskGet', 'TaskList', 'TaskUpdate', 'TaskOutput', 'TaskStop'],
]);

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
