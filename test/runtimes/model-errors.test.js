import { expect, test } from 'vitest';
import { kindOfModelError, resetOfModelError } from '../../src/runtimes/failures.ts';

test.for([
  ['Your credit balance is too low to access the API.', 400, 'billing'],
  ['You have hit your usage limit. Buy credits, or try again later.', undefined, 'usage-limit'],
  ['prompt is too long: 250000 tokens > 200000 maximum', 400, 'context'],
  ['invalid x-api-key', undefined, 'auth'],
  ['The rate limiter is down.', 503, 'transient'],
  ['Something new.', 400, 'rejected'],
  ['Something new.', 422, 'rejected'],
  ['Something new.', 408, 'transient'],
  ['Something new.', 429, 'usage-limit'],
  ['Something new.', undefined, 'transient'],
])('takes "%s" (%s) for %s', ([text, status, kind]) => {
  expect(kindOfModelError(text, status)).toBe(kind);
});

test('reads a reset time from a header, a field or an estimate', () => {
  const minutes = (...args) => Math.round((resetOfModelError(...args) - Date.now()) / 60_000);
  expect(minutes('', '7200')).toBeCloseTo(120, -1);
  expect(minutes('Try again in ~90 min.')).toBeCloseTo(90, -1);
  expect(resetOfModelError('{"resets_at":4102444800}')).toBe(4102444800_000);
  expect(resetOfModelError('429 Too Many Requests')).toBeUndefined();
});
