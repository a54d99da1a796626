import { expect, test } from 'vitest';
import { resetTime } from '../../src/runtimes/reset-time.ts';

const NOW = Date.parse('2026-03-28T10:00:30Z');

test.for([
  ['Please try again in 20s.', 20_000],
  ['Please try again in 1m30.5s.', 90_500],
  ['Please try again in 250ms.', 250],
  ['Try again in 2 days, 3 hours and 4 minutes.', 183_840_000],
  ['Retry after 30 seconds', 30_000],
  ['Retry-After: 120', 120_000],
  ['Do not retry yet; your limit resets in 1 hour', 3_600_000],
])('reads the wait in %j', ([message, waitMs]) => {
  expect(resetTime(message, NOW)).toBe(NOW + waitMs);
});

test.for([
  ['Retry-After: Sat, 28 Mar 2026 12:00:00 GMT', '2026-03-28T12:00Z'],
  ['resets at 2026-03-28T14:00:00+02:00', '2026-03-28T12:00Z'],
])('reads the instant in %j', ([message, time]) => {
  expect(resetTime(message, NOW)).toBe(Date.parse(time));
});

test.for([
  ["You've hit your limit · resets 11:26am (UTC)", '2026-03-28T11:27Z'],
  ['Your limit will reset at 3pm (America/New_York).', '2026-03-28T19:01Z'],
  ['resets 12am (UTC)', '2026-03-29T00:01Z'],
  ['resets 12pm (UTC)', '2026-03-28T12:01Z'],
  ['resets 17:45 (Asia/Kolkata)', '2026-03-28T12:16Z'],
  // Tomorrow, when summer time has begun.
  ['resets 9am (Europe/Vienna)', '2026-03-29T07:01Z'],
  ['resets Apr 2 at 1pm (Europe/Vienna)', '2026-04-02T11:01Z'],
  ['resets Jan 3, 1:30pm (UTC)', '2027-01-03T13:31Z'],
  ['You will regain access on 2026-04-01 at 00:00 UTC.', '2026-04-01T00:01Z'],
  ['or try again at 8:15 PM.', '2026-03-28T11:16Z'],
  ['or try again at Dec 28th, 2026 1:00 PM.', '2026-12-28T04:01Z'],
  ['resets on April 1', '2026-03-31T15:01Z'],
])('waits to the end of the minute named in %j, with Tokyo as the local zone', ([message, time]) => {
  expect(resetTime(message, NOW, 'Asia/Tokyo')).toBe(Date.parse(time));
});

test('does not wait a day for a time that has only just come', () => {
  expect(resetTime('try again at 10:00 AM', NOW, 'UTC')).toBe(NOW + 30_000);
  expect(resetTime('try again at 9:58 AM', NOW, 'UTC')).toBe(NOW);
});

test("falls back to the system's zone when TZ cannot be read", () => {
  expect(resetTime('resets 3pm', NOW, 'nonsense')).toBe(resetTime('resets 3pm', NOW));
});

test.for([
  'Rate limit reached: 429 requests in 5 minutes',
  'Please try again later.',
  'try again in a moment',
  'retry 3 more times',
  'resets 25:61',
  'resets 3pm (Mars/Olympus)',
])('finds no time in %j', (message) => {
  expect(resetTime(message, NOW, 'UTC')).toBeUndefined();
});
