import { describe, expect, test } from 'vitest';
import { Dispatcher } from '../../src/engine/triggers/dispatcher.ts';
import { Workers } from '../../src/fleet/workers.ts';
import { planOf, SMALLEST } from '../spec/helpers.js';
import { POSTGRES, useDatabases } from '../support/postgres.js';

const databases = useDatabases();

describe.skipIf(!POSTGRES)('two hosts that read the queue together', () => {
  test('start no more runs than one would', async () => {
    const store = await databases.open(await databases.create('postgres'));
    await store.loops.save({ name: 'loop', plan: await store.blobs.put(planOf(SMALLEST)), paused: null });
    for (let id = 0; id < 10; id++) await store.arrivals.add('loop', { id: `${id}`, order: 'order' });

    const started = new Set();
    const look = (meanwhile) => {
      const start = async (_, { workflowId }) => {
        started.add(workflowId);
        if (started.size === 1) await meanwhile?.();
      };
      return new Dispatcher(4).look({
        store,
        hosting: { shared: true, workers: () => new Workers(store.db).list() },
        temporal: { workflow: { start } },
      });
    };
    await look(look);
    expect(started.size).toBe(4);
    expect(await store.arrivals.count('loop', 'queued')).toBe(6);
  });
});
