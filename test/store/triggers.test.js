import { describe, expect, test } from 'vitest';
import { Day } from '../../src/activities/attempt/budgets.ts';
import { refusalOf } from '../../src/activities/triggers/brakes.ts';
import { newRun } from '../../src/run/record.ts';
import { useDatabases } from '../support/postgres.js';
import { BARE_PLAN, setFields } from '../support/records.js';

const plan = { ...BARE_PLAN, stop: {}, workspace: {} };
const HOUR_MS = 3_600_000;
const databases = useDatabases();

describe.each(databases.dialects)('on %s', (dialect) => {
  async function open(...ids) {
    const store = await databases.open(await databases.create(dialect));
    const startedAt = Date.now() - 30 * HOUR_MS;
    for (const id of ids) await store.runs.create({ ...newRun(id, 'digest', plan, {}), startedAt });
    return { store, set: (id, fields) => setFields(store, id, fields) };
  }

  test('a lock has one holder, until it lets go or its attempt is over', async () => {
    const { store, set } = await open('a', 'b');
    const take = (id, lease = 0) => store.exclusively('locks', ({ locks }) => locks.take('x', { id, lease }));
    expect(await Promise.all([take('a'), take('b')])).toEqual([true, false]);
    await store.locks.release('x', { id: 'a', lease: 0 });
    expect([await take('b'), await take('a')]).toEqual([true, false]);

    await set('b', { lease: 1 });
    expect(await take('a')).toBe(true);
    await store.locks.release('x', { id: 'b', lease: 0 });
    expect(await take('b', 1)).toBe(false);
    await set('a', { state: 'paused' });
    expect(await take('b', 1)).toBe(true);
  });

  test("a run's id keeps its first start", async () => {
    const { starts } = (await open()).store;
    expect(await starts.add('id', { plan: 'one' })).toBe(true);
    expect(await starts.add('id', { plan: 'two' })).toBe(false);
    expect(await starts.get('id')).toEqual({ plan: 'one' });
  });

  test("hosts that ask together, and in any order, share the day's places", async () => {
    const location = await databases.create(dialect);
    const hosts = [await databases.open(location)];
    if (dialect === 'postgres') hosts.push(await databases.open(location));
    const limited = { ...plan, stop: { perDay: { maxRuns: 3 } } };
    const isLetIn = async (id, startedAt, store = hosts[0]) => {
      const run = { ...newRun(id, 'digest', limited, {}), startedAt, workspace: { repository: 'r' } };
      await store.runs.create(run);
      return (await refusalOf({ store }, run, limited)) === undefined;
    };
    const now = Date.now();
    expect(await isLetIn('first', now)).toBe(true);
    // Their hosts' clocks are behind, so each takes itself for the earliest.
    const rest = await Promise.all(
      [1, 2, 3, 4, 5, 6].map((n) => isLetIn(`run-${n}`, now - n * 1000, hosts[n % hosts.length])),
    );
    expect(rest.filter(Boolean)).toHaveLength(2);
    expect([await isLetIn('earliest', now - HOUR_MS), await isLetIn('first', now)]).toEqual([false, true]);
  });

  test("the day's cost follows runs that spend, end and start after the first look", async () => {
    const { store, set } = await open('own', 'old', 'ended', 'live');
    const usage = (costUsd) => ({ inputTokens: 0, outputTokens: 0, costUsd });
    await set('old', { usage: usage(100), state: 'success', endedAt: Date.now() - 25 * HOUR_MS });
    await set('ended', { usage: usage(1), state: 'failed', endedAt: Date.now() - HOUR_MS });
    await set('live', { usage: usage(2) });
    const day = new Day();
    const cost = (own) =>
      store.change(
        'own',
        async (change) => (await day.usage(change, { ...change.run, usage: usage(own) })).costUsd,
      );
    expect(await cost(0.5)).toBe(3.5);

    await set('live', { usage: usage(4), state: 'success', endedAt: Date.now() });
    await store.runs.create({ ...newRun('new', 'digest', plan, {}), usage: usage(8) });
    expect([await cost(0.75), await cost(0.75)]).toEqual([13.75, 13.75]);

    // Its host's clock is behind, or its record was held up.
    await store.runs.create({
      ...newRun('late', 'digest', plan, {}),
      startedAt: Date.now() - HOUR_MS,
      usage: usage(16),
    });
    expect(await cost(0.75)).toBe(29.75);
  });
});
