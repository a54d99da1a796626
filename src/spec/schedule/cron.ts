/**
 * When a schedule fires. Temporal keeps the schedule, so the times here are its own: one that
 * daylight saving skips never comes, and one that it repeats comes twice. croner's differ in both.
 */

import type { Problem } from '../diagnostics.ts';
import type { TriggerPlan } from '../plan.ts';
import { type CronFields, MONTHS, readCron, WEEKDAYS } from './cron-fields.ts';
import { DAY_MS, instantsOn, offsetAt } from './zones.ts';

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
  trigger: Pick<TriggerPlan, 'schedule' | 'timezone'> | undefined,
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
