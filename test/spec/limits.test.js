import { expect, test } from 'vitest';
import { limitsOf } from '../../src/spec/limits.ts';
import { describeLimits } from '../../src/view/words.ts';
import { planOf, SMALLEST } from './helpers.js';

const UNPRICED = 'for a model with no price,';

test.each([
  ['', `$25.00 a run, $100.00 a day; ${UNPRICED} 25.00M tokens a run, 100.00M tokens a day`],
  ['stop: { maxCostUsd: 2, perDay: { maxCostUsd: none } }', `$2.00 a run; ${UNPRICED} 25.00M tokens a run`],
  ['stop: { maxCostUsd: 60, perDay: { maxCostUsd: none } }', `$60.00 a run; ${UNPRICED} 60.00M tokens a run`],
  ['stop: { maxCostUsd: none }', `$100.00 a day; ${UNPRICED} 100.00M tokens a day`],
  ['stop: { maxTokens: none }', '$25.00 a run, $100.00 a day'],
  [
    'stop: { maxTokens: 500 }',
    `$25.00 a run, 500 tokens a run, $100.00 a day; ${UNPRICED} 100.00M tokens a day`,
  ],
  ['stop: { maxCostUsd: none, perDay: { maxCostUsd: none } }', 'no limit on cost or tokens'],
  ['forEach: { run: ls }\nstop: { maxTokens: none }', '$25.00 an item, $100.00 a day'],
  ['forEach: { run: ls }\nstop: { maxTokens: none, maxCostUsd: 500 }', '$500.00 a run, $100.00 a day'],
])('a triggered run of a spec with %j', (keys, words) => {
  expect(describeLimits(limitsOf(planOf(SMALLEST + keys), { run: true, day: true }))).toBe(words);
});

test('only what the spec wrote is strict, and holds without defaults', () => {
  const plan = planOf(`${SMALLEST}stop: { maxCostUsd: 2 }`);
  const written = [{ of: 'costUsd', over: 'run', most: 2, strict: true }];
  expect(limitsOf(plan, { run: false, day: false })).toEqual(written);
  expect(limitsOf(plan, { run: true, day: true }).filter(({ strict }) => strict)).toEqual(written);
});
