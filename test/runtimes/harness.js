/** Plays attempts as the engine does: under the real supervisor, in a linked git worktree. */
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { RUNTIMES } from '../../src/runtimes/index.ts';
import { endMarked, ownerPrefix } from '../../src/system/owners.ts';
import { supervise } from '../../src/system/supervisor.ts';
import { agentEnvironment, agentProgram } from '../support/agents.js';
import { startModel } from '../support/model-server.js';

const AGENT = {
  args: [],
  session: 'resume',
  permissions: 'workspace',
  mcpServers: {},
  timeoutMs: 60_000,
  idleTimeoutMs: 60_000,
};

export const ALLOWED = { allowed: true, reason: '' };
export const DENIED = { allowed: false, reason: 'The host says no.' };

/** `context` is the test's. `defaults` may return what every attempt's request should have. */
export function workbench(context, runtime, defaults = () => ({})) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'pawl-runtime-')));
  const root = join(dir, 'work tree');
  const owner = randomUUID();
  /** Ends what the attempts left running, and returns how many processes that was. */
  const leftovers = () => endMarked(ownerPrefix(owner));
  context.onTestFinished(async () => {
    await leftovers();
    rmSync(dir, { recursive: true, force: true });
  });

  const plainEnv = { PATH: '/usr/bin:/bin', HOME: dir };
  const git = (...args) => execFileSync('git', args, { cwd: dir, env: plainEnv, stdio: 'pipe' });
  git('init', 'repo');
  git(
    '-C',
    'repo',
    '-c',
    'user.name=T',
    '-c',
    'user.email=t@example.com',
    'commit',
    '--allow-empty',
    '-m',
    'Base',
  );
  git('-C', 'repo', 'worktree', 'add', '--detach', root);
  for (const folder of ['.pawl-run', 'sub']) mkdirSync(join(root, folder));
  const base = { env: plainEnv, program: '', ...defaults(dir) };

  /** `permit` stands in for the host's decision. What it was asked is in `asked`. */
  function start({ agent, env, onEvent, permit = () => DENIED, ...overrides } = {}) {
    const abort = new AbortController();
    const events = [];
    const asked = [];
    const request = {
      prompt: 'Do the work.',
      root,
      cwd: root,
      scratchDir: mkdtempSync(join(dir, 'scratch-')),
      turn: 1,
      attempt: 1,
      ...base,
      ...overrides,
      agent: { ...AGENT, runtime, ...base.agent, ...agent },
      env: { ...base.env, ...env },
    };
    const host = {
      emit: onEvent ?? ((event) => events.push(event)),
      spawn: (launch) => supervise(owner, launch, abort.signal),
      async permit(action) {
        asked.push(action);
        return permit(action);
      },
      signal: abort.signal,
    };
    const of = (type) => events.filter((event) => event.type === type);
    const usage = () => of('usage').at(-1)?.usage;
    const finished = RUNTIMES[runtime].run(request, host).then((result) => ({
      ...result,
      events,
      asked,
      of,
      usage: usage(),
      text: of('text').reduce((text, event) => text + event.text, ''),
      thread: of('thread')[0] && {
        id: of('thread')[0].id,
        memo: of('memo').at(-1)?.memo ?? request.thread?.memo,
      },
    }));
    const cancel = () => {
      abort.abort();
      return finished;
    };
    return { of, asked, usage, finished, cancel };
  }

  return {
    dir,
    env: base.env,
    root,
    start,
    leftovers,
    play: (request) => start(request).finished,
    read: (path) => readFileSync(join(root, path), 'utf8'),
    /** A stand-in for an agent's program: it prints `lines` (objects as JSON), then runs the shell text `then`. */
    fakeProgram(lines, then = '') {
      const path = join(dir, `program-${randomUUID()}`);
      const output = lines.map((line) => `${typeof line === 'string' ? line : JSON.stringify(line)}\n`);
      writeFileSync(`${path}.out`, output.join(''));
      writeFileSync(path, `#!/bin/sh\ncat "$0.out"\n${then}\n`, { mode: 0o755 });
      return path;
    },
  };
}

/** A workbench with the runtime's real program, and the scripted model that it talks to. */
export async function agentBench(context, runtime, script) {
  const model = await startModel(script);
  context.onTestFinished(model.close);
  const bench = workbench(context, runtime, (dir) => ({
    program: agentProgram(runtime),
    env: agentEnvironment(runtime, model, dir),
    ...(runtime === 'acp' && { agent: { run: 'opencode acp' } }),
  }));
  return { ...bench, model };
}
