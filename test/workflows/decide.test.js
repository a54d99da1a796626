/** What holds for every policy and every course of a run. Each property judges by the outcomes, not by `decide`'s own tallies. */
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FINAL_STATES } from '../../src/protocol/outcomes.ts';
import { decide } from '../../src/workflows/decide.ts';
import { BASE, cases, isSpent, play } from './simulation.js';

const SETTINGS = { seed: 2026, numRuns: 3000 };
const JUDGE = 4;

const runs = fc.sample(cases, SETTINGS).map(([policy, world]) => play(policy, world));

/** The runs are played once, for all properties. Only a failure plays them again, to shrink its case. */
function always(name, check) {
  test(name, () => {
    try {
      for (const run of runs) check(run);
    } catch (error) {
      fc.assert(
        fc.property(cases, ([policy, world]) => void check(play(policy, world))),
        SETTINGS,
      );
      throw error;
    }
  });
}

const everyVerdictIn = (moves) => moves.flatMap(({ outcome }) => outcome.verdict ?? []);
/** Of one turn. A verdict that confirmation takes back no longer counts. */
const verdictsIn = (turn) =>
  everyVerdictIn(turn).filter(
    (verdict, _, all) => all.findLast(({ gate }) => gate === verdict.gate) === verdict,
  );
const isConfirmed = (verdicts) =>
  verdicts.some(({ gate, status }) => gate === 'confirm' && status === 'passed');
const isFailed = ({ status }) => status === 'failed';
const isStep = ({ state }) => state.next.kind === 'step';
const isDelivery = ({ state: { next } }) => (next.resume ?? next).kind === 'deliver';
/** The state in which the work was decided, before any delivery. */
const decided = ({ moves, last }) => moves.find(isDelivery)?.state ?? last;
const hasPassed = (run) => run.moves.some(isDelivery) || run.last.next.state === 'success';

/** The moves of the baseline, and then of each turn. Those that settle a ratchet or deliver belong to none. */
function turnsOf(moves) {
  const turns = [];
  for (const move of moves.filter((move) => !move.state.settling && !isDelivery(move))) {
    turns[move.state.turn] ??= [];
    turns[move.state.turn].push(move);
  }
  return turns;
}

/** The failed attempts at each step and judge of each turn, and at each delivery. */
function failuresByPlace({ policy, moves }) {
  const places = new Map();
  for (const move of moves.filter(({ outcome }) => outcome.kind === 'attempt-failed')) {
    const { turn, next, settling } = move.state;
    const key = [turn, next.kind, next.index, settling !== null].join();
    const lists = { step: policy.steps, gate: policy.gates, deliver: policy.deliveries };
    const { retry } = next.kind === 'confirm' ? policy.confirm : lists[next.kind][next.index];
    places.set(key, { retry, failures: [...(places.get(key)?.failures ?? []), move] });
  }
  return [...places.values()];
}

function spendsRetry({ outcome: { failure, resumed } }) {
  return (
    failure.kind !== 'usage-limit' && !(resumed && ['resume', 'context', 'rejected'].includes(failure.kind))
  );
}

/** Whether a ratchet must keep this turn: it was decided, its metric gained or did not apply, and nothing that counts objects. */
function isKept({ gates, ratchet, confirm }, turn) {
  const verdicts = verdictsIn(turn);
  return (
    turn.at(-1).outcome.kind === 'checked' &&
    (!confirm || isConfirmed(verdicts)) &&
    gates.every(({ level }, index) => {
      const verdict = verdicts.find(({ gate }) => gate === index);
      if (index === ratchet.gate) return verdict?.gain || verdict?.status === 'skipped';
      return ![1, 2, JUDGE].includes(level) || (verdict && !isFailed(verdict));
    })
  );
}

