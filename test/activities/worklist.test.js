/** The moments in a worklist's life that are too short to hit from outside, on a real store. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { Journal, leasedWriter } from '../../src/activities/attempt/journal.ts';
import { inheritItems } from '../../src/activities/run/rerun.ts';
import { latestWork, Worklist } from '../../src/activities/worklist/worklist.ts';
import { oneMachine } from '../../src/run/hosting.ts';
import { newRun } from '../../src/run/record.ts';
import { Store } from '../../src/store/store.ts';

const PLAN = { name: 'loop', steps: [], gates: [], deliver: [], notify: [], stop: { maxTurns: 1 } };
const hosting = oneMachine('home');
let dir;
let store;

beforeEach(async () => {
  dir = mkdtempSync(join(tmpdir(), 'pawl-worklist-'));
  store = await Store.open(join(dir, 'store.db'));
});

afterEach(async () => {
  await store.close();
  rmSync(dir, { recursive: true });
});

async function addRun(id, fields = {}, leases = []) {
  const run = { ...newRun(id, 'digest', PLAN, {}), workspace: { base: 'base', baseTree: 'tree' }, ...fields };
  await store.runs.create(run);
  for (const lease of leases) await store.steps.begin(id, { lease, state: { serial: lease, turn: 1 } });
  return run;
}

async function addList(items, closed = []) {
  const run = await addRun('list', { busy: true, items: { total: items.length, ended: {} } });
  await store.items.save(
    'list',
    items.map((item, index) => ({ index, ...item })),
  );
  const services = { store, hosting, engine: { hasClosed: async (id) => closed.includes(id) } };
  const journal = new Journal(leasedWriter(store, run));
  return new Worklist({ run, plan: PLAN, services, journal }, { concurrency: 2, separate: false });
}

const standings = async (id) => (await store.items.of(id)).map(({ status, state }) => state ?? status);

test("a merge that was stopped before its first step leaves the item's work with the run before it", async () => {
  await addRun('passed', { state: 'success', lease: 4 }, [1, 2, 3]);
  await addRun('stopped', { state: 'cancelled', lease: 5 }, [1, 2]);
  await addRun('begun', { state: 'cancelled', lease: 6 }, [1, 2, 5]);
  const holder = async (runId) =>
    (await latestWork({ services: { store, hosting } }, { runId, continues: 'passed' })).id;
  expect(await Promise.all(['unrecorded', 'stopped', 'begun'].map(holder))).toEqual([
    'passed',
    'passed',
    'begun',
  ]);
});

test('an item whose workflow ended with no record has failed, and one that has yet to begin is waited for', async () => {
  const list = await addList(
    ['lost', 'slow'].map((runId) => ({ status: 'running', runId })),
    ['lost'],
  );
  await list.collect();
  expect(await standings('list')).toEqual(['failed', 'running']);
});

test('an item that had passed is not merged once a Reset has taken its success back', async () => {
  await addRun('ended', { state: 'stalled' });
  await addRun('live');
  const list = await addList(['ended', 'live'].map((runId) => ({ status: 'passed', runId })));
  await list.merge();
  expect(await standings('list')).toEqual(['stalled', 'running']);
  expect(list.tip.commit).toBe('base');
});

test.each([
  ['the same gates', false, {}, ['success', 'no-op', 'open']],
  ['other gates', true, {}, ['open', 'open', 'open']],
  ['other gates, with separate items', true, undefined, ['success', 'open', 'open']],
])('what a rerun keeps under %s', async (_, recheck, tip, kept) => {
  await addList(['success', 'no-op', 'failed'].map((state) => ({ status: 'ended', state })));
  await addRun('rerun', { workspace: null });
  const first = { ...(await store.runs.get('list')), tip };
  await store.change('rerun', (change) => inheritItems(change, first, recheck));
  expect(await standings('rerun')).toEqual(kept);
});
