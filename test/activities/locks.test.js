import { expect, test } from 'vitest';
import { ActivityLock } from '../../src/activities/locks.ts';

test('housekeeping waits for an activity that is leaving, and never disturbs one that stays', async () => {
  const lock = new ActivityLock();
  let leave;
  const left = new Promise((resolve) => {
    leave = resolve;
  });
  const activity = lock.take('run', new AbortController().signal, (signal) =>
    left.then(() => signal.aborted),
  );
  await expect(lock.ifFree('run', async () => 'tidied')).rejects.toThrow('It is in use.');
  const tidying = lock.ifFree('run', async () => 'tidied');
  leave();
  expect(await Promise.all([activity, tidying])).toEqual([false, 'tidied']);
});