test('the random runs reach every ending, and the rarer paths', () => {
  const endings = new Set(runs.map(({ last }) => last.next.state));
  expect(endings).toEqual(new Set(FINAL_STATES));
  const paths = {
    'a settled ratchet': ({ after }) => after.settling && after.next.state === 'success',
    'a rollback': ({ after }) => after.rolledBack,
    'a second retry': ({ after }) => after.tries.retries === 2,
    'a second usage limit': ({ after }) => after.tries.limit.waits === 2,
    'a lost conversation': ({ outcome }) => outcome.resumed && outcome.failure.kind === 'resume',
    'an approval': ({ outcome }) => outcome.answer?.decision === 'approved',
    'a confirmed success': ({ state, after }) => state.next.kind === 'confirm' && after.passed,
    'a pass taken back': ({ state, outcome }) => state.next.kind === 'confirm' && outcome.verdict?.gate >= 0,
    'a gain in doubt': ({ state, after }) => state.next.kind === 'confirm' && state.best && after.rolledBack,
    'a doubt put to a person': ({ state }) =>
      state.next.resume?.kind === 'confirm' && state.next.kind === 'ask',
    'a poll': ({ outcome }) => outcome.kind === 'pending',
    'a second delivery': ({ state, outcome }) => outcome.kind === 'delivered' && state.next.index === 1,
    'a retried delivery': ({ state }) => state.next.kind === 'deliver' && state.tries.retries > 0,
    'a retried child': ({ state, outcome }) => outcome.child && state.tries.child,
    'a delivered worklist': ({ outcome, after }) =>
      outcome.kind === 'items-passed' && after.next.kind === 'deliver',
  };
  for (const [name, isOnPath] of Object.entries(paths))
    expect(runs.filter(({ moves }) => moves.some(isOnPath)).length, name).toBeGreaterThan(10);
});

always('a run ends, with a reason', ({ last }) => {
  assert.equal(last.next.kind, 'end');
  assert.doesNotMatch(last.next.reason, /^$|undefined|NaN/);
});

always('success, delivery and no-op need every gate satisfied on the reported commit', (run) => {
  const { policy, moves, last } = run;
  if (policy.worklist || !(hasPassed(run) || last.next.state === 'no-op')) return;
  const onCommit = everyVerdictIn(moves).filter(({ commit }) => commit === last.position.commit);
  // A ratchet settles on an earlier turn's verdicts, so it is those that the run reports which count.
  const reported = policy.gates.map((_, index) => last.verdicts.find(({ gate }) => gate === index));
  assert(reported.every((verdict) => onCommit.includes(verdict) && !isFailed(verdict)));
  assert(reported.some(({ status }) => status === 'passed'));
  if (!last.settling) assert.deepEqual(verdictsIn(turnsOf(moves).at(-1)), last.verdicts);
  assert(!moves.some(({ outcome }) => outcome.blocked));
  assert.equal(last.next.state === 'no-op', !moves.some(isStep));
  if (last.next.state === 'no-op') assert.equal(policy.baseline, 'stop');
});

always('no success, delivery or dearer gate comes without a confirmation of that commit', (run) => {
  const { policy, moves } = run;
  if (!policy.confirm || policy.worklist) return;
  const confirmed = new Set();
  for (const { state, outcome, after } of moves) {
    const { next, position } = state;
    if (next.kind === 'gate' && policy.gates[next.index].level > 2) assert(confirmed.has(position.commit));
    if (next.kind === 'confirm' && isConfirmed(everyVerdictIn([{ outcome }]))) confirmed.add(position.commit);
    if (after.passed) assert(confirmed.has(after.position.commit) && isConfirmed(after.verdicts));
  }
});

always('confirmation answers at most once a turn, and only when no cheap gate is against the work', (run) => {
  const { policy, moves } = run;
  for (const { state } of moves.filter(({ state }) => state.next.kind === 'confirm')) {
    assert(policy.confirm && state.turn > 0 && !state.settling);
    assert.equal(state.verdicts.length, policy.gates.filter(({ level }) => level <= 2).length);
    assert(state.verdicts.every((verdict) => !isFailed(verdict) || verdict.gain));
  }
});

always('a turn that passes every gate goes on to success, whatever is spent', (run) => {
  const { policy, moves } = run;
  for (const turn of turnsOf(moves).slice(1)) {
    const passes = verdictsIn(turn).filter(({ status }) => status === 'passed');
    const needed = policy.gates.length + (policy.confirm ? 1 : 0);
    if (passes.length < needed || turn.some(({ outcome }) => outcome.blocked)) continue;
    assert.equal(turn.at(-1).after, decided(run));
    assert(hasPassed(run));
  }
});

always('a run takes no more than maxTurns turns, and each step works once in each', ({ policy, moves }) => {
  const turns = turnsOf(moves).slice(1);
  assert(turns.length <= policy.stop.maxTurns);
  for (const turn of turns) {
    const worked = turn.filter(({ outcome }) => outcome.kind === 'worked');
    assert(worked.every(({ state }, index) => state.next.index === index));
  }
});

always('no step starts once a budget is spent', ({ policy, moves }) => {
  let spent;
  for (const move of moves) {
    const { child, attempt } = move.state.tries;
    // Looking at a child that is already going starts nothing.
    if (isStep(move) && child?.attempt !== attempt) assert(!isSpent(policy, spent));
    spent = move.outcome.spent ?? spent;
  }
});

