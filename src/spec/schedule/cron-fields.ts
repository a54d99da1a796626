/** The syntax of standard five-field cron. croner reads it, and its extensions are refused. */
import { createRequire } from 'node:module';
import type { CronPattern } from 'croner';
import { type Problem, quote, quoteAll } from '../diagnostics.ts';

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
