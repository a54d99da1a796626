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
    otherModel: 'claude-sonnet-4-5',
    login: 'claude auth login',
    unknownIds: ['01890000-0000-7000-8000-000000000000', 'no-such-name'],
  },
  codex: {
    otherModel: 'gpt-5.4',
    login: 'codex login',
    unknownIds: ['01890000-0000-7000-8000-000000000000', 'no-such-name'],
    // The worktree is in the temporary folder, all of which the sandbox would otherwise open.
    args: ['-c', 'sandbox_workspace_write.exclude_slash_tmp=true'],
  },
  pi: {
    otherModel: 'scripted/m2',
    login: '/login',
    denials: 2,
    unknownIds: ['no-such-name', 'no/such/file.jsonl'],
  },
  opencode: {
    otherModel: 'scripted/m2',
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

function turns(runtime, particulars, can) {
  test('is cancelled, resumes and edits, resumes read-only, and forks, with each token counted once', async (context) => {
    const bench = await agentBench(context, runtime);
    const { dir, root, env } = bench;
    mkdirSync(join(dir, 'bin'));
    writeFileSync(join(dir, 'bin/greet'), '#!/bin/sh\necho "hello $PAWL_INPUT_NAME"', { mode: 0o755 });
    const request = {
      cwd: join(root, 'sub'),
      agent: { args: particulars.args ?? [] },
      env: { PATH: `${dir}/bin:${env.PATH}`, PAWL_INPUT_NAME: 'world' },
    };
    const stage = { ...bench, ...particulars, can, request };
    let last;
    for (const step of [leavesNothingWhenCancelled, editsAndReports, onlyLooks, forksIntoAnotherFolder])
      last = await step(stage, last);
  }, 300_000);

  test.for(particulars.unknownIds)('fails to resume %s, and asks the model nothing', async (id, context) => {
    const { play, model } = await agentBench(context, runtime);
    expect(await play({ thread: { id } })).toMatchObject({ failure: { kind: 'resume' }, thread: undefined });
    expect(model.requests).toEqual([]);
  });
}

async function leavesNothingWhenCancelled({ start, model, root, leftovers, request, can, lateUsage }) {
  model.play([
    { shell: 'true', usage: { input: 600, output: 20 } },
    { shell: "trap '' TERM; touch ../started; sleep 300", usage: { input: 400, output: 30 } },
  ]);
  const spent = lateUsage ? tokens(600, 0, 20) : tokens(1000, 0, 50);
  const running = start({ ...request, prompt: '/context is broken' });
  await until(() => existsSync(join(root, 'started')));
  if (can.midTurnUsage) await until(() => running.usage()?.outputTokens === spent.outputTokens);
  const killed = await running.cancel();

  expect(model.requests[0].latest).toContain('/context is broken');
  expect(killed).toMatchObject({ kind: 'failed', ...(can.midTurnUsage && { usage: spent }) });
  expect(await leftovers()).toBe(0);
  expect(readdirSync(root).sort()).toEqual(['.git', '.pawl-run', 'started', 'sub']);
  return killed;
}

/** From a sub-folder, it reaches the whole worktree. */
async function editsAndReports({ play, model, root, read, request, can }, { thread }) {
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
  const attempt = await play({ ...request, thread });

  expect(attempt).toMatchObject({
    kind: 'completed',
    output: talkOfLimits,
    text: `Starting.${talkOfLimits}`,
    // The protocol gives only a turn's last request.
    usage: can.reportsTokens ? tokens(3100, 1100, 80) : tokens(2000, 900, 20),
  });
  expect(read('where.txt')).toBe(`${root}/sub\nhello world\n`);
  expect(read('.pawl-run/NOTES.md')).toBe('A note.\n');
  const calls = attempt.of('tool-call');
  expect(calls.map(({ summary }) => summary)).toEqual([command, notes]);
  expect(attempt.of('tool-result')).toMatchObject([
    { callId: calls[0].callId, ok: false, exitCode: 3, output: expect.stringContaining(talkOfLimits) },
    { callId: calls[1].callId, ok: true },
  ]);
  expect(attempt.of('text-end')).toHaveLength(2);
  expect(JSON.stringify(attempt.events)).not.toContain('private thought');
  const kinds = new Set(attempt.events.map(({ type }) => type).filter((type) => !BOOKKEEPING.includes(type)));
  expect([...kinds].sort()).toEqual(KINDS);
  expect(attempt.of('context').at(-1).usedTokens).toBeOneOf([2000, 2020]);
  return attempt;
}

/** With another model, wide characters, and a request that fails once. A runtime with no such mode does write. */
async function onlyLooks({ play, model, root, request, can, otherModel, denials, opaque }, before) {
  const readOnly = can.permissions.includes('read-only');
  const wide = '修复测试👩‍👩‍👧‍👦é'.repeat(4000);
  const asked = model.requests.length;
  model.play([
    { error: 'overloaded', headers: AT_ONCE },
    { write: { path: join(root, 'edited.txt'), content: 'Edited.\n' } },
    { shell: 'echo written > ../written.txt', usage: { input: 400, cached: 100, output: 5 } },
    { text: wide, usage: { input: 500, output: 2 } },
  ]);
  const attempt = await play({
    ...request,
    agent: { ...request.agent, model: otherModel, ...(readOnly && { permissions: 'read-only' }) },
    prompt: `Third prompt. ${wide}`,
    thread: before.thread,
  });

  expect(attempt).toMatchObject({ output: wide, text: wide, thread: { id: before.thread.id } });
  const written = ['edited.txt', 'written.txt'].map((name) => existsSync(join(root, name)));
  expect(written).toEqual([!readOnly, !readOnly]);
  if (denials) expect(attempt.of('denied')).toHaveLength(denials);
  // The conversation's earlier calls are not told again.
  expect(JSON.stringify(attempt.of('tool-call'))).not.toMatch(/where\.txt|NOTES/);
  expect(model.requests[asked].text).toMatch(/context is broken.*Starting.*Third prompt/s);
  expect(model.requests[asked].latest).toContain(wide);
  if (otherModel) expect(model.requests[asked].model).toBe(otherModel.split('/').at(-1));
  if (can.reportsTokens) expect(attempt.usage).toMatchObject(tokens(1000, 100, 17));
  if (can.reportsTokens || opaque) {
    expect(attempt.usage.costUsd).toBeGreaterThan(0);
    expect(attempt.usage.costUsd).toBeLessThan(before.usage.costUsd);
  } else {
    expect(attempt.usage.costUsd).toBeNull();
  }
  return attempt;
}

async function forksIntoAnotherFolder({ play, model, dir, root, opaque }, { thread: { id } }) {
  const elsewhere = join(dir, 'elsewhere');
  mkdirSync(elsewhere);
  model.play([{ shell: 'touch here' }]);
  const copy = await play({ root: elsewhere, cwd: elsewhere, thread: { id, fork: true } });
  expect(['here', 'sub/here'].filter((path) => existsSync(join(root, path)))).toEqual([]);
  // OpenCode's ACP server would work in the old folder.
  if (opaque) return expect(copy).toMatchObject({ failure: { kind: 'resume' }, thread: undefined });
  expect(copy).toMatchObject({ kind: 'completed', text: 'Done.', usage: tokens(200, 0, 20) });
  expect(copy.thread.id).not.toBe(id);
  expect(model.requests.at(-1).text).toMatch(/context is broken.*Starting/s);
  expect(existsSync(join(elsewhere, 'here'))).toBe(true);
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

  test('takes a 400 or 422 for the fault of the conversation, unless it has only just begun', async (context) => {
    // OpenCode's ACP server passes on no status, but names it if the answer is not JSON.
    const refusal = (status) => ({ status, body: opaque ? 'No.' : { error: { message: 'No.' } } });
    const { play, model } = await setUp(context, () => refusal(400));
    const message = expect.stringMatching(/No\..*\nCheck agent\./s);
    expect((await play()).failure).toEqual({ kind: 'broken', message });
    expect(model.requests.length).toBeLessThan(15);

    model.play(({ afterTool }) => (afterTool ? refusal(422) : { shell: 'true' }));
    const { failure, thread } = await play();
    expect(failure).toEqual({ kind: 'rejected', message });
    model.play(() => refusal(400));
    expect((await play({ thread })).failure).toEqual({ kind: 'rejected', message });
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