always('a step, a judge or a delivery is retried at most maxRetriesPerStep times', (run) => {
  for (const { retry, failures } of failuresByPlace(run)) {
    const retried = failures.filter((move) => spendsRetry(move) && move.after.next.kind === 'wait');
    assert(retried.length <= retry.maxRetriesPerStep);
    assert(failures.filter(spendsRetry).length <= retry.maxRetriesPerStep + 1);
  }
});

always('usage limits and lost conversations spend no retry and no turn', (run) => {
  for (const { retry, failures } of failuresByPlace(run)) {
    const { outcome, after } = failures.at(-1);
    if (after.next.state === 'failed' && outcome.failure.kind !== 'broken')
      assert.equal(failures.filter(spendsRetry).length, retry.maxRetriesPerStep + 1);
    for (const { state, after } of failures) assert.equal(after.turn, state.turn);
  }
});

always('a usage limit is waited out until its reset, and for no more than maxWait', (run) => {
  for (const { failures } of failuresByPlace(run)) {
    let waited = 0;
    for (const { state, outcome, after } of failures.filter(({ after }) => after.next.why === 'limit')) {
      const { ms, resume } = after.next;
      assert.deepEqual(resume, state.next);
      assert(ms > 0 && outcome.now + ms >= (outcome.failure.resetAt ?? 0));
      waited += ms;
    }
    // The last wait may add a second's margin to the reset.
    assert(waited <= run.policy.stop.maxWaitMs + 1000);
  }
});

always('the cheap gates all run, and a dearer one only above gates that passed', ({ policy, moves }) => {
  const { gates, ratchet } = policy;
  const cheap = gates.filter(({ level }) => level <= 2).length;
  for (const [number, turn] of turnsOf(moves).entries()) {
    const answered = [];
    for (const { state, outcome } of turn) {
      if (state.next.kind === 'gate') {
        const { index } = state.next;
        const { level } = gates[index];
        const gained = level === JUDGE && answered.some(({ gate, gain }) => gate === ratchet?.gate && gain);
        const unmeasured = level === JUDGE && answered[ratchet?.gate]?.status === 'skipped';
        if (level > 2) assert(number > 0 && !turn.some((move) => move.outcome.blocked));
        if (gained || unmeasured) {
          // The judges say whether a gain is kept, so they need not wait for the target or for level 3.
          const objections = answered.filter(isFailed).filter(({ gate }) => gate !== ratchet.gate);
          assert(objections.every(({ gate }) => gates[gate].level === 3));
          assert(answered.length >= cheap && answered.every(({ gate }) => gate < index));
        } else {
          assert.equal(index, answered.length);
          assert(level <= 2 || !answered.some(isFailed));
        }
      }
      if (outcome.verdict && state.next.kind === 'gate') answered.push(outcome.verdict);
    }
    if (turn.at(-1).outcome.kind === 'checked') assert(answered.length >= cheap);
  }
});

always('a ratchet starts each turn from its best checkpoint, and ends on it', ({ policy, moves, last }) => {
  if (!policy.ratchet || policy.worklist) return;
  let best = BASE;
  for (const turn of turnsOf(moves).slice(1)) {
    assert.equal(turn[0].state.position.commit, best);
    if (isKept(policy, turn)) best = verdictsIn(turn)[0].commit;
  }
  const { state, outcome } = moves.at(-1);
  const awaitsVouching = state.next.kind === 'confirm' && outcome.kind === 'over';
  assert.equal(last.position.commit, awaitsVouching ? state.position.commit : best);
});

always('without a ratchet, only a failed `revert` gate takes a turn back', ({ policy, moves }) => {
  if (policy.ratchet) return;
  for (const turn of turnsOf(moves).slice(1)) {
    const { outcome, after } = turn.at(-1);
    if (outcome.kind !== 'checked') continue;
    const reverted = verdictsIn(turn).some((each) => isFailed(each) && policy.gates[each.gate]?.revert);
    assert.equal(after.position.commit, (reverted ? turn[0].state : outcome).position.commit);
  }
});

always('deliveries come last, once each and in order, and success needs them all', (run) => {
  const { policy, moves, last } = run;
  const first = moves.findIndex(isDelivery);
  const rest = first === -1 ? [] : moves.slice(first);
  assert(rest.every((move) => isDelivery(move) && move.state.position.commit === last.position.commit));
  const done = rest
    .filter(({ outcome }) => outcome.kind === 'delivered')
    .map(({ state }) => state.next.index);
  assert.deepEqual(done, [...done.keys()]);
  assert.equal(last.next.state === 'success', hasPassed(run) && done.length === policy.deliveries.length);
  if (first !== -1) assert(['success', 'failed', 'blocked'].includes(last.next.state));
});

