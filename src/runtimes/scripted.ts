/** Plays a script in place of a model, for trying a loop at no cost. */

import { randomUUID } from 'node:crypto';
import { chmod, mkdir, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../protocol/errors.ts';
import { type Failure, NO_USAGE, sumUsage } from '../protocol/outcomes.ts';
import type { ScriptAction } from '../spec/agent-plan.ts';
import { shell } from '../system/supervisor.ts';
import { failed, say, toolCall } from './events.ts';
import { Excerpt, readText } from './excerpt.ts';
import { below, followLinks } from './permissions/paths.ts';
import type { AttemptRequest, Runtime, RuntimeHost } from './runtime.ts';

type ErrorAction = Extract<ScriptAction, { kind: 'error' }>;
type ToolAction = Extract<ScriptAction, { kind: 'write' | 'delete' | 'run' }>;

const THREAD_PREFIX = 'scripted-';
/** How much of each end of a command's output is reported. */
const KEPT_CHARS = 32 * 1024;

export const scripted: Runtime = {
  async run(request, host) {
    const { agent, thread, turn } = request;
    if (!agent.script) throw new Error('The plan of a scripted agent has no `script`.');
    const { turns, baseline } = agent.script;
    // A worklist is made before any turn.
    const actions = (turn === 0 && baseline) || (turns[Math.min(Math.max(turn, 1), turns.length) - 1] ?? []);
    const error = dueError(actions, request);

    if (thread && !thread.id.startsWith(THREAD_PREFIX)) {
      return failed('resume', `The scripted runtime has no conversation ${thread.id}.`);
    }
    if (error?.errorKind === 'resume') return failed('resume', error.message);
    host.emit({ type: 'thread', id: thread?.id ?? THREAD_PREFIX + randomUUID() });

    let output = '';
    let usage = NO_USAGE;
    for (const [index, action] of actions.entries()) {
      if (host.signal.aborted) break;
      const id = `action-${index + 1}`;
      switch (action.kind) {
        case 'say':
          output = action.text;
          say(host, id, action.text);
          break;
        case 'write':
        case 'delete':
        case 'run':
          await useTool(id, action, request, host);
          break;
        case 'delay':
          await sleep(action.ms, undefined, { signal: host.signal }).catch(() => {});
          break;
        case 'usage':
          usage = sumUsage([usage, action]);
          host.emit({ type: 'usage', usage });
          break;
        case 'error':
          if (action === error) return { kind: 'failed', failure: toFailure(error) };
          break;
        default:
          action satisfies never;
      }
    }
    return host.signal.aborted
      ? failed('transient', 'The script was stopped.')
      : { kind: 'completed', output };
  },
};

/** The error that ends this attempt. Each error takes its `times` attempts, and leaves later ones to the next. */
function dueError(actions: ScriptAction[], { attempt, thread }: AttemptRequest): ErrorAction | undefined {
  let taken = 0;
  for (const action of actions) {
    if (action.kind !== 'error') continue;
    // A new conversation cannot fail to resume.
    if (action.errorKind === 'resume' && !thread) continue;
    taken += action.times ?? Number.POSITIVE_INFINITY;
    if (attempt <= taken) return action;
  }
  return undefined;
}

function toFailure({ errorKind: kind, message, retryAfterMs }: ErrorAction): Failure {
  return retryAfterMs === undefined
    ? { kind, message }
    : { kind, message, resetAt: Date.now() + retryAfterMs };
}

/** As with a model, a tool that fails is reported and the turn goes on. */
async function useTool(callId: string, action: ToolAction, request: AttemptRequest, host: RuntimeHost) {
  const { kind, ...args } = action;
  host.emit(toolCall(callId, kind, args, action.kind === 'run' ? action.command : action.path));
  const result =
    action.kind === 'run'
      ? await runCommand(action.command, request, host)
      : await edit(action, request.root);
  host.emit({ type: 'tool-result', callId, ...result });
}

async function runCommand(command: string, { cwd, env }: AttemptRequest, host: RuntimeHost) {
  const child = host.spawn({ argv: shell(command), cwd, env, mergeOutput: true });
  const output = new Excerpt(KEPT_CHARS, KEPT_CHARS);
  await Promise.all(
    [child.stdout, child.stderr].map((stream) => readText(stream, (text) => output.add(text))),
  );
  const { code } = await child.exited;
  return { ok: code === 0, exitCode: code, output: output.toString() };
}

async function edit(action: Exclude<ToolAction, { kind: 'run' }>, root: string) {
  try {
    const named = resolve(root, action.path);
    // Writing follows a link at the end of the path, and deleting removes the link itself.
    const folder = followLinks(dirname(named));
    const path = action.kind === 'write' ? followLinks(named) : folder && join(folder, basename(named));
    if (!path || below(followLinks(root), path) === undefined) {
      return { ok: false, output: `${action.path} is outside the worktree.` };
    }
    if (action.kind === 'write') {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, action.content, action.base64 ? 'base64' : 'utf8');
      if (action.executable !== undefined) await chmod(path, action.executable ? 0o755 : 0o644);
    } else {
      await rm(path, { recursive: true, force: true });
    }
    return { ok: true, output: '' };
  } catch (error) {
    return { ok: false, output: messageOf(error) };
  }
}
