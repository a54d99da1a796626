import { expect, test } from 'vitest';
import { agentBench } from './harness.js';

const setUp = (context, script) => agentBench(context, 'claude', script);

test("gives the reset time of a subscription's limit", async (context) => {
  const resetsAt = Math.floor(Date.now() / 1000) + 7200;
  const headers = {
    'anthropic-ratelimit-unified-status': 'rejected',
    'anthropic-ratelimit-unified-reset': String(resetsAt),
    'anthropic-ratelimit-unified-representative-claim': 'five_hour',
  };
  const { play } = await setUp(context, () => ({ error: 'rate-limit', headers }));
  const { failure } = await play({ env: { ANTHROPIC_API_KEY: '', CLAUDE_CODE_OAUTH_TOKEN: 'dummy' } });
  expect(failure).toMatchObject({ kind: 'usage-limit', resetAt: resetsAt * 1000 });
});

test('says how to log in when there is no login', async (context) => {
  const { play } = await setUp(context);
  const { failure } = await play({ env: { ANTHROPIC_API_KEY: '' } });
  expect(failure).toEqual({ kind: 'auth', message: expect.stringContaining('claude auth login') });
});

test("keeps to the user's own number of retries", async (context) => {
  const { play, model } = await setUp(context, () => ({ error: 'auth' }));
  await play({ env: { CLAUDE_CODE_MAX_RETRIES: '0' } });
  expect(model.requests).toHaveLength(1);
});

test('reports the cost of a killed attempt, once, and none that was spent elsewhere', async (context) => {
  const { start, play, model } = await setUp(context, [{ text: 'One.' }, { shell: 'true' }, { hang: true }]);
  const first = await play();
  const running = start({ thread: first.thread });
  await expect.poll(() => model.requests).toHaveLength(3);
  const killed = await running.cancel();
  expect(killed.usage).toEqual(first.usage);

  expect((await play({ thread: killed.thread })).usage).toEqual(first.usage);
  // A rerun goes back to an earlier memo.
  expect((await play({ thread: first.thread })).usage).toEqual(first.usage);
});
