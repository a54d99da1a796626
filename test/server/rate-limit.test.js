import { expect, it } from 'vitest';
import { RateLimit } from '../../src/server/rate-limit.ts';

it('lets a burst through, then the steady rate, for each key apart', () => {
  const limit = new RateLimit({ burst: 3, perSecond: 2 });
  const at = (ms, times, key = 'a') => Array.from({ length: times }, () => limit.allows(key, ms));
  expect(at(0, 4)).toEqual([true, true, true, false]);
  expect(at(0, 1, 'b')).toEqual([true]);
  expect(at(1000, 3)).toEqual([true, true, false]);
  expect(at(60_000, 4)).toEqual([true, true, true, false]);
});
