/**
 * OpenCode, through the server that `opencode run` and `opencode acp` are both clients of. Each of
 * those hides something that an unattended run needs: `run` cannot ask for permission, `acp` counts
 * only a turn's last request, and neither tells of a retry or of an hour's wait.
 */
import * as z from 'zod';
import type { Failure } from '../../protocol/outcomes.ts';
import { unfinished } from '../json-lines.ts';
import type { AttemptRequest, AttemptResult, Runtime, RuntimeHost } from '../runtime.ts';
import { failure, Stop, TITLE } from './errors.ts';
import { type Asker, judge } from './permissions.ts';
import { OpencodeReader } from './reader.ts';
import { Gone, Server } from './server.ts';
import {
  addMcpServers,
  type Choices,
  loadWindows,
  openSession,
  promptSettings,
  splitArgs,
} from './session.ts';
import { type Question, serverEvent } from './wire.ts';

const folders = z.object({ directory: z.string(), worktree: z.string() });

export const opencode: Runtime = {
  install: 'Install OpenCode with `npm install -g opencode-ai`, then run `opencode auth login`.',

  async run(request, host) {
    const { choices, serverArgs } = splitArgs(request.agent.args);
    const server = new Server(request, serverArgs, host);
    try {
      return await takeTurn(server, choices, request, host);
    } catch (error) {
      if (error instanceof Stop) return { kind: 'failed', failure: error.failure };
      if (error instanceof Gone) return { kind: 'failed', failure: await whyGone(server, serverArgs) };
      throw error;
    } finally {
      await server.stop();
    }
  },
};

async function takeTurn(
  server: Server,
  choices: Choices,
  request: AttemptRequest,
  host: RuntimeHost,
): Promise<AttemptResult> {
  const { directory, worktree } = await server.call('GET', '/path', folders);
  const session = await openSession(server, directory, request, host);
  await addMcpServers(server, request.agent);
  const settings = await promptSettings(server, session, request.agent, choices);
  const reader = new OpencodeReader(session.id, await loadWindows(server), request, host);
  const asker: Asker = { worktree, findCall: (callId) => reader.calls.find(callId) };

  async function answer(question: Question): Promise<void> {
    const { allowed, reason } = await judge(question, asker, request, host);
    const reply = allowed ? { reply: 'once' } : { reply: 'reject', message: reason };
    // The question is gone if one beside it was denied, or the attempt is over.
    await server.tell('POST', `/permission/${question.id}/reply`, reply).catch(() => {});
  }

  // Listening starts only now, because copying a conversation replays its history as events.
  return new Promise((resolve, reject) => {
    let result: AttemptResult | undefined;
    function onEvent(raw: unknown): void {
      const event = serverEvent.safeParse(raw).data;
      // A heartbeat comes from a hung turn too.
      if (result || event?.type === 'server.heartbeat') return;
      host.emit({ type: 'alive' });
      if (event?.type === 'server.connected') {
        const prompt = { ...settings, parts: [{ type: 'text', text: request.prompt }] };
        server.tell('POST', `/session/${session.id}/prompt_async`, prompt).catch(reject);
      } else if (event?.type === 'permission.asked') {
        answer(event.properties).catch(reject);
      } else if (event) {
        result = reader.onEvent(event);
        if (result) resolve(result);
      }
    }
    server.listen(onEvent).catch(reject);
  });
}

async function whyGone(server: Server, args: string[]): Promise<Failure> {
  const end = await server.stop();
  if (end.code !== 1 || (await server.started())) return unfinished(TITLE, end);
  // It answers a flag that it does not know with its help, and does not name the flag.
  if (/^Options:|^ +--hostname /m.test(end.stderr)) {
    return failure('broken', `\`opencode serve\` does not take ${args.join(' ')}.`);
  }
  return /\bconfig/i.test(end.stderr) ? failure('broken', end.stderr) : unfinished(TITLE, end);
}
