import { expect, test } from 'vitest';
import { foundAhead, isPristine, lookAhead } from '../../src/activities/workspace/look-ahead.ts';

const worktree = (path, isClean = async () => true) => ({ path, isClean });

test('a clean look spares only the very next attempt its search, and only once', async () => {
  const [next, later] = [worktree('next'), worktree('later')];
  lookAhead(next, 'clean', 4);
  lookAhead(later, 'clean', 4);
  expect(await foundAhead(next, 'pristine', 5)).toBeUndefined();
  expect([await foundAhead(next, 'clean', 5), await foundAhead(next, 'clean', 5)]).toEqual([true, undefined]);
  expect(await foundAhead(later, 'clean', 6)).toBeUndefined();
});

test('a look that failed says nothing', async () => {
  const failing = worktree('failing', () => Promise.reject(new Error('git was killed')));
  lookAhead(failing, 'clean', 1);
  expect(await foundAhead(failing, 'clean', 2)).toBeUndefined();
});

test('a gate that does not come straight after the checkpoint searches for ignored files again', async () => {
  const found = [['.pawl-run/'], ['.pawl-run/', 'dist/']];
  const built = { path: 'built', extras: async () => found.shift() };
  lookAhead(built, 'pristine', 1);
  expect(await isPristine(built, 3)).toBe(false);
});
