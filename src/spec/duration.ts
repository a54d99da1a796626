/** Durations as people write them. The workflow uses this file, so it imports nothing. */

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const UNITS = { ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: DAY };
const PART = /(\d+(?:\.\d+)?|\.\d+)(ms|[smhd])/g;

export const DURATION_PATTERN = new RegExp(`^(0|(${PART.source} ?)+)$`);
export const MAX_DURATION_MS = 365 * DAY;
/** Node's timers hold 31 bits of milliseconds, and fire at once when given more. */
export const MAX_TIMEOUT_MS = 24 * DAY;

/** Whole milliseconds in `90s`, `1.5h` or `1h30m`. Undefined for other text, and for over 365 days. */
export function parseDuration(text: string): number | undefined {
  if (!DURATION_PATTERN.test(text)) return undefined;
  let ms = 0;
  for (const [, amount, unit] of text.matchAll(PART))
    ms += Number(amount) * UNITS[unit as keyof typeof UNITS];
  return ms <= MAX_DURATION_MS ? Math.round(ms) : undefined;
}

/** Short and rounded, for people: `340ms`, `4.2s`, `3m12s`, `2h`. */
export function formatDuration(ms: number): string {
  if (Math.round(ms) < SECOND) return `${Math.max(0, Math.round(ms))}ms`;
  const tenths = Math.round(ms / 100);
  if (tenths < 600) return `${tenths / 10}s`;
  const seconds = Math.round(ms / SECOND);
  if (seconds < 3600) return twoUnits(seconds, 60, 'm', 's');
  const minutes = Math.round(ms / MINUTE);
  if (minutes < 24 * 60) return twoUnits(minutes, 60, 'h', 'm');
  return twoUnits(Math.round(ms / HOUR), 24, 'd', 'h');
}

function twoUnits(count: number, smallPerLarge: number, large: string, small: string): string {
  const rest = count % smallPerLarge;
  return `${Math.floor(count / smallPerLarge)}${large}${rest === 0 ? '' : `${rest}${small}`}`;
}
