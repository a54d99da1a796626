import { expect, test } from 'vitest';
import { DriftWatch } from '../../src/engine/drift.ts';

/** The store has these runs as live, and Temporal lists none as running. */
function watchOf(ids, getHandle) {
  const runs = {
    liveIds: async () => ids,
    get: async () => ({ execution: 'first', lease: 1, endedAt: null }),
  };
  const workflow = { count: async () => ({ count: 0 }), list: () => [], getHandle };
  return new DriftWatch({ store: { runs }, temporal: { workflow }, hosting: { taskQueue: 'queue' } });
}

const described = (runId, name) => async () => ({ runId, status: { name } });

test('a run that cannot be asked where it stands does not keep the others from being ended', async () => {
  const handles = {
    mute: { describe: described('second', 'RUNNING'), query: () => Promise.reject(new Error('No answer.')) },
    gone: { describe: described('first', 'TERMINATED') },
  };
  const found = [];
  const look = async () => {
    for await (const drift of watchOf(['mute', 'gone'], (id) => handles[id]).look()) found.push(drift);
  };
  await expect(look()).rejects.toThrow('No answer.');
  expect(found).toMatchObject([{ runId: 'gone', kind: 'ended', ending: { state: 'cancelled' } }]);
});

test('a failed run that is reset just then is not waited for', async () => {
  const awaited = [];
  const getHandle = (_, execution = 'the latest') => ({
    describe: described('first', 'FAILED'),
    result: async () => awaited.push(execution),
  });
  await watchOf(['run'], getHandle).look().next();
  expect(awaited).toEqual(['first']);
});
