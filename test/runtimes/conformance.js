/**
 * What every adapter of an agent program must do, shown on the real program against the scripted
 * model. Some programs take seconds to start, so one conversation makes many points.
 */
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { CAPABILITIES } from '../../src/spec/capabilities.ts';
import { agentBench } from './harness.js';

const HOUR = 3_600_000;
const until = (condition) => vi.waitUntil(condition, { timeout: 100_000, interval: 25 });
const tokens = (input, cached, output) => ({
  inputTokens: input,
  cachedInputTokens: cached,
  outputTokens: output,
});

/** What a turn that talks and uses a tool gives, on every runtime. */
const KINDS = ['context', 'text', 'text-end', 'thread', 'tool-call', 'tool-result', 'usage'];
const BOOKKEEPING = ['alive', 'memo'];
/** Spares a test the program's own backoff. */
const AT_ONCE = { 'retry-after-ms': '1' };

/**
 * `denials`: how many refused changes a read-only turn reveals, of two.
 * `lateUsage`: a request is reported only after its tools have run.
 * `opaque`: all that is known of the program is what the protocol tells, so its retries cannot be cut short.
 */
const PARTICULARS = {
  claude: {
    model: 'claude-sonnet-4-5',
    login: 'claude auth login',
    unknownIds: ['01890000-0000-7000-8000-000000000000', 'no-such-name'],
  },
  codex: {
    model: 'gpt-5.4',
    login: 'codex login',
    unknownIds: ['01890000-0000-7000-8000-000000000000', 'no-such-name'],
    // The worktree is in the temporary folder, all of which the sandbox would otherwise open.
    args: ['-c', 'sandbox_workspace_write.exclude_slash_tmp=true'],
  },
  pi: {
    model: 'scripted/m2',
    login: '/login',
    denials: 2,
    unknownIds: ['no-such-name', 'no/such/file.jsonl'],
  },
  opencode: {
    model: 'scripted/m2',
    login: 'opencode auth login',
    unknownIds: ['ses_unknown'],
    denials: 2,
    lateUsage: true,
  },
  acp: {
    login: "agent's own program",
    unknownIds: ['ses_unknown'],
    opaque: true,
    env: { OPENCODE_DISABLE_AUTOCOMPACT: '1' },
  },
};

export function conformance(runtime) {
  vi.setConfig({ maxConcurrency: 2 });
  describe(runtime, { concurrent: true }, () => {
    turns(runtime, PARTICULARS[runtime], CAPABILITIES[runtime]);
    failures(runtime, PARTICULARS[runtime], CAPABILITIES[runtime]);
  });
}

