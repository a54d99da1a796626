/** The figures are the makers' list prices, in USD a million tokens. */
import { expect, test } from 'vitest';
import { usageOf } from '../../src/runtimes/prices.ts';

const TOKENS = { input: 100_000, cacheRead: 80_000, cacheWrite: 10_000, output: 1000 };
/** 3 fresh, 0.30 read, 3.75 written and 15 out. */
const SONNET = 0.03 + 0.024 + 0.0375 + 0.015;

test.each([
  ['claude-sonnet-4-5-20250929', SONNET],
  ['claude-sonnet-4-5@20250929', SONNET],
  ['global.anthropic.claude-sonnet-4-5-20250929-v1:0', SONNET],
  ['anthropic/claude-sonnet-4-5', SONNET],
  ['openrouter/anthropic/claude-sonnet-4.5', SONNET],
  ['our-proxy/claude-sonnet-4-5', SONNET],
  // It has no rate for a write, which is then fresh input.
  ['gpt-5.5', 0.1 + 0.04 + 0.03],
])('%s is priced, each token once', (model, usd) => {
  expect(usageOf(TOKENS, model)).toEqual({
    inputTokens: 100_000,
    cachedInputTokens: 80_000,
    outputTokens: 1000,
    costUsd: expect.closeTo(usd, 9),
  });
});

test.each([
  undefined,
  '',
  'no-such-model',
  'gpt-7-unheard',
  'ollama/deepseek-r1',
  'lmstudio/openai/gpt-oss-20b',
  'a/',
])('%j has no price', (model) =>
  expect(usageOf(TOKENS, model, 0)).toMatchObject({ costUsd: null, unpricedTokens: 101_000 }),
);

test.each([
  ['claude-sonnet-9-9[1m]', 'claude-sonnet-5-5'],
  ['anthropic/claude-haiku-4-9-20270101', 'claude-haiku-4-5'],
  ['gpt-6.9-sol', 'gpt-6.1-sol'],
  ['gpt-5.9-mini', 'gpt-5.4-mini'],
])('%s, which is newer than the table, is priced as %s', (model, earlier) => {
  expect(usageOf(TOKENS, model).costUsd).toBeGreaterThan(0);
  expect(usageOf(TOKENS, model)).toEqual(usageOf(TOKENS, earlier));
});

test("a runtime's own figure comes first, unless it is 0", () => {
  expect([7, 0].map((told) => usageOf(TOKENS, 'gpt-5.5', told).costUsd)).toEqual([7, expect.closeTo(0.17)]);
});

test("a long prompt's rate is for one request, and not for a sum of many", () => {
  const cost = (summed) => usageOf({ input: 1e6, cacheRead: 0, output: 0, summed }, 'gpt-5.5').costUsd;
  expect([cost(false), cost(true)]).toEqual([10, expect.closeTo(5, 9)]);
});

test('figures that do not add up throw nothing', () => {
  const cost = (tokens) => usageOf(tokens, 'claude-sonnet-4-5').costUsd;
  expect(cost({ input: 1000, cacheRead: 5000, cacheWrite: 10, cacheWriteHour: 99, output: 0 })).toBeCloseTo(
    0.0003,
    9,
  );
  expect(cost({ input: 10, cacheRead: -1, output: 0 })).toBeNull();
});
