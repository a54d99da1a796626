/** Enforces `permissions` for a program that has no such modes, but can be made to ask before it acts. */
import { denied } from '../events.ts';
import type { Action, AttemptRequest, Permission, RuntimeHost } from '../runtime.ts';
import { confine } from './rules.ts';

export const ALLOWED: Permission = { allowed: true, reason: '' };
export const NOT_UNDERSTOOD = 'The request for permission could not be understood.';
const READ_ONLY = 'This step is read-only: it may not change files or run commands.';

/** Refuses without asking the host, and tells it so. */
export function refuse(host: RuntimeHost, tool: string, summary: string, reason: string): Permission {
  host.emit(denied(tool, summary));
  return { allowed: false, reason };
}

/**
 * `ownMcp` says that the tool is of a server in the plan. Nothing tells what another unknown tool
 * does, so a read-only step may not use one.
 */
export async function decide(
  action: Action,
  ownMcp: boolean,
  { agent, root, env }: AttemptRequest,
  host: RuntimeHost,
): Promise<Permission> {
  const { tool, kind, command, paths = [] } = action;
  const summary = command ?? (paths.join(', ') || tool);
  const harmless = kind === 'read' || kind === 'fetch' || (kind === 'other' && ownMcp);
  if (agent.permissions === 'read-only' && !harmless) return refuse(host, tool, summary, READ_ONLY);
  if (agent.approvals) return host.permit(action);
  if (agent.permissions === 'full') return ALLOWED;
  const { allowed, reason } = confine(action, root, env);
  return allowed ? ALLOWED : refuse(host, tool, summary, reason);
}
