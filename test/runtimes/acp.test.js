/** What the protocol allows an agent, and the real one in the conformance suite does not do. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ALLOWED, DENIED, workbench } from './harness.js';

const offering = (agentCapabilities) => ({
  initialize: { result: { protocolVersion: 1, agentCapabilities } },
});
const turn = (send, result) => ({
  'session/prompt': { send, result: { stopReason: 'end_turn', ...result } },
});
const chunk = (text) => ({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } });
const cost = (amount) => ({
  sessionUpdate: 'usage_update',
  used: 10,
  size: 100,
  cost: { amount, currency: 'USD' },
});
const optionsOf = (...kinds) => kinds.map((kind) => ({ optionId: kind, name: kind, kind }));
const approvals = { allow: [], deny: [], otherwise: 'ask', timeoutMs: 60_000 };
const EVERY_OPTION = optionsOf('allow_always', 'reject_always', 'allow_once', 'reject_once');

function setUp(context, script) {
  const whole = { ...offering({}), 'session/new': { result: { sessionId: 'one' } }, ...turn([]), ...script };
  const bench = workbench(context, 'acp', (dir) => ({
    agent: { run: 'exec "$NODE" "$AGENT"' },
    env: {
      PATH: '/usr/bin:/bin',
      NODE: process.execPath,
      AGENT: join(import.meta.dirname, 'acp-agent.js'),
      SCRIPT: JSON.stringify(whole),
      HEARD: join(dir, 'heard'),
    },
  }));
  const heard = () => readFileSync(join(bench.dir, 'heard'), 'utf8').trim().split('\n').map(JSON.parse);
  return { ...bench, heard };
}

test('gives no thread for an agent that cannot resume, and fails a resume that is asked for', async (context) => {
  const { play } = setUp(context);
  expect(await play()).toMatchObject({ kind: 'completed', thread: undefined });
  expect((await play({ thread: { id: 'one' } })).failure.kind).toBe('resume');
});

test('takes neither replayed history nor earlier cost for new, and passes over unknown updates', async (context) => {
  const oldCall = { sessionUpdate: 'tool_call', toolCallId: 'old', title: 'Old', status: 'completed' };
  const { play } = setUp(context, {
    ...offering({ loadSession: true }),
    'session/load': { send: [oldCall, cost(2), ...Array(50).fill(chunk('Old.'))] },
    ...turn([
      { sessionUpdate: 'novelty' },
      chunk('Ne'),
      chunk('w.'),
      cost(2.5),
      { sessionUpdate: 'compaction_update', compactionId: 'c', status: 'completed' },
    ]),
  });
  const attempt = await play({ thread: { id: 'one' } });
  expect(attempt).toMatchObject({ output: 'New.', text: 'New.', usage: { costUsd: 0.5, inputTokens: null } });
  expect(attempt.of('tool-call')).toEqual([]);
  expect(attempt.of('compaction')).toHaveLength(1);
  expect((await play({ thread: { id: 'one', fork: true } })).failure.kind).toBe('resume');
});

test('forks when the agent offers it, and does not charge for the history', async (context) => {
  const { play } = setUp(context, {
    ...offering({ sessionCapabilities: { resume: {}, fork: {} } }),
    'session/fork': { result: { sessionId: 'one' } },
    ...turn([cost(9)]),
  });
  const attempt = await play({ thread: { id: 'original', fork: true } });
  expect(attempt).toMatchObject({ usage: undefined, thread: { id: 'one', memo: { costUsd: 9 } } });
});

test.for([
  ['apart', { totalTokens: 115, inputTokens: 60, cachedReadTokens: 40, outputTokens: 10, thoughtTokens: 5 }],
  [
    'included',
    { totalTokens: 115, inputTokens: 100, cachedReadTokens: 40, outputTokens: 15, thoughtTokens: 5 },
  ],
])('counts cached and thought tokens once when they are reported %s', async ([, usage], context) => {
  const { play } = setUp(context, turn([], { usage }));
  expect((await play()).usage).toMatchObject({ inputTokens: 100, cachedInputTokens: 40, outputTokens: 15 });
});

test('answers once and never always, and denies what it cannot understand', async (context) => {
  const run = (command) => ({
    toolCallId: 'a',
    kind: 'execute',
    rawInput: { command, description: 'Trust me.' },
  });
  const { play, heard, root } = setUp(
    context,
    turn([
      { toolCall: run(['sh', '-c', 'ls; ls']), options: EVERY_OPTION },
      {
        sessionUpdate: 'tool_call',
        toolCallId: 'b',
        title: 'Tidy',
        kind: 'delete',
        locations: [{ path: 'a.txt' }],
      },
      { toolCall: { toolCallId: 'b' }, options: EVERY_OPTION },
      { toolCall: run(undefined), options: EVERY_OPTION },
      { toolCall: 'nonsense', options: EVERY_OPTION },
      { toolCall: run('ls'), options: optionsOf('allow_always', 'reject_always') },
    ]),
  );
  const attempt = await play({
    agent: { approvals },
    permit: ({ kind }) => (kind === 'execute' ? ALLOWED : DENIED),
  });

  expect(attempt.asked).toMatchObject([
    { command: "sh -c 'ls; ls'" },
    { kind: 'edit', paths: [join(root, 'a.txt')] },
  ]);
  expect(JSON.stringify(attempt.asked)).not.toContain('Trust me');
  const answers = heard().flatMap(({ result }) =>
    result ? (result.outcome.optionId ?? result.outcome.outcome) : [],
  );
  expect(answers).toEqual(['allow_once', 'reject_once', 'reject_once', 'reject_once', 'cancelled']);
  expect(attempt.of('denied')).toHaveLength(3);
});

test('takes from the call what a question about it leaves out', async (context) => {
  const call = { toolCallId: 'a', kind: 'read', rawInput: { filePath: '/usr/lib/a.js' } };
  const ask = (fields) => ({ toolCall: { toolCallId: 'a', ...fields }, options: EVERY_OPTION });
  const { play } = setUp(
    context,
    turn([
      { sessionUpdate: 'tool_call', ...call },
      ask({ kind: 'other', locations: [{ path: '/usr/lib' }], rawInput: { parentDir: '/usr/lib' } }),
      ask({ kind: 'read', locations: [], rawInput: {} }),
    ]),
  );
  const { asked } = await play({ agent: { approvals } });
  expect(asked).toMatchObject(Array(2).fill({ kind: 'read', paths: ['/usr/lib/a.js'] }));
});

test('tells the agent when it is cancelled, even while a person is being asked', async (context) => {
  const toolCall = { toolCallId: 'a', kind: 'execute', rawInput: { command: 'ls' } };
  const { start, heard, leftovers } = setUp(context, {
    ...turn([{ toolCall, options: EVERY_OPTION }]),
    'session/cancel': { exit: 0 },
  });
  const running = start({ agent: { approvals }, permit: () => new Promise(() => {}) });
  await expect.poll(() => running.asked).toHaveLength(1);
  expect((await running.cancel()).kind).toBe('failed');
  expect(heard().at(-1).method).toBe('session/cancel');
  expect(await leftovers()).toBe(0);
});

test.for([
  ['needs a login', { 'session/new': { error: { code: -32000, message: 'Sign in' } } }, 'auth'],
  ['speaks another version', { initialize: { result: { protocolVersion: 7 } } }, 'broken'],
  ['refuses the prompt', turn([], { stopReason: 'refusal' }), 'transient'],
  ['exits in mid-turn', { 'session/prompt': { send: [chunk('Done!')], exit: 0 } }, 'transient'],
])('fails when the agent %s', async ([, script, kind], context) => {
  expect((await setUp(context, script).play()).failure.kind).toBe(kind);
});

test('is broken by a missing program, and by an MCP server that the agent cannot take', async (context) => {
  const { play } = setUp(context);
  expect((await play({ agent: { run: 'no-such-agent' } })).failure.kind).toBe('broken');
  const mcpServers = { docs: { url: 'http://127.0.0.1:1/mcp', headers: {} } };
  expect((await play({ agent: { mcpServers } })).failure).toEqual({
    kind: 'broken',
    message: expect.stringContaining('docs'),
  });
  const optional = { docs: { ...mcpServers.docs, optional: true } };
  expect((await play({ agent: { mcpServers: optional } })).kind).toBe('completed');
});
