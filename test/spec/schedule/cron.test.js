import { Cron } from 'croner';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { calendarsOf, checkCron, checkDaylightSaving, nextTimes } from '../../../src/spec/schedule/cron.ts';
import { describeTrigger } from '../../../src/spec/schedule/trigger-words.ts';

const next = (schedule, timezone, from, count = 3) =>
  nextTimes({ schedule, timezone }, count, new Date(from)).map((date) => date.toISOString().slice(0, 16));

function cronField(min, max, names = []) {
  const value = fc.integer({ min, max });
  const range = fc.tuple(value, value).map((ends) => ends.sort((a, b) => a - b).join('-'));
  const stepped = fc
    .tuple(fc.oneof(fc.constant('*'), range), fc.integer({ min: 1, max: 6 }))
    .map((parts) => parts.join('/'));
  const part = fc.oneof(value, range, stepped, ...names.map((name) => fc.constant(name)));
  return fc.oneof(fc.constant('*'), fc.array(part, { minLength: 1, maxLength: 2 }).map(String));
}
const crons = fc
  .tuple(
    cronField(0, 59),
    cronField(0, 23),
    cronField(1, 31),
    cronField(1, 12, ['feb']),
    cronField(0, 7, ['FRI-SUN']),
  )
  .map((fields) => fields.join(' '));

const nameIn = (options) => {
  const format = new Intl.DateTimeFormat('en-US', { ...options, timeZone: 'UTC' });
  return (date) => format.format(date).toUpperCase();
};
const [monthOf, weekdayOf] = [nameIn({ month: 'long' }), nameIn({ weekday: 'long' })];

/** As Temporal reads a calendar: all of its fields must match. */
const matches = (date) => (calendar) =>
  calendar.minute.includes(date.getUTCMinutes()) &&
  calendar.hour.includes(date.getUTCHours()) &&
  (calendar.dayOfMonth?.includes(date.getUTCDate()) ?? true) &&
  calendar.month.includes(monthOf(date)) &&
  (calendar.dayOfWeek?.includes(weekdayOf(date)) ?? true);

it('gives calendars and next times that agree with croner', () => {
  const starts = fc
    .integer({ min: Date.UTC(2025, 0) / 1000, max: Date.UTC(2035, 0) / 1000 })
    .map((s) => s * 1000);
  const property = fc.property(crons, starts, (cron, from) => {
    const oracle = new Cron(cron, { utcOffset: 0 });
    const expected = oracle.nextRuns(5, new Date(from));
    expect(checkCron(cron) === undefined).toBe(expected.length > 0);
    if (expected.length === 0) return;
    expect(nextTimes({ schedule: { cron }, timezone: 'UTC' }, 5, from)).toEqual(expected);
    const calendars = calendarsOf(cron);
    const around = [60_000, 3_600_000, 86_400_000].flatMap((unit) =>
      Array.from({ length: 32 }, (_, count) => new Date(expected[0].getTime() + count * unit)),
    );
    expect(around.filter((date) => calendars.some(matches(date)))).toEqual(
      around.filter((date) => oracle.match(date)),
    );
  });
  fc.assert(property, { numRuns: 50 });
});

it('gives a calendar for each kind of day, and one for a short form', () => {
  expect(calendarsOf('0 9 1 jan 7')).toStrictEqual([
    { minute: [0], hour: [9], month: ['JANUARY'], dayOfMonth: [1] },
    { minute: [0], hour: [9], month: ['JANUARY'], dayOfWeek: ['SUNDAY'] },
  ]);
  expect(calendarsOf('@weekly')).toStrictEqual(calendarsOf('0 0 * * 0'));
});

it.each([
  ['0 9 * * *', 'Europe/Vienna', '2027-03-27', ['2027-03-27T08:00', '2027-03-28T07:00', '2027-03-29T07:00']],
  ['30 2 * * *', 'Europe/Vienna', '2027-03-27', ['2027-03-27T01:30', '2027-03-29T00:30', '2027-03-30T00:30']],
  ['30 2 * * *', 'Europe/Vienna', '2027-10-31', ['2027-10-31T00:30', '2027-10-31T01:30', '2027-11-01T01:30']],
  [
    '0 23 * * *',
    'America/St_Johns',
    '2027-01-02',
    ['2027-01-02T02:30', '2027-01-03T02:30', '2027-01-04T02:30'],
  ],
  ['0 0 29 2 *', 'UTC', '2096-02-29', ['2104-02-29T00:00', '2108-02-29T00:00', '2112-02-29T00:00']],
])('fires %s in %s after %s', (cron, zone, from, times) => {
  expect(next({ cron }, zone, from)).toEqual(times);
});

it('counts an interval from the epoch', () => {
  expect(next({ everyMs: 7 * 3_600_000 }, 'Asia/Tokyo', '1970-01-02', 2)).toEqual([
    '1970-01-02T04:00',
    '1970-01-02T11:00',
  ]);
  expect(nextTimes(undefined, 3)).toEqual([]);
});

it.each([
  ['30 2 * * *', 'Europe/Vienna', 'skips 02:30 in Europe/Vienna on 2027-03-28'],
  ['30 1 * * *', 'America/New_York', 'repeats 01:30 in America/New_York on 2027-11-07'],
  ['@daily', 'America/Santiago', 'skips 00:00'],
  ['30 2 * * MON', 'Europe/Vienna', undefined],
  ['0 3 * * *', 'Europe/Vienna', undefined],
  ['@hourly', 'Europe/Vienna', undefined],
])('knows what daylight saving does to %s in %s', (cron, zone, words) => {
  expect(checkDaylightSaving(cron, zone, Date.UTC(2027, 0))?.message).toEqual(
    words && expect.stringContaining(words),
  );
});

it.each([
  ['@daily', 'at 00:00 every day'],
  ['0 9,17 * * 1-5', 'at 09:00 and 17:00 on Monday to Friday'],
  ['0 9 1,15 1,7 1', 'at 09:00 on day 1 and 15 of the month and on Monday in January and July'],
  ['* * * * *', 'every minute'],
  ['*/15 9-17 * * *', 'every 15 minutes of hours 9 to 17'],
  ['*/25 * * * *', 'at minute 0, 25 and 50 of every hour'],
])('describes %s', (cron, words) => {
  expect(describeTrigger({ schedule: { cron }, timezone: 'UTC' })).toBe(`${words} (UTC)`);
});

it('describes every source', () => {
  expect(describeTrigger(undefined)).toBe('by hand only');
  expect(
    describeTrigger({
      schedule: { everyMs: 3_601_000 },
      webhook: { when: 'body.ok' },
      poll: { run: 'ls', everyMs: 300_000 },
      after: { loop: 'release', states: ['success', 'no-op'] },
      if: 'true',
    }),
  ).toBe(
    'every 3601s; on a webhook when `body.ok`; for each new item of `ls`, polled every 5m; after release ends in success or no-op; if `true` passes',
  );
});
