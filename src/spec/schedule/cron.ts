/**
 * Standard five-field cron, and when it fires. croner reads the syntax, and its extensions are refused.
 * As in cron, a time that a change of the clocks skips fires at the change, and one that it repeats
 * fires the first time. A schedule that covers every hour keeps its pace instead.
 */
import { createRequire } from 'node:module';
import type { CronPattern } from 'croner';
import { type Problem, quote, quoteAll } from '../diagnostics.ts';
import { DAY_MS, instantsOf, MINUTE_MS, shiftAround } from './zones.ts';

export type Schedule = { cron: string } | { everyMs: number };

/** Few specs have a schedule, and every start of the CLI would pay for it. */
const load = createRequire(import.meta.url);

export const MONTHS = [
  'JANUARY',
  'FEBRUARY',
  'MARCH',
  'APRIL',
  'MAY',
  'JUNE',
  'JULY',
  'AUGUST',
  'SEPTEMBER',
  'OCTOBER',
  'NOVEMBER',
  'DECEMBER',
] as const;
export const WEEKDAYS = [
  'SUNDAY',
  'MONDAY',
  'TUESDAY',
  'WEDNESDAY',
  'THURSDAY',
  'FRIDAY',
  'SATURDAY',
] as const;

/** Each list rises. */
export interface CronFields {
  minutes: number[];
  hours: number[];
  /** From 0, as in `Date`. */
  months: number[];
  /** Of the month, from 1. Absent for `*`. When both kinds of day are given, either one is enough. */
  days?: number[];
  /** From Sunday as 0. Absent for `*`. */
  weekdays?: number[];
}

const FIELDS = [
  { name: 'minute', values: '0 to 59' },
  { name: 'hour', values: '0 to 23' },
  { name: 'day of the month', values: '1 to 31' },
  { name: 'month', values: '1 to 12, or JAN to DEC' },
  { name: 'day of the week', values: '0 to 7, or SUN to SAT' },
];
const NICKNAMES = ['@hourly', '@daily', '@midnight', '@weekly', '@monthly', '@yearly', '@annually'];
const PART = /^(\*|(\d+|[a-z]{3})(-(\d+|[a-z]{3}))?)(\/\d+)?$/i;
const LONGEST_MONTHS = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

/** Throws for an expression that `checkCron` refuses. */
export function readCron(cron: string): CronFields {
  const Pattern: typeof CronPattern = load('croner').CronPattern;
  const { minute, hour, day, month, dayOfWeek, starDOM, starDOW } = new Pattern(cron.trim());
  const chosen = (flags: number[], first = 0) =>
    flags.flatMap((flag, index) => (flag ? [index + first] : []));
  return {
    minutes: chosen(minute),
    hours: chosen(hour),
    months: chosen(month),
    ...(!starDOM && { days: chosen(day, 1) }),
    ...(!starDOW && { weekdays: chosen(dayOfWeek) }),
  };
}

/** The message completes a sentence that starts with the key's name. */
export function checkCron(cron: string): Problem | undefined {
  if (NICKNAMES.includes(cron.trim().toLowerCase())) return undefined;
  if (cron.trim().startsWith('@')) {
    const hint = `The short forms are ${quoteAll(NICKNAMES, 'and')}. For an interval, write \`every: 15m\`.`;
    return { message: `cannot be ${quote(cron)}`, hint };
  }
  const written = [...cron.matchAll(/\S+/g)];
  if (written.length !== FIELDS.length) {
    const hint = /^\s*(CRON_)?TZ=/.test(cron)
      ? 'Put the zone in `timezone`.'
      : 'They are minute, hour, day of the month, month and day of the week, as in `"0 3 * * *"`. For an interval, write `every: 30s`.';
    return { message: `must have five fields, not ${written.length}`, hint };
  }
  for (const [position, { name, values }] of FIELDS.entries()) {
    const { 0: text = '', index } = written[position] ?? { index: 0 };
    if (isField(text, position)) continue;
    const hint = `It takes ${values}: alone, in a list (\`1,5\`), in a rising range (\`1-5\`), or with a step (\`*/2\`, \`1-5/2\`).`;
    return { message: `cannot have ${quote(text)} as its ${name}`, hint, index };
  }
  const { months, days: [day = 1] = [], weekdays } = readCron(cron);
  if (weekdays || months.some((month) => day <= (LONGEST_MONTHS[month] ?? 0))) return undefined;
  return {
    message: `never fires: none of its months has a day ${day}`,
    hint: 'Change the day or the month.',
  };
}

