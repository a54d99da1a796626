/**
 * The permission rules that Pawl lays on a conversation, and its answers to what OpenCode then asks.
 * The rules follow those of the user's own config, and of all that match a call, the last decides.
 */

import { resolve } from 'node:path';
import * as z from 'zod';
import type { AgentPlan } from '../../spec/plan.ts';
import { ALLOWED, decide, NOT_UNDERSTOOD, refuse } from '../permissions/modes.ts';
import type { Action, AttemptRequest, Permission, RuntimeHost } from '../runtime.ts';
import type { Question, ToolPart } from './wire.ts';

export const rule = z.object({ permission: z.string(), pattern: z.string(), action: z.string() });
export type Rule = z.infer<typeof rule>;

/** These tools wait for a person. */
export const INTERACTIVE = ['question', 'plan_enter', 'plan_exit'];

/** Whether every call must come to Pawl first. */
export function isWatched({ permissions, approvals }: AgentPlan): boolean {
  return permissions === 'read-only' || approvals !== undefined;
}

/** What the user's config denies stays denied, and what it allows is asked about. */
export function watchingRules(configured: Rule[], { permissions }: AgentPlan): Rule[] {
  // A subagent inherits denials only, and would do the rest unasked.
  const forbidden = [...INTERACTIVE, 'task', ...(permissions === 'read-only' ? ['edit', 'bash'] : [])];
  return [
    ...configured.map((each) => (each.action === 'allow' ? { ...each, action: 'ask' } : each)),
    ...forbidden.map((permission) => ({ permission, pattern: '*', action: 'deny' })),
  ];
}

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
