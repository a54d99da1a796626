/**
 * `src/view` says what a run, an event and a loop are, in words with a tone. The CLI, the web page,
 * MCP and the snapshot only lay those out, so a wrong word is mended here for all of them.
 *
 * It is pure, and needs neither Node nor a browser. Its text may quote an agent: a surface cuts it and
 * makes it safe. Commands and commits stand between backticks. This file has the tones and the figures.
 */

import type { Delivery, FileChange, GateStatus, Run } from '../protocol/api.ts';
import type { Receipt } from '../protocol/events.ts';
import type { Limit } from '../protocol/limits.ts';
import { tokensOf, type Usage } from '../protocol/outcomes.ts';
import type { OutlineStep } from '../protocol/outline.ts';
import { formatDuration } from '../spec/duration.ts';

export type Tone = 'good' | 'bad' | 'warn' | 'live' | 'quiet';

/** Of a run, a step, a gate, a command or a delivery. `measured`: see `gateStatus`. */
export type Status =
  Run['state'] | (OutlineStep | GateStatus | Receipt | Delivery)['status'] | 'measured' | 'unmerged';

export const TONES: Record<Status, Tone> = {
  success: 'good',
  succeeded: 'good',
  passed: 'good',
  failed: 'bad',
  stalled: 'bad',
  exhausted: 'bad',
  waiting: 'warn',
  paused: 'warn',
  blocked: 'warn',
  running: 'live',
  started: 'live',
  improved: 'live',
  unmerged: 'live',
  unmet: 'quiet',
  pending: 'quiet',
  done: 'quiet',
  measured: 'quiet',
  skipped: 'quiet',
  'no-op': 'quiet',
  cancelled: 'quiet',
  unfinished: 'quiet',
};

/** Most are their own word. */
export function statusWords(status: Status): string {
  return { pending: 'not started', unmerged: 'not merged', unmet: 'more to do' }[status as string] ?? status;
}

/** A metric short of its goal has not gone wrong. Its summary says whether it gained. */
export function gateStatus({
  status,
  value,
  until,
}: {
  status: GateStatus['status'];
  value?: number | null;
  until?: boolean;
}): Status {
  if (status === 'failed' && until) return 'unmet';
  return status === 'failed' && typeof value === 'number' ? 'measured' : status;
}

/** The parts that are there. */
export function listed(parts: (string | false | 0 | null | undefined)[], between = ', '): string {
  return parts.filter(Boolean).join(between);
}

export function capital(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function firstLine(text: string): string {
  return text.split('\n', 1).join('');
}

export function turnName(turn: number): string {
  return turn === 0 ? 'Baseline' : `Turn ${turn}`;
}

export function shortCommit(commit: string): string {
  return commit.slice(0, 10);
}

export function lastPart(path: string): string {
  return path.split('/').findLast(Boolean) ?? path;
}

export function figure(value: number): string {
  const digits = Math.abs(value) < 1000 ? { maximumSignificantDigits: 5 } : { maximumFractionDigits: 0 };
  return value.toLocaleString('en', digits);
}

export function amount(count: number): string {
  if (count < 1000) return `${count}`;
  return count < 1e6 ? `${(count / 1e3).toFixed(1)}k` : `${(count / 1e6).toFixed(2)}M`;
}

export function money(usd: number | null): string {
  return usd === null ? '-' : `$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`;
}

/** Such as "12.3k tokens, $0.42". Empty when nothing is known or nothing was spent. */
export function describeUsage(usage: Usage): string {
  const tokens = tokensOf(usage);
  return listed([tokens > 0 && `${amount(tokens)} tokens`, usage.costUsd && money(usage.costUsd)]);
}

const OVER = { run: 'a run', item: 'an item', day: 'a day' };

/** Such as "$25.00 a run; for a model with no price, 25.0M tokens a run". */
export function describeLimits(limits: Limit[], unmetered = false): string {
  const words = (some: Limit[]) =>
    listed(
      some.map(
        ({ of, over, most }) => `${of === 'costUsd' ? money(most) : `${amount(most)} tokens`} ${OVER[over]}`,
      ),
    );
  const unpriced = words(limits.filter(({ of }) => of === 'unpricedTokens'));
  return listed(
    [
      words(limits.filter(({ of }) => of !== 'unpricedTokens')) || 'no limit on cost or tokens',
      unpriced && `for a model with no price, ${unpriced}`,
      unmetered && limits.length > 0 && 'what a command agent spends is not counted',
    ],
    '; ',
  );
}

export function describeDelivery({ name, status, summary, url }: Delivery): string {
  return listed([`${name}: ${status}`, summary && `(${summary})`, url], ' ');
}

export function fileName({ path, from }: FileChange): string {
  return from === undefined ? path : `${from} => ${path}`;
}

export function lineCounts({ added, removed }: Omit<FileChange, 'path'>): string {
  return added === null ? 'binary' : `+${added} -${removed}`;
}

/** How long ago or ahead, to the second. */
export function distance(time: string | number, now: number): string {
  return formatDuration(Math.max(1, Math.round(Math.abs(new Date(time).getTime() - now) / 1000)) * 1000);
}

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
/** Made on first use, since loading its rules would slow every command. */
let relative: Intl.RelativeTimeFormat | undefined;

/** The same roughly, such as "10 min. ago". From 24 hours on it counts the days of the reader's calendar. */
export function fromNow(time: number, now: number): string {
  const ahead = time - now;
  const size = Math.abs(ahead);
  if (size < MINUTE) return ahead > 1000 ? `in ${Math.trunc(ahead / 1000)} sec.` : 'just now';
  relative ??= new Intl.RelativeTimeFormat('en', { style: 'short', numeric: 'auto' });
  if (size < HOUR) return relative.format(Math.trunc(ahead / MINUTE), 'minute');
  if (size < DAY) return relative.format(Math.trunc(ahead / HOUR), 'hour');
  const midnight = (at: number) => new Date(at).setHours(0, 0, 0, 0);
  return relative.format(Math.round((midnight(time) - midnight(now)) / DAY), 'day');
}
