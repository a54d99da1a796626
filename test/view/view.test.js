import { expect, test } from 'vitest';
import { Story } from '../../src/cli/view/story.ts';
import { describeDeliveries } from '../../src/cli/view/summary.ts';
import { tell } from '../../src/view/events.ts';
import { actionsOf, nextCommands } from '../../src/view/run.ts';
import { figuresFor } from '../../src/view/turns.ts';

const entry = (type, data, receipt) => ({ event: { type, data, runId: 'r' }, receipt });
const gate = (turn, status, more) => ({
  turn,
  gate: 'tests',
  status,
  summary: 'exit 1',
  durationMs: 686,
  ...more,
});
const ran = (status, excerpt) => ({ tool: 'run', command: 'npm test', status, excerpt });

const ENTRIES = [
  entry('gate.started', { turn: 0, gate: 'tests' }),
  entry('gate.completed', gate(0, 'failed', { value: 9, summary: '9' }), ran('succeeded', '9')),
  entry('loop.turn.started', { turn: 1 }),
  entry('runtime.turn.started', { stepId: 'work', turnId: '1', attempt: 1 }),
  entry('message.user', { text: 'Fix it.' }),
  entry('execution.updated', { status: 'running' }, ran('failed', 'own try')),
  entry('execution.updated', { status: 'failed' }, ran('failed', 'own try')),
  entry('tool.result', { status: 'failed' }, ran('failed', 'own try')),
  entry('message.delta', { messageId: 'm', text: 'Done. ' }),
  entry('message.delta', { messageId: 'm', text: 'All tests pass.' }),
  entry('message.completed', { messageId: 'm' }),
  entry('gate.completed', gate(1, 'failed'), ran('failed', 'ok 1\nnot ok 2')),
  entry('approval.requested', { approvalId: 'a1', impactSummary: 'Ship it?\nSure?' }),
  entry('loop.finished', { state: 'cancelled', reason: 'By you.' }),
];

function told(full) {
  const story = new Story(full);
  return ENTRIES.flatMap((each) => story.linesOf(each)).map(([text]) => text);
}

test('a terminal gets a line for each thing, and in full each prompt and each output once', () => {
  const asked = [
    '  ! Asked: Ship it?',
    '    Sure?',
    '      pawl approve r --id a1',
    '      pawl reject r --id a1 -m TEXT',
  ];
  const start = ['Baseline', '  - gate tests measured: 9', 'Turn 1'];
  const checked = ['  Done. All tests pass.', '  ✗ gate tests failed (exit 1, 686ms)'];
  expect(told(false)).toEqual([...start, '  · run npm test', ...checked, '      not ok 2', ...asked]);
  expect(told(true)).toEqual([
    ...[...start, '  > Fix it.', '  · run npm test', '      own try'],
    ...[...checked, '      ok 1', '      not ok 2', ...asked, 'cancelled: By you.'],
  ]);
});

test("a rollback stands under the turn that it undoes, though it comes after the next one's start", () => {
  const story = new Story(true);
  const rollback = (turn) => entry('loop.rollback', { to: 'abc', ref: `r${turn}`, turn });
  const started = (turn) => entry('loop.turn.started', { turn });
  const lines = [started(1), started(2), rollback(1), rollback(2), started(3)].flatMap((each) =>
    story.linesOf(each),
  );
  expect([...lines, ...story.rest()].map(([text]) => text.split(',')[0])).toEqual([
    ...['Turn 1', '  Rolled back turn 1'],
    ...['Turn 2', '  Rolled back turn 2'],
    'Turn 3',
  ]);
});

test('a run that has ended has no delivery still to come', () => {
  const deliveries = [
    { name: 'push', status: 'done' },
    { name: 'merge', status: 'pending' },
  ];
  expect(describeDeliveries({ state: 'running', deliveries })).toEqual(['push: done', 'merge: pending']);
  expect(describeDeliveries({ state: 'blocked', deliveries })).toEqual(['push: done', 'merge: not made']);
});

test('an event of a later release has no words, and breaks nothing', () => {
  expect(tell(entry('loop.novel', {}))).toBeUndefined();
});

const RUN = {
  id: 'r',
  reason: '',
  turns: 3,
  maxTurns: 3,
  usage: { inputTokens: 900, outputTokens: 100, costUsd: 1.2 },
  items: null,
  approval: null,
  pausing: false,
  changed: true,
  acceptable: true,
};

test.for([
  [{ state: 'running' }, 'steer cancel interrupt pause'],
  [{ state: 'running', pausing: true }, 'steer cancel interrupt resume'],
  [{ state: 'paused' }, 'steer cancel resume'],
  [{ state: 'waiting', approval: {} }, 'answer steer cancel interrupt pause'],
  [{ state: 'blocked', confirmation: { status: 'doubted' } }, 'vouch continue accept'],
  [{ state: 'success', changed: false }, 'continue'],
])('a run that is %j allows "%s"', ([run, verbs]) => {
  const actions = actionsOf({ ...RUN, ...run });
  expect(
    Object.keys(actions)
      .filter((verb) => actions[verb])
      .join(' '),
  ).toBe(verbs);
});

test('the rerun that is offered raises the budget that was spent', () => {
  const last = (run) => nextCommands({ ...RUN, ...run }).at(-1)[0];
  expect(last({ state: 'exhausted', turns: 1, reason: 'stop.maxCostUsd' })).toBe('pawl rerun r --max-cost 3');
  // A child's cap was reached, and the run's own is not lowered.
  const limits = [{ of: 'costUsd', over: 'run', most: 25 }];
  expect(last({ state: 'exhausted', turns: 1, reason: 'stop.maxCostUsd', limits })).toBe(
    'pawl rerun r --max-cost 25',
  );
  const both = [
    { of: 'costUsd', over: 'run', most: 1 },
    { of: 'tokens', over: 'run', most: 1000 },
  ];
  expect(last({ state: 'blocked', turns: 1, limits: both })).toBe(
    'pawl rerun r --max-cost 3 --max-tokens 2000',
  );
  expect(last({ state: 'blocked', turns: 1, reason: 'The agent needs a person: Which?' })).toBe(
    'pawl rerun r -m TEXT',
  );
  expect(last({ state: 'stalled' })).toBe('pawl rerun r --max-turns 8 -m HINT');
  expect(last({ state: 'stalled', confirmation: { status: 'refused' } })).toBe(
    'pawl rerun r --max-turns 8 -m TEXT',
  );
});

test.each([
  [[1200.4, 1200.2, 1200.1], '1,200.4 1,200.2 1,200.1'],
  [[1234567.25, 1234567.5], '1,234,567 1,234,568'],
  [[1234567.25, 1234567.31], '1,234,567.25 1,234,567.31'],
  [[0.123456789, 0.123456781, 0], '0.12345679 0.12345678 0'],
  [[-5.43216789, 80, 80], '-5.4322 80 80'],
])('the figures %j have the digits that tell them apart', (values, words) => {
  expect(values.map(figuresFor(values)).join(' ')).toBe(words);
});
