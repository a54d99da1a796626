import { describe, expect, test } from 'vitest';
import { newRun } from '../../src/run/record.ts';
import { useDatabases } from '../support/postgres.js';
import { setFields } from '../support/records.js';

const plan = {
  name: 'nightly',
  specPath: '/loop.yaml',
  steps: [],
  gates: [],
  deliver: [],
  stop: { maxTurns: 3 },
};
const workspace = { repository: 'shop', checkout: '/home/me/private/shop', baseTree: 'base' };
const databases = useDatabases();

describe.each(databases.dialects)('on %s', (dialect) => {
  async function storeOf(runs) {
    const store = await databases.open(await databases.create(dialect));
    for (const [at, [id, fields]] of Object.entries(runs).entries()) {
      const ended = { state: 'no-op', reason: 'Nothing to do.', startedAt: at + 1, endedAt: at + 1 };
      await store.runs.create({ ...newRun(id, '', plan, {}), ...ended, workspace, ...fields });
    }
    return store;
  }

  test('lists and searches by what a row shows, newest first', async () => {
    const store = await storeOf({
      a: { loop: 'old', state: 'blocked', reason: 'Größe of 数据库?\nhidden detail' },
      b: { state: 'failed', trigger: { kind: 'webhook', key: 'issue-42' } },
      c: { state: 'running', endedAt: null, usage: { costUsd: 2 } },
      d: { parent: 'c', state: 'failed', usage: { costUsd: 2 } },
      e: { state: 'failed', turn: 1 },
    });
    const found = async (filter) => (await store.listing.runs(filter)).map(({ id }) => id).join('');
    const searches = { GRÖ: 'a', 据库: 'a', 'webh 42': 'b', 'shop failed': 'edb', 'old failed': '' };
    for (const search of ['private', 'hidden', `'"*:&|!(\0`, 'nightly OR NEAR(old)']) searches[search] = '';
    for (const [search, ids] of Object.entries(searches))
      expect([search, await found({ search })]).toEqual([search, ids]);
    expect(await found({ parent: null, states: ['blocked', 'failed'], limit: 2 })).toBe('eb');
    expect(
      await found({ search: 'shop', loop: 'nightly', states: ['failed', 'running'], startedSince: 3 }),
    ).toBe('edc');
    expect(await found({ search: 'failed', limit: 2 })).toBe('ed');
    expect(await store.listing.loopNames()).toEqual(['nightly', 'old']);

    await setFields(store, 'c', { state: 'stalled', reason: 'No progress.', endedAt: 9 });
    expect([await found({ search: 'progress' }), await found({ search: 'running' })]).toEqual(['c', '']);
    expect((await store.listing.endedSince(2)).sort((x, y) => x.state.localeCompare(y.state))).toEqual([
      { state: 'failed', runs: 1, priced: 0, cost: null },
      { state: 'stalled', runs: 1, priced: 1, cost: 2 },
    ]);
  });

  test('counts a no-op among the spenders only if an agent ran', async () => {
    const { listing } = await storeOf({
      idle: {},
      paid: { turn: 1, usage: { costUsd: 1 } },
      unpriced: { turn: 1 },
    });
    expect((await listing.spendersSince(0)).map(({ id }) => id).sort()).toEqual(['paid', 'unpriced']);
  });

  test('folds loose ends, and drops those that are accepted, dismissed, continued or got past', async () => {
    const success = { state: 'success', position: { tree: 'new' } };
    const store = await storeOf({
      past: { state: 'blocked' },
      first: success,
      second: success,
      third: success,
      pushed: { ...success, deliveries: [{ status: 'done' }] },
      a: { state: 'blocked', item: 'one' },
      b: { state: 'blocked', item: 'one' },
      c: { state: 'blocked', item: 'two' },
      refused: { refused: true },
    });
    const folds = async (kind) =>
      (await store.looseEnds.folds(kind, 9, 2)).folds.map(({ count, runs }) => [
        count,
        ...runs.map(({ id }) => id),
      ]);
    expect(await folds('blocked')).toEqual([
      [1, 'c'],
      [2, 'b', 'a'],
    ]);
    expect((await store.looseEnds.folds('blocked', 1, 1)).more).toBe(1);
    expect(await folds('success')).toEqual([[3, 'third', 'second']]);

    await store.looseEnds.dismiss('b');
    await store.apply('b', { kind: 'removed', what: { worktree: true } });
    expect(await folds('blocked')).toEqual([[1, 'c']]);
    expect((await store.looseEnds.blockedLike(await store.runs.get('a'))).id).toBe('b');
    await store.apply('third', { kind: 'accepted', how: 'accept' });
    const continues = { of: 'second', kin: ['second'] };
    await store.runs.create({ ...(await store.runs.get('second')), id: 'more', continues, endedAt: 20 });
    expect(await folds('success')).toEqual([
      [1, 'more'],
      [1, 'first'],
    ]);
    expect(await folds('blocked')).toEqual([[1, 'c']]);
    await store.runs.create({ ...(await store.runs.get('past')), id: 'idle', state: 'no-op', endedAt: 21 });
    expect(await folds('blocked')).toEqual([]);
  });

  test("has a worklist whose blocked item has no run, and a blocked round until its pull request's end", async () => {
    const list = { state: 'blocked', items: { total: 3, ended: { blocked: 1 } } };
    const store = await storeOf({
      spokenFor: list,
      conflict: { ...list, itemConflict: true },
      round: { state: 'blocked', continues: { of: 'first', kin: ['first'] } },
    });
    const open = async () =>
      (await store.looseEnds.folds('blocked', 9, 9)).folds.flatMap(({ runs }) => runs.map(({ id }) => id));
    const rounds = [{ runId: 'round' }];
    await store.pulls.save({ id: 'pull', loop: '', branch: '', state: 'open', openedAt: 1, rounds });
    await store.changePull('pull', () => ({ status: 'Waiting' }));
    expect(await open()).toEqual(['round', 'conflict']);
    await store.changePull('pull', () => ({ state: 'merged' }));
    expect(await open()).toEqual(['conflict']);
  });
});
