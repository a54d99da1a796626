import { Cron } from 'croner';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { calendarsOf } from '../../../src/spec/schedule/calendars.ts';
import { checkCron, lastTime, longestGap, nextTimes } from '../../../src/spec/schedule/cron.ts';
import { describeTrigger } from '../../../src/spec/schedule/trigger-words.ts';
import { DAY_MS, offsetAt } from '../../../src/spec/schedule/zones.ts';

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
    const trigger = { schedule: { cron }, timezone: 'UTC' };
    expect(lastTime(trigger, expected[1] - 1)).toBe(Number(expected[0]));
    expect(longestGap(trigger)).toBeGreaterThanOrEqual(expected[1] - expected[0]);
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
  ['30 2 * * *', 'Europe/Vienna', '2027-03-27', ['2027-03-27T01:30', '2027-03-28T01:00', '2027-03-29T00:30']],
  ['30 2 * * *', 'Europe/Vienna', '2027-10-31', ['2027-10-31T00:30', '2027-11-01T01:30', '2027-11-02T01:30']],
  [
    '0,30 2,3 * * *',
    'Europe/Vienna',
    '2027-03-28',
    ['2027-03-28T01:00', '2027-03-28T01:30', '2027-03-29T00:00'],
  ],
  ['30 * * * *', 'Europe/Vienna', '2027-10-31', ['2027-10-31T00:30', '2027-10-31T01:30', '2027-10-31T02:30']],
  [
    '15 2 * * *',
    'Australia/Lord_Howe',
    '2027-10-01',
    ['2027-10-01T15:45', '2027-10-02T15:30', '2027-10-03T15:15'],
  ],
  ['@daily', 'America/Santiago', '2027-09-04', ['2027-09-04T04:00', '2027-09-05T04:00', '2027-09-06T03:00']],
  ['@daily', 'America/Havana', '2027-11-06', ['2027-11-06T04:00', '2027-11-07T04:00', '2027-11-08T05:00']],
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

it('fires a daily time once for each day of a year, in every kind of zone', () => {
  const [from, to] = [Date.UTC(2027, 0, 10), Date.UTC(2028, 0, 10)];
  const changes = (zone) => Array.from({ length: 53 }, (_, week) => offsetAt(zone, from + week * 7 * DAY_MS));
  const kinds = new Map(Intl.supportedValuesOf('timeZone').map((zone) => [`${changes(zone)}`, zone]));
  const changing = [...kinds.values()].filter((zone) => new Set(changes(zone)).size > 1);
  expect(changing.length).toBeGreaterThan(15);
  for (const timezone of changing) {
    for (const cron of ['0 0 * * *', '45 1 * * *', '30 2 * * *', '30 23 * * *']) {
      const times = nextTimes({ schedule: { cron }, timezone }, 367, from).filter((time) => time <= to);
      const hours = times.slice(1).map((time, index) => (time - times[index]) / 3_600_000);
      expect([times.length, hours.filter((gap) => Math.abs(gap - 24) > 2)], timezone).toEqual([365, []]);
    }
  }
});

it.each([
  ['30 2 * * *', 'UTC', 24],
  ['30 2 * * *', 'Europe/Vienna', 26],
  ['0 9,17 * * 1-5', 'UTC', 64],
  ['*/30 * * * *', 'UTC', 0.5],
])('knows the longest wait for %s in %s', (cron, timezone, hours) => {
  expect(longestGap({ schedule: { cron }, timezone })).toBe(hours * 3_600_000);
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
