/** What a run does when its agent fails, and what it may spend. */
import { describe, expect, test } from 'vitest';
import { agentProject } from '../support/agent-project.js';
import { Project, pauseAt } from '../support/project.js';

const HOUR = 3_600_000;
const NO_RETRY = { maxRetriesPerStep: 0 };
const gate = 'test -e done.txt';
const finish = { write: { path: 'done.txt' } };
const progress = { run: 'echo $PAWL_TURN > turn.txt' };
const error = (kind, more) => ({ error: { kind, message: `It went wrong (${kind}).`, ...more } });
const failureKinds = async (project, run) =>
  (await project.events(run, 'runtime.turn.failed')).map(({ error }) => error.kind);

describe('a passing failure', () => {
  test('gets 4 labelled attempts, and each starts from the checkpoint unless it resumes', async () => {
    const project = new Project();
    const agent = project.scripted([
      { run: 'touch try-$PAWL_ATTEMPT; echo try-* >> "$OUT/seen"' },
      { usage: { inputTokens: 100, outputTokens: 10, costUsd: 0.1 } },
      error('transient'),
    ]);
    const run = await project.run({ agent, gate });

    expect(run).toMatchObject({
      code: 1,
      state: 'failed',
      reason: 'Step work failed in turn 1 after 4 attempts. It went wrong (transient).',
      usage: { inputTokens: 400, outputTokens: 40, costUsd: 0.4 },
    });
    expect(project.history(run).labels.filter((label) => label.startsWith('turn 1'))).toEqual([
      'turn 1: work',
      'turn 1: Retry 1 of 3 in 1ms',
      'turn 1: work (attempt 2)',
      'turn 1: Retry 2 of 3 in 2ms',
      'turn 1: work (attempt 3)',
      'turn 1: Retry 3 of 3 in 4ms',
      'turn 1: work (attempt 4)',
    ]);
    // The third failure wears the conversation out, and its half-done work goes with it.
    expect(project.out('seen')).toBe('try-1\ntry-1 try-2\ntry-1 try-2 try-3\ntry-4\n');
    const prompts = (await project.events(run, 'message.user')).map(({ text }) => text);
    expect(prompts[1]).toContain('Its changes are still in place.');
    expect(prompts[3]).toContain('The files are as they were before it.');
  });

  test('gets 1 attempt with no retries, and silence is idle only outside a tool call', async () => {
    const project = new Project();
    const agent = { ...project.scripted([{ run: 'sleep 1.5' }, { delay: '1h' }]), idleTimeout: '500ms' };
    const run = await project.run({ agent, gate, retry: NO_RETRY });

    expect(run).toMatchObject({ state: 'failed', reason: expect.stringMatching(/1 attempt\..*idleTimeout/) });
    expect(await failureKinds(project, run)).toEqual(['idle']);
    expect(await project.events(run, 'tool.result')).toMatchObject([{ status: 'succeeded' }]);
  });

  test('may be a timeout, which a tool call does not put off', async () => {
    const project = new Project();
    const agent = { ...project.scripted([{ run: 'sleep 300' }]), timeout: '200ms' };
    const run = await project.run({ agent, gate, retry: { maxRetriesPerStep: 1 } });

    expect(run).toMatchObject({ state: 'failed', reason: expect.stringContaining('agent.timeout') });
    expect(await failureKinds(project, run)).toEqual(['timeout', 'timeout']);
  });
});

describe('a usage limit', () => {
  test('is waited out on a timer, and spends no turn, retry or working time', async () => {
    const project = new Project();
    const agent = project.scripted([finish, error('usage-limit', { times: 1, retryAfter: '1s' })]);
    const run = await project.run({ agent, gate, retry: NO_RETRY, stop: { maxTurns: 1 } });

    expect(run).toMatchObject({ state: 'success', turns: 1 });
    const timers = project.history(run).events.flatMap((event) => event.timerStartedEventAttributes ?? []);
    expect(timers).toHaveLength(1);
    const waitedMs = 1000 * Number.parseFloat(timers[0].startToFireTimeout);
    expect(waitedMs).toBeGreaterThanOrEqual(1000);
    expect(run.workedMs + waitedMs).toBeLessThanOrEqual(Date.parse(run.endedAt) - Date.parse(run.startedAt));
  });

  test.each([
    ['claude', 'Retry-After', () => ({ error: 'rate-limit', headers: { 'retry-after': '7200' } })],
    [
      'codex',
      'a clock time',
      (at) => ({ status: 429, body: { error: { type: 'usage_limit_reached', resets_at: at } } }),
    ],
  ])('leaves %s waiting until the reset that %s gives', async (runtime, _, reply) => {
    const resetAt = Date.now() + 2 * HOUR;
    const { project, model } = await agentProject(runtime, () => reply(Math.floor(resetAt / 1000)));
    project.env.TZ = 'Asia/Kolkata';
    const run = await project.start({ agent: { runtime }, gate, retry: NO_RETRY });
    await expect.poll(async () => (await project.client.status(run.id)).state).not.toBe('running');

    const { state, reason } = await project.client.status(run.id);
    expect({ state, reason }).toEqual({ state: 'waiting', reason: expect.stringContaining('usage limit') });
    const until = Date.parse(/until (\S+)/.exec(reason)[1]);
    expect(until).toBeGreaterThan(resetAt);
    expect(until).toBeLessThan(resetAt + 0.6 * HOUR);
    expect(await project.json('cancel', run.id)).toMatchObject({ state: 'cancelled' });
    expect(model.requests).toHaveLength(1);
  });

  test('that lifts on a date beyond maxWait blocks at once', async () => {
    const message =
      'You have reached your specified API usage limits. You will regain access on 2099-01-01 at 00:00 UTC.';
    const body = { type: 'error', error: { type: 'invalid_request_error', message } };
    const { project } = await agentProject('claude', () => ({ status: 400, body }));
    expect(await project.run({ agent: { runtime: 'claude' }, gate })).toMatchObject({
      code: 3,
      reason: expect.stringMatching(/lifts at 2099-01-01T00:01.*stop\.maxWait/),
    });
  });

  test('with no known reset is asked about again until maxWait', async () => {
    const project = new Project();
    const agent = project.scripted([error('usage-limit')]);
    const run = await project.run({ agent, gate, retry: NO_RETRY, stop: { maxWait: '1200ms' } });

    expect(run).toMatchObject({ state: 'blocked', reason: expect.stringContaining('stop.maxWait') });
    expect(await failureKinds(project, run)).toEqual(Array(3).fill('usage-limit'));
  });
});

