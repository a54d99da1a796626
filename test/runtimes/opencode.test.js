import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { splitArgs } from '../../src/runtimes/opencode/session.ts';
import { outsideFolder } from '../support/looking-around.js';
import { agentBench, workbench } from './harness.js';

const setUp = (context, script) => agentBench(context, 'opencode', script);

test.concurrent('counts subagents and compactions, keeps edits in the worktree, and ends a loop of overflows', async (context) => {
  const { play, model } = await setUp(context);
  const outside = join(outsideFolder(context), 'outside.txt');
  const replies = [
    { write: { path: outside, content: 'Out.\n' } },
    {
      call: { name: 'task', args: { description: 'Look', prompt: 'Look around.', subagent_type: 'general' } },
    },
    { text: "The subagent's words." },
    { error: 'context' },
    { text: 'Going on.', shell: 'true' },
  ];
  model.play(({ body }) => (body.tools ? (replies.shift() ?? { error: 'context' }) : { text: 'A summary.' }));
  const attempt = await play();

  expect(attempt).toMatchObject({ failure: { kind: 'context' }, text: 'Going on.' });
  expect(attempt.usage).toMatchObject({ inputTokens: 600, outputTokens: 60, costUsd: 0.0027 });
  expect(attempt.of('compaction')).toHaveLength(2);
  expect(attempt.of('thread')).toMatchObject([{ model: 'scripted/m1' }]);
  expect(attempt.of('context').at(-1)).toMatchObject({ usedTokens: 110, windowTokens: 128_000 });
  expect(attempt.of('denied')).toHaveLength(1);
  expect(existsSync(outside)).toBe(false);
});

test.concurrent('is broken by a config that the program rejects', async (context) => {
  const { play, root } = await setUp(context);
  writeFileSync(join(root, 'opencode.json'), '{"model": 7}');
  expect((await play()).failure).toEqual({
    kind: 'broken',
    message: expect.stringContaining('opencode.json'),
  });
});

test('may pass when the server dies', async (context) => {
  const { play, fakeProgram } = workbench(context, 'opencode');
  const { failure } = await play({ program: fakeProgram([], 'echo Segfault >&2; exit 139') });
  expect(failure).toEqual({ kind: 'transient', message: expect.stringContaining('Segfault') });
});

test('sends --agent and --variant with the prompt, and other flags to the server', () => {
  expect(splitArgs(['--agent', 'review', '--pure', '--variant=high'])).toEqual({
    choices: { agent: 'review', variant: 'high' },
    serverArgs: ['--pure'],
  });
});
