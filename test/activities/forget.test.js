import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { forgetRuns } from '../../src/activities/housekeeping/forget.ts';
import { isStarting } from '../../src/engine/rerun.ts';
import { Home } from '../../src/protocol/home.ts';
import { oneMachine } from '../../src/run/hosting.ts';
import { newRun } from '../../src/run/record.ts';
import { Store } from '../../src/store/store.ts';
import { scratchDir } from '../support/project.js';
import { BARE_PLAN as plan, setFields } from '../support/records.js';

const HOUR_MS = 3_600_000;

/** A store, beside a Temporal in which the workflows in `open` are running. */
async function stored() {
  const dir = scratchDir();
  const store = await Store.open(join(dir, 'store.db'));
  onTestFinished(() => store.close());
  const open = new Set();
  const getHandle = (id) => ({
    describe: async () => ({ status: { name: open.has(id) ? 'RUNNING' : 'FAILED' } }),
  });
  const engine = {
    isStarting: (successor) => isStarting({ temporal: { workflow: { getHandle } } }, successor),
  };
  const services = { store, engine, home: new Home(dir), hosting: oneMachine('home'), workerEnv: {} };
  const digest = await store.blobs.put(plan);
  const ended = { state: 'failed', endedAt: Date.now() - HOUR_MS, removed: { worktree: true } };
  return {
    store,
    open,
    add: (id, fields) => store.runs.create({ ...newRun(id, digest, plan, {}), ...ended, ...fields }),
    forget: () => forgetRuns(services, Date.now(), { unaccepted: true, dryRun: false }),
  };
}

test('a run stays while its successor is starting, however long that takes', async () => {
  const { store, open, add, forget } = await stored();
  const longAgo = Date.now() - HOUR_MS;
  await add('claimed', { successor: { id: 'unheard-of', at: Date.now() } });
  await add('queued', { successor: { id: 'without-worker', at: longAgo } });
  open.add('without-worker');
  await add('opening', { successor: { id: 'without-base', at: longAgo } });
  await add('without-base', { state: 'running', endedAt: null });
  await add('given-up', { successor: { id: 'lost', at: longAgo } });

  const { forgotten, remembered } = await forget();
  expect(forgotten).toEqual(['given-up']);
  expect(Object.fromEntries(remembered.map(({ id, reason }) => [id, reason]))).toEqual({
    claimed: 'It goes on as unheard-of, which is starting.',
    queued: 'It goes on as without-worker, which is starting.',
    opening: 'It goes on as without-base, which is starting.',
  });

  open.clear();
  await setFields(store, 'without-base', {
    state: 'failed',
    endedAt: Date.now(),
    removed: { worktree: true },
  });
  await forget();
  expect(await store.runs.ids()).toEqual(['claimed']);
});

test("a run stays for the day in which it counts against the rounds of its loop's pull requests", async () => {
  const { store, add, forget } = await stored();
  await add('today');
  await add('yesterday', { endedAt: Date.now() - 25 * HOUR_MS });
  await add('elsewhere', { loop: 'other' });
  const pull = { id: 'pull', loop: 'loop', branch: 'pawl/opener', state: 'open', openedAt: 1, rounds: [] };
  await store.pulls.save({ ...pull, following: { since: 1, rounds: 0 } });

  const { forgotten, remembered } = await forget();
  expect(forgotten.sort()).toEqual(['elsewhere', 'yesterday']);
  expect(remembered).toEqual([{ id: 'today', reason: "It counts towards its loop's limits for the day." }]);

  await store.pulls.save(pull);
  expect(await forget()).toEqual({ forgotten: ['today'], remembered: [] });
});
