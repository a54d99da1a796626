import { existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { workbench } from './harness.js';

const script = (...turns) => ({ script: { turns } });
const say = (text) => ({ kind: 'say', text });

test('plays edits and commands as tool calls, and goes on after one fails', async (context) => {
  const { play, root, read } = workbench(context, 'scripted');
  const agent = script([
    { kind: 'write', path: 'new/a.txt', content: '修复' },
    { kind: 'run', command: 'cp ../new/a.txt b.txt; echo no >&2; exit 2' },
    { kind: 'delete', path: 'new' },
    say('Done.'),
  ]);
  const attempt = await play({ agent, cwd: join(root, 'sub') });

  expect(attempt).toMatchObject({ kind: 'completed', output: 'Done.', usage: undefined });
  expect(read('sub/b.txt')).toBe('修复');
  expect(existsSync(join(root, 'new'))).toBe(false);
  expect(attempt.of('tool-call').map(({ tool }) => tool)).toEqual(['write', 'run', 'delete']);
  expect(attempt.of('tool-result')).toMatchObject([
    { ok: true },
    { exitCode: 2, output: 'no\n' },
    { ok: true },
  ]);
});

test('plays the entry of each turn in one conversation, and the last entry after that', async (context) => {
  const { play } = workbench(context, 'scripted');
  const agent = script([say('One.')], [say('Two.')]);
  const { output, thread } = await play({ agent });
  expect(output).toBe('One.');
  for (const turn of [2, 3])
    expect(await play({ agent, turn, thread })).toMatchObject({ output: 'Two.', thread });
  expect((await play({ agent, thread: { id: 'other' } })).failure.kind).toBe('resume');
});

test('adds up usage, and leaves unknown what the script does not give', async (context) => {
  const agent = script([
    { kind: 'usage', inputTokens: 10 },
    { kind: 'usage', inputTokens: 5, costUsd: 0.4 },
  ]);
  const { usage } = await workbench(context, 'scripted').play({ agent });
  expect(usage).toEqual({ inputTokens: 15, cachedInputTokens: null, outputTokens: null, costUsd: 0.4 });
});

test('fails as many attempts as each error asks for', async (context) => {
  const { play } = workbench(context, 'scripted');
  const agent = script([
    { kind: 'error', errorKind: 'transient', message: 'Crash.', times: 2 },
    { kind: 'error', errorKind: 'usage-limit', message: 'Limit.', times: 1, retryAfterMs: 60_000 },
  ]);
  const before = Date.now();
  const attempts = await Promise.all([1, 2, 3, 4].map((attempt) => play({ agent, attempt })));
  expect(attempts.map(({ failure }) => failure?.message)).toEqual(['Crash.', 'Crash.', 'Limit.', undefined]);
  expect(attempts[2].failure.resetAt).toBeGreaterThanOrEqual(before + 60_000);
});

test('fails to resume only when there is something to resume', async (context) => {
  const { play } = workbench(context, 'scripted');
  const agent = script([say('Fresh.'), { kind: 'error', errorKind: 'resume', message: 'Gone.' }]);
  const { kind, thread } = await play({ agent });
  expect(kind).toBe('completed');
  expect(await play({ agent, thread })).toMatchObject({ failure: { kind: 'resume' }, events: [] });
});

test.for([
  { kind: 'delay', ms: 300_000 },
  { kind: 'run', command: 'sleep 300' },
])('stops in a $kind when cancelled', async (action, context) => {
  const running = workbench(context, 'scripted').start({
    agent: script([say('Before.'), action, say('After.')]),
  });
  await expect.poll(() => running.of('text')).toHaveLength(1);
  expect(await running.cancel()).toMatchObject({ kind: 'failed', text: 'Before.' });
});

test('changes nothing outside the worktree, even through links', async (context) => {
  const { play, dir, root } = workbench(context, 'scripted');
  const outside = join(dir, 'outside');
  mkdirSync(outside);
  writeFileSync(join(outside, 'kept'), '');
  symlinkSync(outside, join(root, 'link'));
  symlinkSync(join(outside, 'new'), join(root, 'dangling'));
  const agent = script([
    ...['../outside/a', 'link/deep/a', 'dangling'].map((path) => ({ kind: 'write', path, content: '' })),
    ...['link/kept', '.', 'link'].map((path) => ({ kind: 'delete', path })),
  ]);
  const attempt = await play({ agent });
  expect(attempt.of('tool-result').map(({ ok }) => ok)).toEqual([false, false, false, false, false, true]);
  expect(readdirSync(outside)).toEqual(['kept']);
});
