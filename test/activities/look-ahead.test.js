import { expect, test } from 'vitest';
import { lookAhead, wasLeftClean } from '../../src/activities/workspace/holding.ts';

const worktree = (path, isClean = async () => true) => ({ path, isClean });

test('a clean look spares only the very next attempt its search, and only once', async () => {
  const [next, later] = [worktree('next'), worktree('later')];
  lookAhead(next, 4);
  lookAhead(later, 4);
  expect([await wasLeftClean(next, 5), await wasLeftClean(next, 5)]).toEqual([true, false]);
  expect(await wasLeftClean(later, 6)).toBe(false);
});

test('a look that failed says nothing', async () => {
  const failing = worktree('failing', () => Promise.reject(new Error('git was killed')));
  lookAhead(failing, 1);
  expect(await wasLeftClean(failing, 2)).toBe(false);
});
