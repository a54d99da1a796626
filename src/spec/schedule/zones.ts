/** Time zones. A wall time is what a zone's clocks show, held as the UTC time that reads the same. */
import { type Problem, quote } from '../diagnostics.ts';
import { didYouMean, fold } from '../suggest.ts';

export const MINUTE_MS = 60_000;
export const DAY_MS = 86_400_000;

/** Node also takes `PST` and `europe/vienna`, which Temporal's server cannot load. */
const IANA_NAME = /^(UTC|GMT|[A-Z][A-Za-z]*(\/[A-Z][\w+-]*)+)$/;
const formats = new Map<string, Intl.DateTimeFormat>();

function formatFor(timeZone: string): Intl.DateTimeFormat {
  const format =
    formats.get(timeZone) ?? new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  formats.set(timeZone, format);
  return format;
}

/** The message completes a sentence that starts with the key's name. */
export function checkZone(zone: string): Problem | undefined {
  if (isZone(zone)) return undefined;
  const known = ['UTC', ...Intl.supportedValuesOf('timeZone')];
  const ofCity = known.find((name) => fold(name).endsWith(`/${fold(zone)}`));
  return {
    message: `must be a time zone's IANA name, not ${quote(zone)}`,
    hint: didYouMean(ofCity ?? zone, known) ?? 'Write it like `Europe/Vienna` or `America/New_York`.',
  };
}

function isZone(zone: string): boolean {
  if (zone === 'UTC') return true;
  try {
    const { timeZone } = formatFor(zone).resolvedOptions();
    return IANA_NAME.test(zone) && (timeZone === zone || fold(timeZone) !== fold(zone));
  } catch {
    return false;
  }
}

/** How far the zone's clocks are ahead of UTC at an instant, in milliseconds. */
export function offsetAt(zone: string, instant: number): number {
  if (zone === 'UTC') return 0;
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(formatFor(zone).format(instant)) ?? [];
  return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}

/** How a zone's clocks go around one day. If they do not change, the two offsets are the same. */
export interface Shift {
  before: number;
  after: number;
  /** The first instant with the offset `after`. */
  at: number;
}

/** For the day that starts at the wall time `day`. */
export function shiftAround(zone: string, day: number): Shift {
  let [from, at] = [day - DAY_MS, day + 2 * DAY_MS];
  const [before, after] = [offsetAt(zone, from), offsetAt(zone, at)];
  while (before !== after && at - from > MINUTE_MS) {
    const middle = from + Math.floor((at - from) / 2 / MINUTE_MS) * MINUTE_MS;
    if (offsetAt(zone, middle) === before) from = middle;
    else at = middle;
  }
  return { before, after, at };
}

/** When a wall time comes, which is never, once or twice. */
export function instantsOf(wall: number, { before, after, at }: Shift): number[] {
  return [...(wall - before < at ? [wall - before] : []), ...(wall - after >= at ? [wall - after] : [])];
}