test.each([
  ['auth', 'claude auth login'],
  ['billing', 'Add credit'],
])('the error %s blocks after one attempt, saying what to do', async (kind, advice) => {
  const { project } = await agentProject('claude', () => ({ error: kind }));
  const run = await project.run({ agent: { runtime: 'claude' }, gate });

  expect(run).toMatchObject({ code: 3, state: 'blocked', reason: expect.stringContaining(advice) });
  expect(await failureKinds(project, run)).toEqual([kind]);
});

test('an agent that prints its result and never exits has finished its step', async () => {
  const { project } = await agentProject('claude', [{ shell: 'touch done.txt' }, { text: 'The result.' }], {
    lingerer: '#!/bin/sh\nclaude "$@"\nexec sleep 300',
  });
  const run = await project.run({
    agent: { runtime: 'claude', bin: './lingerer' },
    gate: `${gate} && grep -q 'The result.' .pawl-run/steps/work.txt`,
    retry: NO_RETRY,
  });
  expect(run).toMatchObject({ state: 'success', turns: 1 });
});

describe('a budget', () => {
  test('holds across a restart of the service', async () => {
    const project = new Project(undefined, { ownService: true });
    const run = await project.start({
      agent: project.scripted([progress, { usage: { costUsd: 0.4 } }]),
      gate: `[ $PAWL_TURN != 2 ] || { ${pauseAt('gate')}; }; false`,
      stop: { maxCostUsd: 1 },
    });
    await project.reached('gate');
    await project.pawl('down');
    project.release('gate');

    expect(await project.json('wait', run.id)).toMatchObject({
      code: 5,
      state: 'exhausted',
      reason: expect.stringContaining('Spent $1.20 of $1'),
      turns: 3,
      usage: { costUsd: 1.2 },
    });
  });

  test('stops a turn at the cap, and the gates still judge its work', async () => {
    const project = new Project();
    const agent = project.scripted([
      finish,
      { usage: { inputTokens: 900, outputTokens: 100 } },
      { write: { path: 'late.txt' } },
    ]);
    const run = await project.run({ agent, gate, stop: { maxTokens: 1000 } });

    expect(run.state).toBe('success');
    expect(project.files(run.checkpoint)).toEqual(['README.md', 'done.txt']);
  });

  test("stops codex in mid-turn, at the spec's price", async () => {
    const usage = { input: 20_000, cached: 10_000, output: 1000 };
    const work = { shell: 'true', usage };
    const { project } = await agentProject('codex', [work, work, { hang: true }]);
    const price = { input: 20, cachedInput: 2, output: 80 };
    const run = await project.run({ agent: { runtime: 'codex', price }, gate, stop: { maxCostUsd: 0.5 } });
    expect(run).toMatchObject({ state: 'exhausted', turns: 1, usage: { inputTokens: 40_000, costUsd: 0.6 } });
  });

  test('on cost fails the run at the first request whose cost is not known', async () => {
    const { project } = await agentProject('pi', [{ shell: 'true' }, { hang: true }]);
    project.sh(`sed -i.old 's/,"cost":{[^}]*}//g' "$HOME/.pi/agent/models.json"`);
    expect(await project.run({ agent: { runtime: 'pi' }, gate, stop: { maxCostUsd: 1 } })).toMatchObject({
      state: 'failed',
      reason: expect.stringContaining('No price is known for scripted/m1'),
      usage: { inputTokens: 100, costUsd: null },
    });
  });

  test('counts attempts of claude that were killed, and so starts no more of them', async () => {
    const work = { shell: 'true', usage: { input: 100_000, output: 0 } };
    const outage = { status: 503, headers: { 'retry-after': '3600' } };
    const { project } = await agentProject('claude', [work, outage, work, { hang: true }]);
    const agent = { runtime: 'claude', model: 'claude-sonnet-4-5' };
    const run = await project.run({ agent, gate, stop: { maxCostUsd: 0.5 } });

    expect(run).toMatchObject({ state: 'exhausted', usage: { inputTokens: 200_000 } });
    const costs = (await project.events(run, 'runtime.turn.failed')).map(({ usage }) => usage.costUsd);
    expect(costs).toEqual([expect.closeTo(0.3, 3), expect.closeTo(0.3, 3)]);
  });
});
