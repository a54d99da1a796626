/** What holds of a run's record whatever is asked of it, in whatever order. */
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PawlError } from '../../src/protocol/errors.ts';
import { FINAL_STATES, isFinal } from '../../src/protocol/outcomes.ts';
import { applyChange, RULES } from '../../src/run/apply.ts';
import { ImpossibleChange } from '../../src/run/draft.ts';
import { newRun } from '../../src/run/record.ts';
import { initialState } from '../../src/workflows/state.ts';

const PLAN = {
  name: 'loop',
  steps: [],
  gates: [{ name: 'tests', level: 1 }],
  deliver: [{ name: 'push' }],
  stop: { maxTurns: 9 },
};
const WORKSPACE = { branch: 'pawl/run', base: 'base', baseTree: 'tree', gitDir: '/git' };
const BASE = { commit: 'base', tree: 'tree', files: null };

const one = fc.constantFrom;
const small = fc.nat(3);
const [by, execution, reason] = [one('ann'), one('first', 'reset'), one('Because', 'Since')];
const position = one('a', 'b').map((commit) => ({ commit, tree: commit, files: null }));
const approval = one('a1', 'a2').map((id) => ({ id, summary: 'Good?', sessionId: 'run', decision: null }));
const decision = one('approved', 'rejected', 'expired');
const why = one('retry', 'limit', 'poll');
const work = one('setup', 'step', 'gate', 'confirm', 'deliver').map((kind) => ({ kind, index: 0 }));
const still = fc.oneof(fc.record({ kind: one('wait'), why, reason }), one({ kind: 'ask', approvalId: 'a1' }));
const stateAt = (next) =>
  fc
    .record({
      next,
      turn: small,
      answer: fc.option(fc.record({ approvalId: one('a1'), decision }), { nil: undefined }),
    })
    .map(({ answer, ...rest }) => ({ ...initialState(BASE, {}), ...rest, tries: { attempt: 1, answer } }));

const FACTS = {
  inherited: { from: one({ turn: 1, workedMs: 5 }) },
  opened: { execution, workspace: one(WORKSPACE) },
  admitted: {},
  refused: {},
  attemptBegan: { execution, state: stateAt(work), name: one('work') },
  doing: { reason },
  attemptEnded: {},
  waited: { execution, why, reason, until: small },
  paused: { execution, objection: one(undefined, { at: '1/1', why: 'it had been cancelled' }) },
  redone: { turns: small },
  reset: {
    execution,
    standing: fc.record({ paused: one(true), state: stateAt(fc.oneof(still, work)) }),
    asked: fc.option(approval, { nil: undefined }),
  },
  finishing: { execution },
  ended: { state: one(...FINAL_STATES), reason },
  removed: { what: one({ worktree: true }, { output: true }) },
  cancelAsked: { by },
  controlled: { act: one('pause', 'interrupt', 'resume'), by },
  controlLost: { pausing: fc.boolean(), held: fc.boolean() },
  steered: { by, text: reason, interrupts: fc.boolean() },
  steeringCarried: { messages: one([{ by: 'ann', text: 'Use tabs.' }]) },
  itemWorked: { ms: small },
  steeringHeard: { moreSteps: fc.boolean() },
  asked: { approval },
  answerGiven: { id: one('a1', 'a2'), given: one(undefined, { decision: 'approved', by: 'ann' }) },
  answered: { decision, by },
  rerunClaimed: { rerunId: one('next', null) },
  rerun: { by, rerunId: one('next') },
  accepted: { how: fc.constantFrom('accept', 'hand') },
  raced: { candidates: one([{ label: 'candidate 1', runId: 'c1', state: null, value: null, won: false }]) },
  won: { plan: one('digest'), steering: one([]) },
  checkpointed: { position, gates: one([{ name: 'tests', level: 1, status: 'pending' }]) },
  moved: { position },
  gateAnswered: { gate: one({ name: 'tests', level: 1, status: 'passed' }) },
  gateStarted: { gate: one('ci'), commit: one('a', 'b') },
  gatePending: { reason, until: small },
  confirmed: { confirmation: one({ status: 'confirmed' }) },
  doubtsMet: { told: one(['d1'], ['d2']) },
  itemsCounted: { items: one({ total: 2, ended: {} }) },
  itemEnded: { state: one(...FINAL_STATES) },
  delivered: { index: fc.nat(1), commit: one('a'), progress: one({ name: 'push', status: 'done' }) },
  spent: { usage: fc.record({ costUsd: small }) },
  worked: { ms: small },
  noted: { notes: one({ advice: 'Try setup.' }) },
  startedFrom: { home: one('home'), checkout: one('/repo') },
  noHost: { reason, patienceMs: small },
  hosted: { id: one('h1', 'h2'), name: one('worker') },
  arrived: { gitDir: one('/clone'), worktree: one('/worktree') },
};

const changes = fc.array(
  fc.oneof(...Object.entries(FACTS).map(([kind, facts]) => fc.record({ kind: one(kind), ...facts }))),
  { minLength: 60, maxLength: 150 },
);

