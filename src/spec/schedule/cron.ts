/**
 * Standard five-field cron, and when it fires. croner reads the syntax, and its extensions are refused.
 * Temporal keeps the schedule, so the times here are its own: one that daylight saving skips never
 * comes, and one that it repeats comes twice. croner's differ in both.
 */
import { createRequire } from 'node:module';
import type { CronPattern } from 'croner';
import { type Problem, quote, quoteAll } from '../diagnostics.ts';
import { DAY_MS, instantsOn, offsetAt } from './zones.ts';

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

/** Temporal's `CalendarSpec`. A time matches when all fields do, and an absent field matches any day. */
export interface Calendar {
  minute: number[];
  hour: number[];
  month: (typeof MONTHS)[number][];
  dayOfMonth?: number[];
  dayOfWeek?: (typeof WEEKDAYS)[number][];
}

/** Within this, every date has fallen on every day of the week. */
const WEEKS_AHEAD = 12 * 53;

/** A schedule fires when any of these matches, which gives cron's OR of the two kinds of day. */
export function calendarsOf(cron: string): Calendar[] {
  const { minutes, hours, months, days, weekdays } = readCron(cron);
  const time = { minute: minutes, hour: hours, month: MONTHS.filter((_, index) => months.includes(index)) };
  const calendars: Calendar[] = [];
  if (days) calendars.push({ ...time, dayOfMonth: days });
  if (weekdays)
    calendars.push({ ...time, dayOfWeek: WEEKDAYS.filter((_, index) => weekdays.includes(index)) });
  return calendars.length > 0 ? calendars : [time];
}

/** The first `count` ticks after `from`. None without a schedule. An interval counts from the epoch. */
export function nextTimes(
  trigger: { schedule?: Schedule; timezone: string } | undefined,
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
  const found: number[] = [];
  // The 29th of February can be eight years off.
  const end = start + count * 9 * 366 * DAY_MS;
  for (let day = startOfDay(start) - DAY_MS; found.length < count && day < end; day += DAY_MS) {
    const instants = ticksOn(fields, timezone, day).flatMap((tick) => tick.instants);
    found.push(...instants.filter((instant) => instant > start));
  }
  return found
    .sort((a, b) => a - b)
    .slice(0, count)
    .map((instant) => new Date(instant));
}

/** The first tick after `from` that a change of the clocks skips or repeats. An hourly schedule keeps its pace. */
export function checkDaylightSaving(cron: string, zone: string, from = Date.now()): Problem | undefined {
  const fields = readCron(cron);
  if (fields.hours.length === 24) return undefined;
  for (let week = 0; week < WEEKS_AHEAD; week++) {
    const first = startOfDay(from) + week * 7 * DAY_MS;
    if (offsetAt(zone, first - DAY_MS) === offsetAt(zone, first + 8 * DAY_MS)) continue;
    const ticks = WEEKDAYS.flatMap((_, index) => ticksOn(fields, zone, first + index * DAY_MS));
    const odd = ticks.find(({ instants }) => instants.length !== 1);
    if (!odd) continue;
    const [date, time] = new Date(odd.wall).toISOString().slice(0, 16).split('T');
    const [does, result] =
      odd.instants.length === 0 ? ['skips', 'does not fire'] : ['repeats', 'fires twice'];
    return {
      message: `Daylight saving ${does} ${time} in ${zone} on ${date}, so the schedule ${result} then.`,
      hint: 'Choose another hour, or `timezone: UTC`.',
    };
  }
  return undefined;
}

function ticksOn(fields: CronFields, zone: string, day: number): { wall: number; instants: number[] }[] {
  if (!firesOn(fields, new Date(day))) return [];
  const instantsOf = instantsOn(zone, day);
  return fields.hours
    .flatMap((hour) => fields.minutes.map((minute) => day + (hour * 60 + minute) * 60_000))
    .map((wall) => ({ wall, instants: instantsOf(wall) }));
}

function firesOn({ months, days, weekdays }: CronFields, date: Date): boolean {
  if (!months.includes(date.getUTCMonth())) return false;
  if (!days && !weekdays) return true;
  return Boolean(days?.includes(date.getUTCDate()) || weekdays?.includes(date.getUTCDay()));
}

function startOfDay(time: number): number {
  return Math.floor(time / DAY_MS) * DAY_MS;
}
