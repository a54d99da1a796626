/** What every adapter of an agent program must do, shown on the real program against the scripted model. */
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { CAPABILITIES } from '../../src/spec/capabilities.ts';
import { AGENTS } from '../support/agents.js';
import { agentBench } from './harness.js';

vi.setConfig({ maxConcurrency: 3 });

const HOUR = 3_600_000;
const until = (condition) => vi.waitUntil(condition, { timeout: 60_000, interval: 25 });
const tokens = (input, cached, output) => ({
  inputTokens: input,
  cachedInputTokens: cached,
  outputTokens: output,
});

const PARTICULARS = {
  claude: { model: 'claude-sonnet-4-5', login: 'claude auth login', confine: [] },
  codex: {
    model: 'gpt-5.4',
    login: 'codex login',
    // The worktree is in the temporary folder, all of which the sandbox would otherwise open.
    confine: ['-c', 'sandbox_workspace_write.exclude_slash_tmp=true'],
  },
};

describe.for(AGENTS)('%s', { concurrent: true }, (runtime) => {
  const particulars = PARTICULARS[runtime];
  const setUp = (context, script) => agentBench(context, runtime, script);

  test('edits the whole worktree from a sub-folder, and reports what it says and does', async (context) => {
    const { play, model, root, read } = await setUp(context);
    const notes = join(root, '.pawl-run/NOTES.md');
    model.play([
      { reasoning: 'A private thought.', text: 'Starting.', shell: 'pwd > ../where.txt; echo oops; exit 3' },
      { write: { path: notes, content: 'A note.\n' } },
      { text: 'Finished.' },
    ]);
    const attempt = await play({ cwd: join(root, 'sub'), agent: { args: particulars.confine } });

    expect(attempt).toMatchObject({ kind: 'completed', output: 'Finished.', text: 'Starting.Finished.' });
    expect(read('where.txt')).toBe(`${root}/sub\n`);
    expect(read('.pawl-run/NOTES.md')).toBe('A note.\n');
    const calls = attempt.of('tool-call');
    expect(calls.map(({ summary }) => summary)).toEqual(['pwd > ../where.txt; echo oops; exit 3', notes]);
    expect(attempt.of('tool-result')).toMatchObject([
      { callId: calls[0].callId, ok: false, exitCode: 3, output: expect.stringContaining('oops') },
      { callId: calls[1].callId, ok: true },
    ]);
    expect(attempt.of('text-end')).toHaveLength(2);
    expect(JSON.stringify(attempt.events)).not.toContain('private thought');
  });

  test("runs commands with the run's own PATH and variables", async (context) => {
    const { play, dir, read } = await setUp(context, [{ shell: 'greet > greeting.txt' }]);
    mkdirSync(join(dir, 'bin'));
    writeFileSync(join(dir, 'bin/greet'), '#!/bin/sh\necho "hello $PAWL_INPUT_NAME"', { mode: 0o755 });
    const PATH = `${dir}/bin:${dirname(process.execPath)}:/usr/bin:/bin`;
    await play({ env: { PATH, PAWL_INPUT_NAME: 'world' } });
    expect(read('greeting.txt')).toBe('hello world\n');
  });

  test('resumes with its history and its permissions, and counts each token once', async (context) => {
    const { play, model, root, read } = await setUp(context, [
      { shell: 'true', usage: { input: 1000, cached: 200, output: 50 } },
      { text: 'First answer.', usage: { input: 2000, cached: 900, output: 20 } },
      { shell: 'echo again > ../again.txt', usage: { input: 400, cached: 100, output: 5 } },
      { text: 'Second answer.', usage: { input: 600, output: 2 } },
    ]);
    const request = { cwd: join(root, 'sub'), agent: { args: particulars.confine } };
    const first = await play({ ...request, prompt: 'First prompt.' });
    const second = await play({ ...request, prompt: 'Second prompt.', thread: first.thread });

    expect(second).toMatchObject({ output: 'Second answer.', thread: { id: first.thread.id } });
    expect(model.requests[2].text).toMatch(/First prompt.*First answer.*Second prompt/s);
    expect(read('again.txt')).toBe('again\n');
    expect(first.usage).toMatchObject(tokens(3000, 1100, 70));
    expect(second.usage).toMatchObject(tokens(1000, 100, 7));
    if (CAPABILITIES[runtime].reportsCost) {
      expect(second.usage.costUsd).toBeGreaterThan(0);
      expect(second.usage.costUsd).toBeLessThan(first.usage.costUsd);
    } else {
      expect(second.usage.costUsd).toBeNull();
    }
  });

  test.for(['01890000-0000-7000-8000-000000000000', 'no-such-name'])(
    'fails to resume %s, and asks the model nothing',
    async (id, context) => {
      const { play, model } = await setUp(context);
      const attempt = await play({ thread: { id } });
      expect(attempt).toMatchObject({ failure: { kind: 'resume' }, thread: undefined });
      expect(model.requests).toEqual([]);
    },
  );

  test('leaves nothing behind when cancelled, and counts the killed attempt once', async (context) => {
    const { start, play, root, leftovers } = await setUp(context, [
      { shell: "trap '' TERM; touch started; sleep 300", usage: { input: 1000, output: 50 } },
      { text: 'Recovered.', usage: { input: 300, output: 7 } },
    ]);
    const running = start();
    await until(() => existsSync(join(root, 'started')) && running.usage()?.outputTokens === 50);
    const killed = await running.cancel();

    expect(killed).toMatchObject({ kind: 'failed', usage: tokens(1000, 0, 50) });
    expect(await leftovers()).toBe(0);
    expect(readdirSync(root).sort()).toEqual(['.git', '.pawl-run', 'started', 'sub']);
    const next = await play({ thread: killed.thread });
    expect(next).toMatchObject({ output: 'Recovered.', usage: tokens(300, 0, 7) });
  });

  test('counts what a failed turn used', async (context) => {
    const { play } = await setUp(context, [{ shell: 'true', usage: { input: 700 } }, { error: 'billing' }]);
    const failed = await play();
    expect(failed).toMatchObject({ kind: 'failed', usage: tokens(700, 0, 10) });
    expect((await play({ thread: failed.thread })).usage).toMatchObject(tokens(100, 0, 10));
  });

  test('keeps Chinese text and emoji whole, in both directions', async (context) => {
    const text = '修复测试👩‍👩‍👧‍👦é'.repeat(4000);
    const { play, model } = await setUp(context, [{ text }]);
    const attempt = await play({ prompt: text });
    expect(model.requests[0].latest).toContain(text);
    expect(attempt).toMatchObject({ output: text, text });
  });

  test("passes on the model's name, and a prompt that looks like a command", async (context) => {
    const { play, model } = await setUp(context);
    await play({ prompt: '/context is broken', agent: { model: particulars.model } });
    expect(model.requests).toMatchObject([
      { model: particulars.model, latest: expect.stringContaining('/context is broken') },
    ]);
  });

  test('takes no talk of limits for a limit', async (context) => {
    const text = "API Error: 429 Too Many Requests. You've hit your usage limit. Try again in 2 hours.";
    const { play } = await setUp(context, [{ shell: `echo "${text}" >&2; exit 1` }, { text }]);
    expect(await play()).toMatchObject({ kind: 'completed', output: text });
  });

  test('rides out a single failed request', async (context) => {
    const { play } = await setUp(context, [{ error: 'overloaded' }, { text: 'Fine.' }]);
    expect(await play()).toMatchObject({ kind: 'completed', output: 'Fine.' });
  });

  test.for([
    ['overloaded', 'transient', ''],
    ['rate-limit', 'usage-limit', ''],
    ['auth', 'auth', particulars.login],
    ['billing', 'billing', 'Add credit'],
    ['context', 'context', ''],
    ['model', 'broken', 'agent.model'],
  ])('reports the error %s as %s, after few requests', async ([error, kind, advice], context) => {
    const { play, model } = await setUp(context, () => ({ error }));
    const attempt = await play();
    expect(attempt.failure).toEqual({ kind, message: expect.stringContaining(advice) });
    expect(attempt.text).toBe('');
    expect(model.requests.length).toBeLessThan(15);
  });

  test('hands a long Retry-After back as the reset time', async (context) => {
    const { play, model } = await setUp(context, () => ({
      error: 'rate-limit',
      headers: { 'retry-after': '3600' },
    }));
    const before = Date.now();
    const { failure } = await play();
    expect(failure.kind).toBe('usage-limit');
    expect(failure.resetAt).toBeGreaterThan(before + 0.99 * HOUR);
    // A program may add jitter.
    expect(failure.resetAt).toBeLessThan(Date.now() + 1.25 * HOUR);
    expect(model.requests).toHaveLength(1);
  });

  test("does not sit through a server error's long Retry-After", async (context) => {
    const { play } = await setUp(context, () => ({ status: 503, headers: { 'retry-after': '3600' } }));
    expect((await play()).failure).toEqual({ kind: 'transient', message: expect.stringContaining('503') });
  });

  test('gives up on a server that is down', async (context) => {
    const { play, model } = await setUp(context);
    await model.close();
    expect((await play()).failure.kind).toBe('transient');
  });

  test('is broken by a flag that the program rejects', async (context) => {
    const { play } = await setUp(context);
    const { failure } = await play({ agent: { args: ['--no-such-flag'] } });
    expect(failure).toEqual({ kind: 'broken', message: expect.stringContaining('--no-such-flag') });
  });
});