function frozen(value) {
  if (typeof value === 'object' && value !== null) for (const each of Object.values(value)) frozen(each);
  return Object.freeze(value);
}

/** The changes that were taken. Every record is frozen through, so a rule that writes to one throws. */
function play(list) {
  let run = frozen(newRun('run', 'digest', PLAN, {}));
  return list.flatMap((change, now) => {
    const before = run;
    try {
      const { events, approvals, run: after } = applyChange(before, change, now);
      run = frozen(after);
      return { before, change, after, events, approvals, now };
    } catch (error) {
      if (error instanceof ImpossibleChange || error instanceof PawlError) return [];
      throw error;
    }
  });
}

const SETTINGS = { seed: 2026, numRuns: 300 };
const lives = fc.sample(changes, SETTINGS).map(play);

function always(name, check) {
  test(name, () => {
    for (const life of lives) for (const move of life) assert.ok(check(move, life), JSON.stringify(move));
  });
}

const has = (events, type) => events.some((event) => event.type === type);

test('every change is played, and taken at times', () => {
  const taken = new Set(lives.flat().map(({ change }) => change.kind));
  expect([...taken].sort()).toEqual(Object.keys(RULES).sort());
});

always(
  'a run has an end time exactly when its state is final',
  ({ after }) => isFinal(after.state) === (after.endedAt !== null),
);

always(
  'an ended run has no attempt, no open question and no pause to come',
  ({ after }) => !isFinal(after.state) || (!after.busy && !after.approval && !after.pausing),
);

always('a paused run is not also about to pause', ({ after }) => after.state !== 'paused' || !after.pausing);

always('only `ended` ends a run, and it says so once', ({ before, change, after, events }) => {
  const ends = !isFinal(before.state) && isFinal(after.state);
  return ends === (change.kind === 'ended') && ends === has(events, 'loop.finished');
});

always(
  'an ended run keeps its result, unless the workflow revives it with a warning',
  ({ before, change, after, events }) => {
    if (!isFinal(before.state)) return true;
    if (isFinal(after.state)) return after.state === before.state && after.reason === before.reason;
    return change.execution !== undefined && has(events, 'loop.notice') && !after.removed.worktree;
  },
);

always(
  'the lease, the cost and the working time never go down',
  ({ before, change, after }) =>
    change.kind === 'inherited' ||
    (after.lease >= before.lease &&
      after.usage.costUsd >= before.usage.costUsd &&
      after.workedMs >= before.workedMs),
);

always('a new attempt or a new host shuts the last one out', ({ before, change, after }) => {
  const replaced = before.host && before.host.id !== after.host.id;
  return (
    after.lease - before.lease ===
    Number(Boolean(replaced) || ['attemptBegan', 'finishing'].includes(change.kind))
  );
});

always(
  'a run keeps its base, and has a checkpoint from then on',
  ({ before, after }) =>
    (!before.workspace || after.workspace.base === before.workspace.base) &&
    (!after.workspace || after.position),
);

always(
  'the events tell of each question that opens or closes',
  ({ before, change, after, events, approvals }) => {
    let open = before.approval?.id;
    const told = events.filter(({ type }) => type.startsWith('approval.'));
    for (const { type, data } of told) {
      if (open !== (type === 'approval.requested' ? undefined : data.approvalId)) return false;
      open = type === 'approval.requested' ? data.approvalId : undefined;
    }
    const saved = change.kind === 'answerGiven' ? Number(open === change.id) : told.length;
    return open === after.approval?.id && saved === approvals.length;
  },
);

always('the same change gives the same record', ({ before, change, after, now }) => {
  assert.deepEqual(applyChange(before, change, now).run, after);
  return true;
});

const opened = applyChange(
  newRun('run', 'digest', PLAN, {}),
  { kind: 'opened', workspace: WORKSPACE },
  0,
).run;

test.for([
  ['retry', 'running'],
  ['limit', 'waiting'],
  ['poll', 'waiting'],
])('a wait for a %s is %s, after a Reset too', ([why, state]) => {
  const next = { kind: 'wait', why, reason: 'Soon' };
  const standing = { paused: false, state: { ...initialState(BASE, {}), next } };
  expect(applyChange(opened, { ...next, kind: 'waited', until: 1 }, 0).run.state).toBe(state);
  expect(applyChange(opened, { kind: 'reset', standing }, 0).run.state).toBe(state);
});

test.for([
  [{ kind: 'opened', workspace: WORKSPACE }, 'opened needs no base'],
  [{ kind: 'ended', state: 'success' }, 'ended needs an attempt'],
  [{ kind: 'gateAnswered', gate: {} }, 'gateAnswered needs an attempt'],
  [{ kind: 'answered', decision: 'approved' }, 'no question open'],
])('an open run with no attempt refuses %j', ([change, words]) => {
  expect(() => applyChange(opened, change, 0)).toThrow(words);
});
