import type { Cause, Run } from '../protocol/api.ts';
import type { Usage } from '../protocol/outcomes.ts';
import { money } from '../protocol/words.ts';
import { formatDuration } from '../spec/duration.ts';

export type Tone = 'good' | 'bad' | 'warn' | 'live' | 'quiet';

export const STATE_TONES: Record<Run['state'], Tone> = {
  running: 'live',
  waiting: 'warn',
  paused: 'warn',
  success: 'good',
  'no-op': 'quiet',
  failed: 'bad',
  blocked: 'warn',
  stalled: 'bad',
  exhausted: 'bad',
  cancelled: 'quiet',
};

export const CAUSES: Record<Cause['kind'], string> = {
  manual: 'Started by hand',
  schedule: 'On schedule',
  webhook: 'From a webhook',
  poll: 'From a poll',
  after: 'After another run',
  parent: 'Part of another run',
};

const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;
const relative = new Intl.RelativeTimeFormat('en', { style: 'short' });

export function fromNow(time: number, now: number): string {
  const [unit, size] = UNITS.find(([, ms]) => Math.abs(time - now) >= ms) ?? [];
  if (!unit) return time > now + 1000 ? `in ${Math.round((time - now) / 1000)} sec.` : 'just now';
  return relative.format(Math.round((time - now) / size), unit);
}

/** In whole seconds, for a figure that ticks. */
export function elapsed(since: number, now: number): string {
  return formatDuration(Math.max(1, Math.floor((now - since) / 1000)) * 1000);
}

export function cost({ costUsd }: Usage): string {
  return costUsd === null ? '–' : money(costUsd);
}

export function figure(value: number): string {
  return value.toLocaleString(
    'en',
    Math.abs(value) < 1000 ? { maximumSignificantDigits: 5 } : { maximumFractionDigits: 0 },
  );
}

export function turnName(turn: number): string {
  return turn === 0 ? 'Baseline' : `Turn ${turn}`;
}

export function lastPart(path: string): string {
  return path.split('/').findLast(Boolean) ?? path;
}

/** Spells out the characters that are unseen or that reorder their neighbours, so that text reads as it runs. */
export function visible(text: string): string {
  return text.replace(
    /[^\P{Cc}\t\n\r]|\r(?!\n|$)|[\u202A-\u202E\u2066-\u2069]/gu,
    (char) => `<U+${char.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}>`,
  );
}

/** For what a program printed: as `visible`, but without colour codes and with a line for each redraw. */
export function printed(text: string): string {
  return visible(
    text.replace(/\p{Cc}\[[\d;?]*[mK]/gu, (code) => (code[0] === '\x1b' ? '' : code)).replace(/\r\n?/g, '\n'),
  );
}
