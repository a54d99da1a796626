/** Lists of agents, as `decide` sees them. */
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { decide } from '../../src/workflows/decide.ts';
import { restartState } from '../../src/workflows/restart.ts';
import { choiceOf } from '../../src/workflows/rosters.ts';
import { initialState } from '../../src/workflows/state.ts';
import { cases, isSpent, play } from './simulation.js';

const HOUR = 3_600_000;
const retry = { maxRetriesPerStep: 1, maxResumeFailuresPerStep: 2, sessionRiskWindowMs: 1, backoffMs: 1 };
const policy = {
  baseline: 'stop',
  steps: [{ name: 'work', session: 'resume', agents: ['a', 'b'], retry }],
  gates: [{ name: 'check', level: 1 }],
  stop: { maxTurns: 20, maxDurationMs: HOUR, maxWaitMs: 5 * HOUR, stallAfter: 2 },
};
const at = (commit) => ({ commit, tree: commit, files: null });

class Run {
  now = 0;
  state = initialState(at('base'));

  constructor() {
    this.tell({ kind: 'ready', position: at('base') }).gate();
  }

  get who() {
    return 'ab'[choiceOf(this.state)];
  }

  tell(result) {
    this.state = decide(policy, this.state, { ...result, spent: this.state.spent, now: this.now });
    return this;
  }

  gate() {
    const { position } = this.state;
    const verdict = { gate: 0, status: 'failed', commit: position.commit, digest: 'no', seen: true };
    return this.tell({ kind: 'checked', verdict, position });
  }

  turn({ treeSeen = false } = {}) {
    const { position } = this.state;
    return this.tell({ kind: 'worked', position, treeSeen, session: this.who, blocked: null }).gate();
  }

  fail(kind, resetAt) {
    const failure = { kind, message: `${kind}.`, resetAt };
    return this.tell({ kind: 'attempt-failed', failure, position: at(`by ${this.who}`), session: null });
  }

  waited() {
    this.now += this.state.next.ms;
    this.state = decide(policy, this.state, { kind: 'waited' });
    return this;
  }
}

it('hands the unfinished work over on a limit, and back at the first turn after it lifts', () => {
  const run = new Run().fail('usage-limit', HOUR);
  expect(run.state).toMatchObject({ turn: 1, next: { kind: 'step' }, position: at('by a') });
  expect(run.fail('transient').waited().state.position).toEqual(at('by a'));
  expect(run.turn().who).toBe('b');
  run.now = HOUR;
  expect(run.turn().who).toBe('a');
  expect(run.turn().state.sessions).toEqual({ 0: 'a', '0/1': 'b' });
});

it('waits only when all have a limit, and for the one that lifts first', () => {
  const run = new Run().fail('usage-limit', HOUR).fail('usage-limit', 9 * HOUR);
  expect(run.state.next).toMatchObject({ kind: 'wait', why: 'limit', ms: HOUR + 1000 });
  expect(run.waited().who).toBe('a');
  expect(run.fail('usage-limit', 9 * HOUR).state.next).toMatchObject({ state: 'blocked' });
});

it('gives each its own turns before a stall, which a rerun remembers', () => {
  const idle = { treeSeen: true };
  const run = new Run().turn(idle).turn(idle);
  expect(run.who).toBe('b');
  expect(run.turn(idle).who).toBe('b');
  expect(choiceOf(restartState(policy, at('base'), { state: run.state }))).toBe(1);
  const reordered = { ...policy, steps: [{ ...policy.steps[0], agents: ['b', 'a'] }] };
  expect(choiceOf(restartState(reordered, at('base'), { state: run.state }))).toBe(0);
  expect(run.turn(idle).state).toMatchObject({ turn: 4, next: { state: 'stalled' } });
});

it('tries one that failed in an earlier turn before it ends, and then gives every reason', () => {
  const run = new Run().fail('transient').waited().fail('transient').turn();
  expect(run.who).toBe('b');
  expect(run.fail('auth').who).toBe('a');
  expect(run.fail('broken').state.next).toMatchObject({
    state: 'blocked',
    reason: 'Step work has no agent left. a: broken. b: auth.',
  });
});

it('ends in any world, within its turns, and starts no agent on a spent budget', () => {
  const listed = (each) => ({ ...each, agents: ['a', 'b', 'c'] });
  for (const [plain, world] of fc.sample(cases, { seed: 18, numRuns: 500 })) {
    const steps = plain.steps.map((step) => (step.loop ? step : listed(step)));
    const gates = plain.gates.map((gate) => (gate.level === 4 ? listed(gate) : gate));
    const { moves, last } = play({ ...plain, steps, gates }, world);
    expect(last.next.kind).toBe('end');
    expect(last.turn).toBeLessThanOrEqual(plain.stop.maxTurns);
    const overspent = ({ state, after }) =>
      state.next.kind === 'step' &&
      after.next.kind === 'step' &&
      !steps[after.next.index].loop &&
      isSpent(plain, after.spent);
    expect(moves.filter(overspent)).toEqual([]);
  }
});
