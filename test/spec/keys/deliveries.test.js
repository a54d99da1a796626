import { expect, test } from 'vitest';
import { errorsOf, planOf, SMALLEST } from '../helpers.js';

const spec = (keys, more = '') => `${SMALLEST}${more}deliver:\n  - pullRequest: ${keys}\n`;
const USUAL = {
  checks: true,
  reviews: true,
  conflicts: true,
  maxRounds: 5,
  everyMs: 120_000,
  forMs: 14 * 86_400_000,
};

test.each([
  ['{}', undefined],
  ['{ follow: false }', undefined],
  ['{ follow: true }', USUAL],
  [
    '{ follow: { reviews: false, every: 1m }, merge: rebase }',
    { ...USUAL, reviews: false, everyMs: 60_000, merge: 'rebase' },
  ],
  ['{ merge: squash }', { ...USUAL, checks: false, reviews: false, conflicts: false, merge: 'squash' }],
])('pullRequest: %s', (keys, follow) => expect(planOf(spec(keys)).deliver[0].follow).toEqual(follow));

test.each([
  [spec('{ follow: { every: 10ms } }'), /at least 1s/],
  [spec('{ follow: { maxRound: 3 } }'), /maxRounds/],
  [spec('{ merge: true }'), /squash/],
])('refuses %#', (text, words) => expect(errorsOf(text)).toEqual([expect.stringMatching(words)]));

test("a worklist's pull request can be followed", () =>
  expect(planOf(spec('{ follow: true }', 'forEach: { run: ls }\n')).deliver[0].follow).toEqual(USUAL));
