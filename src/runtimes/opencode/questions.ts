/** Decides OpenCode's requests for permission. */
import { resolve } from 'node:path';
import * as z from 'zod';
import { ALLOWED, decide, NOT_UNDERSTOOD, refuse } from '../modes.ts';
import type { Action, AttemptRequest, Permission, RuntimeHost } from '../runtime.ts';
import { isWatched } from './rules.ts';
import type { Question, ToolPart } from './wire.ts';

/** These touch nothing outside the conversation. A loop of calls is bounded by Pawl's own limits. */
const HARMLESS = ['todowrite', 'skill', 'doom_loop'];
const SEARCHES = ['glob', 'grep', 'list', 'lsp'];

/** What any tool asks before it uses a path outside the worktree. */
const OUTSIDE = 'external_directory';

const details = z.object({
  filepath: z.string().optional(),
  command: z.string().optional(),
  url: z.string().optional(),
  path: z.string().nullish(),
  files: z.array(z.object({ movePath: z.string().optional() })).default([]),
});

export interface Asker {
  /** What the paths in a question are relative to. */
  worktree: string;
  findCall(callId: string): Promise<ToolPart | undefined>;
}

export async function judge(
  question: Question,
  asker: Asker,
  request: AttemptRequest,
  host: RuntimeHost,
): Promise<Permission> {
  const { permission: tool, patterns, metadata } = question;
  const { agent } = request;
  if (HARMLESS.includes(tool)) return ALLOWED;
  // When watched, the tool asks again for itself. A command is not confined by the paths that it names.
  const open = isWatched(agent) || agent.permissions === 'full' || 'command' in metadata;
  if (tool === OUTSIDE && open) return ALLOWED;
  const action = await actionOf(question, asker, request.cwd);
  if (!action) return refuse(host, tool, patterns.join(', '), NOT_UNDERSTOOD);
  const ownMcp = Object.keys(agent.mcpServers).some((name) => tool.startsWith(`${name}_`));
  return decide(action, ownMcp, request, host);
}

async function actionOf(question: Question, asker: Asker, cwd: string): Promise<Action | undefined> {
  const { permission: tool, patterns, metadata: args } = question;
  const parsed = details.safeParse(args).data;
  if (!tool || !parsed) return undefined;
  const { command, url, path, filepath, files } = parsed;

  // The patterns of a command are its parts, and only the whole says what it does.
  if (tool === 'bash') return command ? { tool, kind: 'execute', command, args: { command } } : undefined;
  if (tool === 'read' || tool === 'edit') {
    const named = [...patterns, ...files.flatMap(({ movePath }) => movePath ?? [])];
    const paths = named.map((each) => resolve(asker.worktree, each));
    return paths.length > 0 ? { tool, kind: tool, paths, args } : undefined;
  }
  if (SEARCHES.includes(tool)) return { tool, kind: 'read', paths: [resolve(cwd, path ?? '.')], args };
  if (tool === 'webfetch' || tool === 'websearch') return { tool, kind: 'fetch', url, args };
  const call = question.tool && (await asker.findCall(question.tool.callID));
  if (!call) return undefined;
  if (tool !== OUTSIDE) return { tool, kind: 'other', args: call.state.input };
  const kind = call.tool === 'read' || SEARCHES.includes(call.tool) ? 'read' : 'edit';
  return filepath ? { tool: call.tool, kind, paths: [resolve(cwd, filepath)], args } : undefined;
}