always('children are started as ordered, and waiting for them spends no attempt', ({ moves }) => {
  for (const [place, { state, outcome, after }] of moves.entries()) {
    if (outcome.kind !== 'delegated') continue;
    assert.deepEqual(after.next.children, outcome.children);
    const { next, turn, tries } = moves[place + 1].after;
    assert.deepEqual(
      [next, turn, tries.attempt, tries.retries],
      [state.next, state.turn, state.tries.attempt, state.tries.retries],
    );
  }
});

always('an attempt at a loop step has one child, and a retry knows the one that failed', ({ moves }) => {
  let going;
  let failed;
  for (const { state, outcome } of moves.filter(isStep)) {
    if (outcome.child) assert.deepEqual([going, state.tries.child?.id], [undefined, failed]);
    else if (outcome.kind !== 'broken') assert.equal(state.tries.child?.id, going);
    if (outcome.kind === 'delegated') going ??= outcome.child;
    else [going, failed] = [undefined, outcome.kind === 'attempt-failed' ? going : undefined];
  }
});

always('a run ends as its child or its items say', ({ moves, last }) => {
  for (const { outcome, after } of moves.filter(({ outcome }) => outcome.kind === 'over'))
    assert.deepEqual([after, last.next.state], [last, outcome.state]);
});

always('a worklist takes no turn, ends on its tip, and passes only when its items have', (run) => {
  const { policy, moves, last } = run;
  if (!policy.worklist) return;
  assert(!moves.some(({ state }) => ['step', 'gate'].includes(state.next.kind)));
  assert.equal(
    hasPassed(run),
    moves.some(({ outcome }) => outcome.kind === 'items-passed'),
  );
  const tip = moves.findLast(({ state, outcome }) => state.next.kind === 'items' && outcome.position);
  assert.equal(last.position.commit, tip?.outcome.position.commit ?? BASE);
});

/** The same cases under a changed policy, and those of them whose work passed. */
function playWith(change) {
  const played = fc
    .sample(cases, SETTINGS)
    .filter(([{ worklist }]) => !worklist)
    .map(([policy, world]) => play({ ...policy, ...change(policy) }, world));
  for (const { last } of played) expect(last.next.kind).toBe('end');
  const passed = played.filter(hasPassed);
  expect(passed.length).toBeGreaterThan(100);
  return { played, passed };
}

function expectEveryGateContent(run) {
  const { position, turn } = decided(run);
  const verdicts = verdictsIn(turnsOf(run.moves)[turn]).filter(({ gate }) => gate !== 'confirm');
  expect(verdicts.filter((each) => !isFailed(each) && each.commit === position.commit)).toHaveLength(
    run.policy.gates.length,
  );
}

test('no work passes unless a person said yes to the question of its turn', () => {
  const { passed } = playWith(({ steps }) => ({
    steps: [...steps, { ...steps[0], name: 'ok', asks: true }],
  }));
  for (const run of passed) {
    const { commit } = decided(run).position;
    const isYes = ({ outcome }) => outcome.rejected === false && outcome.position.commit === commit;
    expect(run.moves.some(isYes)).toBe(true);
  }
});

test('a sound turn is no success while a gate of `until` objects', () => {
  const { passed } = playWith(({ gates, steps }) => ({
    ratchet: undefined,
    gates: [...gates, { name: 'done', level: JUDGE, until: true, retry: steps[0].retry }],
  }));
  passed.forEach(expectEveryGateContent);
});

test("outside git no turn is rolled back, and only the last turn's evidence passes", () => {
  const { played, passed } = playWith(({ ratchet }) => ({
    external: true,
    ratchet: ratchet && { ...ratchet, target: true },
  }));
  expect(played.filter(({ moves }) => moves.some(({ after }) => after.rolledBack))).toEqual([]);
  passed.forEach(expectEveryGateContent);
});

test('work that passes gets one more turn for unheard steering, only while a turn and the budgets allow', () => {
  const passes = runs.flatMap(({ policy, moves }) =>
    moves
      .filter(({ state, after }) => !policy.worklist && !state.passed && after.passed)
      .map((move) => ({ policy, ...move })),
  );
  const ways = passes.map(({ policy, state, outcome, after }) => {
    const steered = decide(policy, state, { ...outcome, unheard: true });
    const hasRoom = state.turn < policy.stop.maxTurns && !isSpent(policy, outcome.spent);
    if (hasRoom) {
      expect(steered).toMatchObject({ turn: state.turn + 1, next: { kind: 'step' }, settling: null });
      expect(steered.passed).toBeUndefined();
    } else expect(steered).toEqual({ ...after, unheard: true });
    return hasRoom;
  });
  expect(new Set(ways).size).toBe(2);
});
