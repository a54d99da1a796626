import { expect, test } from 'vitest';
import { oneATurn } from '../../src/server/turns.ts';

test('a crowd goes on in order, and other work gets in between', async () => {
  const queueUp = oneATurn();
  const order = [];
  setImmediate(() => setImmediate(() => order.push('other')));
  await Promise.all(
    [1, 2, 3].map(async (caller) => {
      await queueUp();
      order.push(caller);
    }),
  );
  expect(order).toEqual([1, 'other', 2, 3]);
});
