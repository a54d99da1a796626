/**
 * A cron schedule as Temporal's calendars. Given a zone, Temporal drops a time that a change of the
 * clocks skips, and fires twice at one that it repeats. So it is given none: the calendars are in UTC,
 * and spell out the ticks of the coming years.
 */
import { type CronFields, firesOn, LONGEST_WAIT_YEARS, MONTHS, readCron, ticksOn, WEEKDAYS } from './cron.ts';
import { DAY_MS, MINUTE_MS, offsetAt } from './zones.ts';

/** Temporal's `CalendarSpec`. A time matches when all fields do, and an absent field matches any day. */
export interface Calendar {
  minute: number[];
  hour: number[];
  month: (typeof MONTHS)[number][];
  dayOfMonth?: number[];
  dayOfWeek?: (typeof WEEKDAYS)[number][];
  year?: number[];
}

type Times = Pick<Calendar, 'hour' | 'minute'>;

/** The schedule fires when any of these matches. They are the same all through the year of `now`. */
export function calendarsOf(cron: string, zone = 'UTC', now = Date.now()): Calendar[] {
  const fields = readCron(cron);
  return zone === 'UTC' ? forEver(fields) : spelledOut(fields, zone, new Date(now).getUTCFullYear());
}

/** One for each kind of day, which gives cron's OR of the two. */
function forEver({ minutes, hours, months, days, weekdays }: CronFields): Calendar[] {
  const time = { minute: minutes, hour: hours, month: MONTHS.filter((_, index) => months.includes(index)) };
  const calendars: Calendar[] = [];
  if (days) calendars.push({ ...time, dayOfMonth: days });
  if (weekdays)
    calendars.push({ ...time, dayOfWeek: WEEKDAYS.filter((_, index) => weekdays.includes(index)) });
  return calendars.length > 0 ? calendars : [time];
}

/** From the year before, which a missed tick may be in. */
function spelledOut(fields: CronFields, zone: string, year: number): Calendar[] {
  // Days differ only in the offset, and in which of the local days that they touch have ticks.
  const known = new Map<string, Times[]>();
  const calendars: Omit<Required<Calendar>, 'dayOfWeek'>[] = [];
  for (let day = Date.UTC(year - 1, 0); day < Date.UTC(year + LONGEST_WAIT_YEARS + 1, 0); day += DAY_MS) {
    const touched = [day - DAY_MS, day, day + DAY_MS];
    const firing = touched.map((each) => firesOn(fields, new Date(each)));
    if (!firing.includes(true)) continue;
    const offset = offsetAt(zone, day - DAY_MS);
    const kind = offset === offsetAt(zone, day + DAY_MS) ? `${offset} ${firing}` : `${day}`;
    const times =
      known.get(kind) ??
      timesIn(
        day,
        touched.flatMap((each) => ticksOn(fields, zone, each)),
      );
    known.set(kind, times);
    const date = new Date(day);
    const month = MONTHS.filter((_, index) => index === date.getUTCMonth());
    for (const time of times)
      calendars.push({ ...time, dayOfMonth: [date.getUTCDate()], month, year: [date.getUTCFullYear()] });
  }
  return merged(merged(merged(calendars, 'dayOfMonth'), 'month'), 'year');
}

function timesIn(day: number, ticks: number[]): Times[] {
  const minutes = [...new Set(ticks)]
    .filter((tick) => tick >= day && tick < day + DAY_MS)
    .map((tick) => (tick - day) / MINUTE_MS)
    .sort((a, b) => a - b);
  const times = minutes.map((minute) => ({ hour: [Math.floor(minute / 60)], minute: [minute % 60] }));
  return merged(merged(times, 'minute'), 'hour');
}

/** Makes one of those that differ only in `field`. */
function merged<Row extends Record<Field, unknown[]>, Field extends string>(
  rows: Row[],
  field: Field,
): Row[] {
  const groups = new Map<string, Row>();
  for (const row of rows) {
    const rest = JSON.stringify({ ...row, [field]: null });
    groups.set(rest, { ...row, [field]: [...(groups.get(rest)?.[field] ?? []), ...row[field]] });
  }
  return [...groups.values()];
}
