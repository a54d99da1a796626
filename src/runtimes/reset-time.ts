/** Reads when a usage limit lifts from the error message of a program or its model's server. */

import { unlessThrown } from '../protocol/errors.ts';
import { offsetAt } from '../spec/schedule/zones.ts';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
/** A clock time that passed this recently is today's, seen late or by another clock. It is not tomorrow's. */
const JUST_PASSED_MS = 5 * MINUTE;

const CUE = /\b(?:try again|retry|retry-after|resets?|regain access)\b:?\s+(?:(?:in|at|on|after)\s+)?/gi;
const SPAN =
  /(\d+(?:\.\d+)?) ?(ms|milliseconds?|s|sec(?:ond)?s?|m|min(?:ute)?s?|h|hours?|hrs?|d|days?)(?![a-z])[, ]*(?:and )?/giy;
const UNITS: Record<string, number> = { s: 1000, m: MINUTE, h: HOUR, d: DAY };
/** A Retry-After header's values, and ISO 8601 with an offset. */
const SECONDS = /^\d+(?=\.?\s*$|[,;)\n])/;
const INSTANT = /^(?:\w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT|\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d))/;

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const ISO_DATE = /^(?<year>\d{4})-(?<month>\d\d)-(?<day>\d\d)(?:,? at |,? |T)?/;
const NAMED_DATE = new RegExp(
  `^(?<month>${MONTHS.join('|')})[a-z]* (?<day>\\d\\d?)(?:st|nd|rd|th)?(?:,? (?<year>\\d{4}))?(?:,? at |,? )?`,
  'i',
);
const CLOCK = /^(?<hour>\d\d?)(?=:\d\d|\s?[ap]m\b)(?::(?<minute>\d\d))?(?::\d\d)?(?:\s?(?<half>[ap])m\b)?/i;
const ZONE = /^ ?\(?(?<zone>[A-Z][a-z]+(?:\/[\w+-]+)+|[A-Z]{3,4}(?:[+-][\d:]+)?)(?!\w)/;

/**
 * Milliseconds since the epoch, never before `now`; undefined if the message names no time that
 * can be read. A time without a zone is in `localZone`, the program's TZ, or else in the system's.
 */
export function resetTime(message: string, now: number, localZone?: string): number | undefined {
  for (const cue of message.matchAll(CUE)) {
    const text = message.slice(cue.index + cue[0].length);
    const time = afterSpan(text, now) ?? instant(text) ?? onCalendar(text, now, localZone);
    if (time !== undefined && Number.isFinite(time)) return Math.max(now, Math.ceil(time));
  }
  return undefined;
}

/** "1m30.5s", "2 days, 3 hours", or bare seconds. */
function afterSpan(text: string, now: number): number | undefined {
  const seconds = SECONDS.exec(text);
  if (seconds) return now + Number(seconds[0]) * 1000;
  const parts = [...text.toLowerCase().matchAll(SPAN)].map(
    ([, amount, unit = '']) => Number(amount) * (/^(ms|milli)/.test(unit) ? 1 : (UNITS[unit.charAt(0)] ?? 0)),
  );
  return parts.length > 0 ? parts.reduce((sum, part) => sum + part, now) : undefined;
}

function instant(text: string): number | undefined {
  const match = INSTANT.exec(text);
  return match ? Date.parse(match[0]) : undefined;
}

/** "3pm (Europe/Vienna)", "Dec 28th, 2026 1:00 PM", "2027-01-01 at 00:00 UTC": the next such time. */
function onCalendar(text: string, now: number, localZone: string | undefined): number | undefined {
  let rest = text;
  const take = (pattern: RegExp) => {
    const match = pattern.exec(rest);
    rest = rest.slice(match?.[0].length);
    return match?.groups;
  };
  const date = take(ISO_DATE) ?? take(NAMED_DATE);
  const clock = take(CLOCK);
  const stated = take(ZONE)?.zone;
  const zone = stated ? known(stated) : (known(localZone?.replace(/^:/, '')) ?? known(undefined) ?? 'UTC');
  if (!zone || !(date || clock)) return undefined;

  const hour = Number(clock?.hour ?? 0);
  const minute = Number(clock?.minute ?? 0);
  if (hour > 23 || minute > 59) return undefined;
  const hour24 = clock?.half ? (hour % 12) + (clock.half.toLowerCase() === 'p' ? 12 : 0) : hour;

  const times = candidateDays(date, now + offsetAt(zone, now)).map(
    // Programs drop the seconds, so the limit may last to the end of the minute.
    (day) => fromWall(day + hour24 * HOUR + minute * MINUTE, zone) + MINUTE,
  );
  return times.find((time) => time > now - JUST_PASSED_MS) ?? times.at(-1);
}

/** The midnights that a date could mean, on the wall clock and in order. */
function candidateDays(date: Record<string, string | undefined> | undefined, wallNow: number): number[] {
  if (!date) return [-1, 0, 1].map((days) => (Math.floor(wallNow / DAY) + days) * DAY);
  const named = MONTHS.indexOf(String(date.month).toLowerCase());
  const month = named === -1 ? Number(date.month) - 1 : named;
  const thisYear = new Date(wallNow).getUTCFullYear();
  const years = date.year ? [Number(date.year)] : [thisYear, thisYear + 1];
  return years.map((year) => Date.UTC(year, month, Number(date.day)));
}

function known(timeZone: string | undefined): string | undefined {
  return unlessThrown(() => new Intl.DateTimeFormat('en-US', { timeZone }).resolvedOptions().timeZone);
}

/** The second pass corrects for a change of offset between the guess and the answer. */
function fromWall(wall: number, zone: string): number {
  return wall - offsetAt(zone, wall - offsetAt(zone, wall));
}
