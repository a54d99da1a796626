import { expect, test } from 'vitest';
import { applyChange } from '../../src/run/apply.ts';
import { familiesOf, hasUnacceptedWork } from '../../src/run/family.ts';
import { newRun } from '../../src/run/record.ts';
import { initialState } from '../../src/workflows/state.ts';
import { BARE_PLAN as plan } from '../support/records.js';

const run = (id, more) => ({
  ...newRun(id, 'digest', plan, {}),
  state: 'success',
  endedAt: 1,
  workspace: { base: 'base', baseTree: 'base' },
  position: { commit: id, tree: id, files: null },
  ...more,
});
const accepted = { acceptedAt: 2 };
const unchanged = { position: { commit: 'base', tree: 'base' } };
const stopped = { state: 'cancelled' };
const then = (id) => ({ successor: { id, at: 2 } });
const rerunOf = (id) => ({ lineage: [{ id }] });
const item = { parent: 'b', absorbed: true };
const candidate = { parent: 'b', candidate: {} };

/** The runs are called a, b and c. */
function firstHasWork(fields) {
  const runs = fields.map((more, index) => run('abc'[index], more));
  return hasUnacceptedWork(runs[0], new Map(runs.map((each) => [each.id, each])));
}

test('children, reruns, forks and continuations are one family, in any order and through a run that is gone', () => {
  const runs = [
    run('fork', { lineage: [{ id: 'gone' }] }),
    run('alone'),
    run('later-item', { parent: 'rerun', lineage: [{ id: 'item' }] }),
    run('round', { continues: { of: 'rerun' } }),
    run('item', { parent: 'list' }),
    run('other-fork', { lineage: [{ id: 'gone' }] }),
    run('rerun', { lineage: [{ id: 'list' }] }),
    run('list'),
  ];
  const families = [['alone'], ['fork', 'other-fork'], ['item', 'later-item', 'list', 'rerun', 'round']];
  for (const order of [runs, runs.toReversed()])
    expect(
      familiesOf(order)
        .map((family) => family.map(({ id }) => id).sort())
        .sort(),
    ).toEqual(families);
});

test.each([
  ['it never had a checkpoint', { position: null }],
  ['it changed nothing', unchanged],
  ['it was accepted, though it stopped short', { ...accepted, ...stopped }],
  [
    'the rerun of its rerun was accepted',
    then('b'),
    { ...rerunOf('a'), ...then('c') },
    { ...rerunOf('b'), ...accepted, ...stopped },
  ],
  ['its continuation was accepted', then('b'), { continues: { of: 'a' }, ...accepted }],
  [
    'it added nothing to the accepted run that it continues',
    { continues: { of: 'b' }, position: { tree: 'b' }, ...stopped },
    accepted,
  ],
  ['its worklist succeeded and was accepted', item, accepted],
  [
    "its worklist's rerun succeeded and was accepted",
    item,
    { ...stopped, ...then('c') },
    { ...rerunOf('b'), ...accepted },
  ],
  [
    "it lost a race whose winner's work was accepted",
    { ...candidate, ...stopped },
    { ...accepted, ...stopped },
  ],
])('a run is settled if %s', (_, ...fields) => {
  expect(firstHasWork(fields)).toBe(false);
});

test.each([
  ['nobody accepted it', {}],
  ['its last changes could not be committed', { ...accepted, ...unchanged, uncommitted: true }],
  ['its rerun has no record', then('b')],
  ['only the run before it was accepted', { lineage: [{ id: 'b' }] }, { ...accepted, ...then('a') }],
  ['only a fork of it was accepted', { reruns: ['b'] }, { ...accepted, lineage: [{ id: 'a' }] }],
  ['its accepted rerun has lost its changes', then('b'), { ...rerunOf('a'), ...accepted, ...unchanged }],
  [
    'the accepted round after it went on from an earlier run',
    { continues: { of: 'c' }, ...stopped, ...then('b') },
    { continues: { of: 'c' }, ...accepted },
    accepted,
  ],
  [
    'its rerun failed before it had the work, and the next began anew',
    then('b'),
    { position: null, ...then('c') },
    { ...rerunOf('b'), ...accepted },
  ],
  ['it added nothing to a run that nobody accepted', { continues: { of: 'b' }, position: { tree: 'b' } }, {}],
  ['it is a separate item', { parent: 'b', absorbed: false }, accepted],
  ['it is an item that ended badly', { ...item, ...stopped }, accepted],
  ['its accepted worklist may have stopped before merging it', item, { ...accepted, ...stopped }],
  [
    "its worklist's accepted rerun stopped too",
    item,
    then('c'),
    { ...rerunOf('b'), ...accepted, ...stopped },
  ],
  ['its accepted race had no winner', candidate, { ...accepted, ...unchanged, ...stopped }],
])('a run has unaccepted work if %s', (_, ...fields) => {
  expect(firstHasWork(fields)).toBe(true);
});

test('a run that a Reset brings back to work is no longer accepted', () => {
  const ended = run('a', accepted);
  const resetTo = (kind) => {
    const state = { ...initialState(ended.position, {}), turn: 1, next: { kind, index: 0 } };
    return applyChange(ended, { kind: 'attemptBegan', execution: 'reset', state, name: 'work' }, 3).run;
  };
  expect(hasUnacceptedWork(resetTo('step'), new Map())).toBe(true);
  expect(hasUnacceptedWork(resetTo('deliver'), new Map())).toBe(false);
});
