import { join } from 'node:path';
import Database from 'libsql';
import { expect, onTestFinished, test } from 'vitest';
import { newRun } from '../../src/store/runs.ts';
import { LeaseLost, Store } from '../../src/store/store.ts';
import { scratchDir } from '../support/project.js';

const plan = { name: 'loop', specPath: '/loop.yaml', steps: [], gates: [], stop: { maxTurns: 1 } };
const notice = { level: 'info', message: 'hello' };

async function open(file = join(scratchDir(), 'store.db')) {
  const store = await Store.open(file);
  onTestFinished(() => store.close());
  await store.runs.create(newRun('run', 'digest', plan, {}));
  return store;
}

test('seq rises by one in each session, under concurrent writers and across restarts', async () => {
  const file = join(scratchDir(), 'store.db');
  for (const _ of ['first', 'second']) {
    const store = await open(file);
    const write = (index) =>
      store.change('run', (change) => change.emit('loop.notice', notice, `session ${index % 2}`));
    await Promise.all(Array.from({ length: 10 }, (_, index) => write(index)));
  }
  const events = await (await open(file)).events.ofRun('run', 0, 100);
  const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);
  expect(events.map(({ id }) => id)).toEqual(upTo(20));
  expect(events.filter(({ sessionId }) => sessionId === 'session 1').map(({ seq }) => seq)).toEqual(upTo(10));
});

test('a write under an old lease is refused whole', async () => {
  const store = await open();
  await store.change('run', ({ run }) => Object.assign(run, { lease: 2 }));
  await expect(store.change('run', (change) => change.emit('loop.notice', notice), 1)).rejects.toThrow(
    LeaseLost,
  );
  await expect(store.checkLease('run', 1)).rejects.toThrow(LeaseLost);
  expect(await store.events.ofRun('run', 0, 100)).toEqual([]);
});

test("a newer Pawl's store is refused", async () => {
  const file = join(scratchDir(), 'store.db');
  await open(file);
  new Database(file).exec('insert into migrations values (999)');
  await expect(Store.open(file)).rejects.toThrow(/newer Pawl.*Upgrade/);
});
