import { existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { NODE22 } from '../support/agents.js';
import { outsideFolder } from '../support/looking-around.js';
import { agentBench, workbench } from './harness.js';

const setUp = (context, script) => agentBench(context, 'pi', script);

test.concurrent('keeps edits in the worktree, however their paths are written', async (context) => {
  const { play, model, env, root } = await setUp(context);
  const dir = outsideFolder(context);
  symlinkSync(dir, join(root, 'link'));
  const paths = [
    `${relative(root, dir)}/out.txt`,
    'link/out.txt',
    `~/${relative(env.HOME, dir)}/out.txt`,
    `@${dir}/out.txt`,
    `file://${dir}/out.txt`,
  ];
  model.play(paths.map((path) => ({ write: { path, content: 'Out.\n' } })));
  const attempt = await play();
  expect(attempt.of('denied')).toHaveLength(paths.length);
  expect(existsSync(join(dir, 'out.txt'))).toBe(false);
  expect(attempt.of('thread')).toMatchObject([{ model: 'scripted/m1' }]);
  expect(attempt.of('context').at(-1)).toMatchObject({ usedTokens: 110, windowTokens: 128_000 });
});

test.concurrent('says how to log in when there is no login', async (context) => {
  const { play, env } = await setUp(context);
  writeFileSync(join(env.HOME, '.pi/agent/models.json'), '{"providers":{}}');
  expect((await play()).failure).toEqual({ kind: 'auth', message: expect.stringContaining('/login') });
});

test.concurrent('is broken by MCP servers on the release that has no MCP', async (context) => {
  const { play } = await setUp(context, [{ hang: true }]);
  const mcpServers = { greeter: { command: 'true', args: [], env: {} } };
  const { failure } = await play({ agent: { mcpServers }, env: { NODE22: '' } });
  expect(failure).toEqual({ kind: 'broken', message: expect.stringContaining('Update pi') });
});

test.runIf(NODE22)('goes on after compacting an overflow, and counts the summary', async (context) => {
  const { play, model, env } = await setUp(context);
  const settings = { defaultProvider: 'scripted', defaultModel: 'm1', compaction: { keepRecentTokens: 1 } };
  writeFileSync(join(env.HOME, '.pi/agent/settings.json'), JSON.stringify(settings));
  const replies = [{ shell: 'seq 100' }, { shell: 'seq 200' }, { error: 'context' }, { text: 'Fine.' }];
  model.play(({ body }) => (body.tools?.length ? replies.shift() : { text: 'A summary.' }));
  const attempt = await play();
  expect(attempt).toMatchObject({ output: 'Fine.', text: 'Fine.' });
  expect(attempt.of('compaction')).toHaveLength(1);
  expect(attempt.usage.inputTokens).toBe(100 * (model.requests.length - 1));
});

test.for([
  ['a last reply', 'stop', 0, 'completed'],
  ['a reply whose tools never ran', 'toolUse', 0, 'failed'],
  ['a crash', 'stop', 1, 'failed'],
])('with no end event, takes %s for what it is', async ([, stopReason, code, kind], context) => {
  const { play, fakeProgram } = workbench(context, 'pi');
  const message = { role: 'assistant', content: [{ type: 'novelty' }], stopReason };
  const program = fakeProgram([{ type: 'novelty' }, { type: 'message_end', message }], `exit ${code}`);
  expect((await play({ program })).kind).toBe(kind);
});