function turns(runtime, { model: modelName, args = [], unknownIds, denials, lateUsage, opaque }, can) {
  const setUp = (context, script) => agentBench(context, runtime, script);

  test('edits the whole worktree from a sub-folder, reports it, and resumes with each token counted once', async (context) => {
    const { play, model, dir, root, read, env } = await setUp(context);
    mkdirSync(join(dir, 'bin'));
    writeFileSync(join(dir, 'bin/greet'), '#!/bin/sh\necho "hello $PAWL_INPUT_NAME"', { mode: 0o755 });
    const request = {
      cwd: join(root, 'sub'),
      agent: { args },
      env: { PATH: `${dir}/bin:${env.PATH}`, PAWL_INPUT_NAME: 'world' },
    };
    const notes = join(root, '.pawl-run/NOTES.md');
    const talkOfLimits = "API Error: 429 Too Many Requests. You've hit your usage limit.";
    const command = `pwd > ../where.txt; greet >> ../where.txt; echo "${talkOfLimits}" >&2; exit 3`;
    model.play([
      {
        reasoning: 'A private thought.',
        text: 'Starting.',
        shell: command,
        usage: { input: 1000, cached: 200, output: 50 },
      },
      { write: { path: notes, content: 'A note.\n' } },
      { text: talkOfLimits, usage: { input: 2000, cached: 900, output: 20 } },
    ]);
    const first = await play({ ...request, prompt: '/context is broken' });

    expect(first).toMatchObject({
      kind: 'completed',
      output: talkOfLimits,
      text: `Starting.${talkOfLimits}`,
    });
    expect(model.requests[0].latest).toContain('/context is broken');
    expect(read('where.txt')).toBe(`${root}/sub\nhello world\n`);
    expect(read('.pawl-run/NOTES.md')).toBe('A note.\n');
    const calls = first.of('tool-call');
    expect(calls.map(({ summary }) => summary)).toEqual([command, notes]);
    expect(first.of('tool-result')).toMatchObject([
      { callId: calls[0].callId, ok: false, exitCode: 3, output: expect.stringContaining(talkOfLimits) },
      { callId: calls[1].callId, ok: true },
    ]);
    expect(first.of('text-end')).toHaveLength(2);
    expect(JSON.stringify(first.events)).not.toContain('private thought');
    const kinds = new Set(first.events.map(({ type }) => type).filter((type) => !BOOKKEEPING.includes(type)));
    expect([...kinds].sort()).toEqual(KINDS);
    expect(first.of('context').at(-1).usedTokens).toBeOneOf([2000, 2020]);

    const wide = '修复测试👩‍👩‍👧‍👦é'.repeat(4000);
    model.play([
      { error: 'overloaded', headers: AT_ONCE },
      { shell: 'echo again > ../again.txt', usage: { input: 400, cached: 100, output: 5 } },
      { text: wide, usage: { input: 600, output: 2 } },
    ]);
    const second = await play({
      ...request,
      agent: { args, model: modelName },
      prompt: `Second prompt. ${wide}`,
      thread: first.thread,
    });

    expect(second).toMatchObject({ output: wide, text: wide, thread: { id: first.thread.id } });
    expect(second.of('tool-call')).toHaveLength(1);
    expect(model.requests[3].text).toMatch(/context is broken.*Starting.*Second prompt/s);
    expect(model.requests[3].latest).toContain(wide);
    if (modelName) expect(model.requests[3].model).toBe(modelName.split('/').at(-1));
    expect(read('again.txt')).toBe('again\n');
    if (can.reportsTokens) {
      expect(first.usage).toMatchObject(tokens(3100, 1100, 80));
      expect(second.usage).toMatchObject(tokens(1000, 100, 7));
    }
    if (can.reportsCost || opaque) {
      expect(second.usage.costUsd).toBeGreaterThan(0);
      expect(second.usage.costUsd).toBeLessThan(first.usage.costUsd);
    } else {
      expect(second.usage.costUsd).toBeNull();
    }
  });

  test.for(unknownIds)('fails to resume %s, and asks the model nothing', async (id, context) => {
    const { play, model } = await setUp(context);
    expect(await play({ thread: { id } })).toMatchObject({ failure: { kind: 'resume' }, thread: undefined });
    expect(model.requests).toEqual([]);
  });

  test('leaves nothing behind when cancelled, and can then be resumed, and forked into another folder', async (context) => {
    const { start, play, model, root, dir, leftovers } = await setUp(context, [
      { shell: 'true', usage: { input: 600, output: 20 } },
      { shell: "trap '' TERM; touch started; sleep 300", usage: { input: 400, output: 30 } },
    ]);
    const spent = lateUsage ? tokens(600, 0, 20) : tokens(1000, 0, 50);
    const running = start({ prompt: 'First prompt.' });
    await until(() => existsSync(join(root, 'started')));
    if (can.midTurnUsage) await until(() => running.usage()?.outputTokens === spent.outputTokens);
    const killed = await running.cancel();

    expect(killed).toMatchObject({ kind: 'failed', ...(can.midTurnUsage && { usage: spent }) });
    expect(await leftovers()).toBe(0);
    expect(readdirSync(root).sort()).toEqual(['.git', '.pawl-run', 'started', 'sub']);
    model.play([{ text: 'Recovered.', usage: { input: 300, output: 7 } }]);
    const next = await play({ thread: killed.thread });
    expect(next).toMatchObject({ output: 'Recovered.', usage: tokens(300, 0, 7) });

    const elsewhere = join(dir, 'elsewhere');
    mkdirSync(elsewhere);
    model.play([{ shell: 'touch here' }]);
    const copy = await play({ root: elsewhere, cwd: elsewhere, thread: { id: next.thread.id, fork: true } });
    expect(existsSync(join(root, 'here'))).toBe(false);
    // OpenCode's ACP server would work in the old folder.
    if (opaque) return expect(copy).toMatchObject({ failure: { kind: 'resume' }, thread: undefined });
    expect(copy).toMatchObject({ kind: 'completed', text: 'Done.', usage: tokens(200, 0, 20) });
    expect(copy.thread.id).not.toBe(next.thread.id);
    expect(model.requests.at(-1).text).toMatch(/First prompt.*Recovered/s);
    expect(existsSync(join(elsewhere, 'here'))).toBe(true);
  });

  test.runIf(can.permissions.includes('read-only'))('changes nothing when read-only', async (context) => {
    const { play, model, root } = await setUp(context);
    model.play([
      { write: { path: join(root, 'edited.txt'), content: 'Edited.\n' } },
      { shell: 'echo written > written.txt' },
      { text: 'Only looked.' },
    ]);
    const attempt = await play({ agent: { permissions: 'read-only' } });
    expect(attempt).toMatchObject({ kind: 'completed', output: 'Only looked.' });
    if (denials) expect(attempt.of('denied')).toHaveLength(denials);
    expect(readdirSync(root).sort()).toEqual(['.git', '.pawl-run', 'sub']);
  });
}

function failures(runtime, { login, opaque, env }, can) {
  const setUp = (context, script) => agentBench(context, runtime, script);

  test.for([
    ['overloaded', 'transient', ''],
    ['rate-limit', 'usage-limit', ''],
    ['auth', 'auth', login],
    ['context', 'context', ''],
    ['model', 'broken', 'Check agent.'],
  ])('reports the error %s as %s, after few requests', async ([error, kind, advice], context) => {
    const { play, model } = await setUp(context, () => ({ error, headers: AT_ONCE }));
    const attempt = await play({ env });
    expect(attempt.failure).toMatchObject({ kind, message: expect.stringContaining(advice) });
    expect(attempt.text).toBe('');
    expect(model.requests.length).toBeLessThan(15);
  });

  test('reports an empty account as billing, and counts what the failed turn used', async (context) => {
    const { play } = await setUp(context, ({ afterTool }) =>
      afterTool ? { error: 'billing', headers: AT_ONCE } : { shell: 'true', usage: { input: 700 } },
    );
    const attempt = await play();
    expect(attempt.failure).toEqual({ kind: 'billing', message: expect.stringContaining('Add credit') });
    if (can.reportsTokens) expect(attempt.usage).toMatchObject(tokens(700, 0, 10));
  });

  if (opaque) return;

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
    const message = expect.stringMatching(/503|Service Unavailable/);
    expect((await play()).failure).toEqual({ kind: 'transient', message });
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
}
