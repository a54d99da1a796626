import { expect, it } from 'vitest';
import { formatDuration, parseDuration } from '../../src/spec/duration.ts';

it.each([
  ['200ms', 200],
  ['90s', 90_000],
  ['1.1s', 1100],
  ['1h30m', 5_400_000],
  ['1h 30m', 5_400_000],
  ['365d', 31_536_000_000],
  ['0', 0],
])('reads %s', (text, ms) => {
  expect(parseDuration(text)).toBe(ms);
});

it.each(['', '90', '1h30', '-1s', '5M', '1e3s', 's', '366d'])('does not read %j', (text) => {
  expect(parseDuration(text)).toBeUndefined();
});

it.each([
  [0, '0ms'],
  [340, '340ms'],
  [999.7, '1s'],
  [4230, '4.2s'],
  [59_970, '1m'],
  [192_000, '3m12s'],
  [3_599_700, '1h'],
  [7_200_000, '2h'],
  [93_600_000, '1d2h'],
])('writes %d ms as %s', (ms, text) => {
  expect(formatDuration(ms)).toBe(text);
});