function isField(text: string, position: number): boolean {
  if (!text.split(',').every((part) => PART.test(part))) return false;
  try {
    readCron(FIELDS.map((_, index) => (index === position ? text : '*')).join(' '));
    return true;
  } catch {
    return false;
  }
}

interface Timed {
  schedule?: Schedule;
  timezone: string;
}

/** The 29th of February can be eight years off. */
export const LONGEST_WAIT_YEARS = 9;
const LONGEST_WAIT_DAYS = LONGEST_WAIT_YEARS * 366;
/** No zone's clocks go back by more. */
const LONGEST_SHIFT_MS = 2 * 3_600_000;

/** The first `count` ticks after `from`. None without a schedule. An interval counts from the epoch. */
export function nextTimes(
  trigger: Timed | undefined,
  count: number,
  from: Date | number = Date.now(),
): Date[] {
  if (!trigger?.schedule) return [];
  const { schedule, timezone } = trigger;
  const start = Number(from);
  if ('everyMs' in schedule) {
    const past = Math.floor(start / schedule.everyMs);
    return Array.from({ length: count }, (_, index) => new Date((past + index + 1) * schedule.everyMs));
  }

  const fields = readCron(schedule.cron);
  const found = new Set<number>();
  const end = start + count * LONGEST_WAIT_DAYS * DAY_MS;
  for (let day = startOfDay(start) - DAY_MS; found.size < count && day < end; day += DAY_MS)
    for (const instant of ticksOn(fields, timezone, day)) if (instant > start) found.add(instant);
  return [...found]
    .sort((a, b) => a - b)
    .slice(0, count)
    .map((instant) => new Date(instant));
}

/** The latest tick that is not after `time`. */
export function lastTime({ schedule, timezone }: Required<Timed>, time: number): number {
  if ('everyMs' in schedule) return time - (time % schedule.everyMs);
  const fields = readCron(schedule.cron);
  for (let day = startOfDay(time) + DAY_MS; ; day -= DAY_MS) {
    const past = ticksOn(fields, timezone, day).filter((instant) => instant <= time);
    if (past.length > 0) return Math.max(...past);
  }
}

/** No two ticks in a row are further apart than this. */
export function longestGap({ schedule, timezone }: Required<Timed>): number {
  if ('everyMs' in schedule) return schedule.everyMs;
  const fields = readCron(schedule.cron);
  const times = timesOf(fields);
  const span = Math.max(...times) - Math.min(...times);
  let longest = Math.max(...times.map((time, index) => time - (times[index - 1] ?? time)));
  // Within these years each date falls on each day of the week.
  let last: number | undefined;
  for (let day = Date.UTC(2000, 0); day < Date.UTC(2033, 0); day += DAY_MS) {
    if (!firesOn(fields, new Date(day))) continue;
    if (last !== undefined) longest = Math.max(longest, day - last - span);
    last = day;
  }
  return longest + (timezone === 'UTC' ? 0 : LONGEST_SHIFT_MS);
}

/** The ticks of the day that starts at the wall time `day`. Several may fall on one instant. */
export function ticksOn(fields: CronFields, zone: string, day: number): number[] {
  if (!firesOn(fields, new Date(day))) return [];
  const shift = shiftAround(zone, day);
  return timesOf(fields).flatMap((time) => {
    const instants = instantsOf(day + time, shift);
    return fields.hours.length === 24 ? instants : (instants[0] ?? shift.at);
  });
}

/** From midnight. */
function timesOf({ hours, minutes }: CronFields): number[] {
  return hours.flatMap((hour) => minutes.map((minute) => (hour * 60 + minute) * MINUTE_MS));
}

export function firesOn({ months, days, weekdays }: CronFields, date: Date): boolean {
  if (!months.includes(date.getUTCMonth())) return false;
  if (!days && !weekdays) return true;
  return Boolean(days?.includes(date.getUTCDate()) || weekdays?.includes(date.getUTCDay()));
}

function startOfDay(time: number): number {
  return Math.floor(time / DAY_MS) * DAY_MS;
}
