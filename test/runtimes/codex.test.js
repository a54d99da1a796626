import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { excessRetry, failureOf } from '../../src/runtimes/codex/errors.ts';
import { agentBench, workbench } from './harness.js';

const setUp = (context, script) => agentBench(context, 'codex', script);

test.for([2, 75])(
  "reads a limit that lifts in %i hours, in the program's own zone",
  async (hours, context) => {
    const resetsAt = Math.floor(Date.now() / 1000) + hours * 3600;
    const body = { error: { type: 'usage_limit_reached', plan_type: 'plus', resets_at: resetsAt } };
    const { play } = await setUp(context, () => ({ status: 429, body }));
    const { failure } = await play({ env: { TZ: 'Asia/Kolkata' } });
    expect(failure).toMatchObject({ kind: 'usage-limit', resetAt: (Math.floor(resetsAt / 60) + 1) * 60_000 });
  },
);

test('works with the default provider, whose retries cannot be configured', async (context) => {
  const { play, model } = await setUp(context, [{ error: 'rate-limit', headers: { 'retry-after': '600' } }]);
  const args = ['-c', 'model_provider="openai"', '-c', `openai_base_url="${model.url}/v1"`];
  const request = { agent: { args }, env: { CODEX_API_KEY: 'dummy' } };
  const limited = await play(request);
  expect(limited.failure).toMatchObject({ kind: 'usage-limit', resetAt: expect.any(Number) });
  expect(await play({ ...request, thread: limited.thread })).toMatchObject({ kind: 'completed' });
});

test("lets the user's choice of sandbox replace its own", async (context) => {
  const { play, root } = await setUp(context, [{ shell: 'touch a.txt' }]);
  expect(await play({ agent: { args: ['--sandbox', 'read-only'] } })).toMatchObject({ kind: 'completed' });
  expect(existsSync(join(root, 'a.txt'))).toBe(false);
});

test('is broken by a setting that the program rejects', async (context) => {
  const { play } = await setUp(context);
  const { failure } = await play({ agent: { args: ['-c', 'no_such_key=1'] } });
  expect(failure).toEqual({ kind: 'broken', message: expect.stringContaining('no_such_key') });
});

test.for([
  "error: unexpected argument '-c' found",
  'Error: unknown configuration field `allow_login_shell` for -c/--config. Use a dedicated flag.',
])('is broken, and says what to do, by a release that answers: %s', async (refusal, context) => {
  const { play, fakeProgram } = workbench(context, 'codex');
  const program = fakeProgram([refusal], 'cat "$0.out" >&2; exit 2');
  const message = expect.stringMatching(/only with -c\. Update Pawl.*\n[Ee]rror: /);
  expect((await play({ program })).failure).toEqual({ kind: 'broken', message });
});

test('knows a 400 by a line of the log that comes late, or by the status in a message', async (context) => {
  const { play, fakeProgram } = workbench(context, 'codex');
  const log = 'DEBUG codex_http_client::client: Request completed url=/v1/responses status=400 Bad Request';
  const program = fakeProgram(
    [{ type: 'turn.failed', error: { message: 'No.' } }],
    `sleep 0.2; echo '${log}' >&2`,
  );
  expect((await play({ program })).failure.kind).toBe('broken');
  expect(failureOf('{"type":"error","status":400,"error":{"message":"No."}}').kind).toBe('rejected');
  expect(failureOf('unexpected status 502 Bad Gateway: Bad Request').kind).toBe('transient');
});

test('counts from the totals when there is no session file', async (context) => {
  const { play, fakeProgram } = workbench(context, 'codex');
  const reporting = (input, output) =>
    fakeProgram([
      { type: 'thread.started', thread_id: '01890000-0000-7000-8000-000000000000' },
      {
        type: 'turn.completed',
        usage: { input_tokens: input, cached_input_tokens: 0, output_tokens: output },
      },
    ]);
  const first = await play({ program: reporting(3000, 30) });
  const second = await play({ program: reporting(5000, 50), thread: first.thread });
  expect(first.usage).toMatchObject({ inputTokens: 3000, outputTokens: 30 });
  expect(second.usage).toMatchObject({ inputTokens: 2000, outputTokens: 20 });
});

test.for([
  ['the first', 'Reconnecting... 1/5 (high demand)'],
  ["within the user's own limit", 'Reconnecting... 7/10 (high demand)'],
  [
    'on the way to HTTP',
    'Reconnecting... 4/5 (unexpected status 403 Forbidden, url: wss://example.com/responses)',
  ],
  ['for a dropped stream', 'Reconnecting... 4/5 (stream disconnected before completion: reset)'],
])('allows a retry that is %s', ([, message]) => {
  expect(excessRetry(message)).toBeUndefined();
});
