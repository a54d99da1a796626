/** Decides an ACP agent's requests for permission. */
import { resolve } from 'node:path';
import type { RequestPermissionResponse } from '@agentclientprotocol/sdk';
import { shellWord } from '../../protocol/text.ts';
import { denied } from '../events.ts';
import { decide } from '../permissions/modes.ts';
import type { Action, AttemptRequest, RuntimeHost } from '../runtime.ts';
import type { Call, Question } from './wire.ts';

const KINDS = new Map<string | undefined, Action['kind']>([
  ['read', 'read'],
  ['search', 'read'],
  ['edit', 'edit'],
  ['delete', 'edit'],
  ['move', 'edit'],
  ['execute', 'execute'],
  ['fetch', 'fetch'],
]);
const PATH_ARGUMENTS = ['path', 'file_path', 'filePath', 'filepath'];

/** The protocol need not name a tool, and a title may be the agent's prose. */
export function toolOf({ name, kind }: Call): string {
  return name ?? kind ?? 'other';
}

/** Never picks an "always": the agent would not ask again, in this attempt or in the user's own work. */
export async function answer(
  { toolCall: call, options }: Question,
  request: AttemptRequest,
  host: RuntimeHost,
): Promise<RequestPermissionResponse> {
  const [allow, reject] = ['allow_once', 'reject_once'].map((once) =>
    options.find(({ kind }) => kind === once),
  );
  // Only rules need to know just what it is.
  const vague = call && !request.agent.approvals ? bareAction(call) : undefined;
  const action = call && allow && (actionOf(call, request.cwd) ?? vague);
  if (!action) host.emit(denied(call ? toolOf(call) : 'other', call?.title ?? 'An unreadable request'));
  const choice = action && (await decide(action, false, request, host)).allowed ? allow : reject;
  if (!choice || host.signal.aborted) return { outcome: { outcome: 'cancelled' } };
  return { outcome: { outcome: 'selected', optionId: choice.optionId } };
}

function bareAction(call: Call) {
  const { description: _prose, ...args } = call.rawInput ?? {};
  return { tool: toolOf(call), kind: KINDS.get(call.kind) ?? 'other', args };
}

/** Undefined if the request does not say what would be done. */
function actionOf(call: Call, cwd: string): Action | undefined {
  const action = bareAction(call);
  const { kind, args } = action;
  switch (kind) {
    case 'execute': {
      const command = commandOf(args.command);
      return command ? { ...action, command } : undefined;
    }
    case 'read':
    case 'edit': {
      const paths = pathsOf(call, cwd);
      if (paths.length > 0) return { ...action, paths };
      return call.kind === 'search' ? { ...action, paths: [cwd] } : undefined;
    }
    case 'fetch':
      return typeof args.url === 'string' ? { ...action, url: args.url } : action;
    case 'other':
      return call.name || call.rawInput ? action : undefined;
  }
}

function pathsOf({ locations = [], content = [], rawInput = {} }: Call, cwd: string): string[] {
  const named = [
    ...locations.map(({ path }) => path),
    ...content.flatMap((item) => (item.type === 'diff' ? item.path : [])),
    ...PATH_ARGUMENTS.map((name) => rawInput[name]).filter((path) => typeof path === 'string'),
  ];
  return [...new Set(named.map((path) => resolve(cwd, path)))];
}

/** Some agents give a program and its arguments, which are quoted here as a shell would need them. */
function commandOf(command: unknown): string | undefined {
  if (typeof command === 'string') return command;
  if (!Array.isArray(command) || !command.every((word) => typeof word === 'string')) return undefined;
  return command.map(shellWord).join(' ');
}
