import type { Delivery, GateStatus, Run } from '../../protocol/api.ts';
import type { Usage } from '../../protocol/outcomes.ts';
import { plural } from '../../protocol/text.ts';
import type { Style } from '../terminal.ts';

export const STATE_STYLES: Record<Run['state'], Style> = {
  running: 'cyan',
  waiting: 'yellow',
  paused: 'yellow',
  success: 'green',
  'no-op': 'dim',
  failed: 'red',
  blocked: 'yellow',
  stalled: 'red',
  exhausted: 'red',
  cancelled: 'yellow',
};

export const GATE_STYLES: Record<GateStatus['status'], Style> = {
  passed: 'green',
  failed: 'red',
  skipped: 'dim',
  pending: 'dim',
};

/** Such as "12.3k tokens, $0.42". Empty when nothing is known or nothing was spent. */
export function describeUsage({ inputTokens, outputTokens, costUsd }: Usage): string {
  const tokens = (inputTokens ?? 0) + (outputTokens ?? 0);
  const amount =
    tokens < 1000
      ? `${tokens}`
      : tokens < 1e6
        ? `${(tokens / 1e3).toFixed(1)}k`
        : `${(tokens / 1e6).toFixed(2)}M`;
  return [tokens > 0 && `${amount} tokens`, costUsd && money(costUsd)].filter(Boolean).join(', ');
}

export function money(usd: number): string {
  return `$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`;
}

export function shortCommit(commit: string): string {
  return commit.slice(0, 10);
}

export function describeDelivery({ name, status, summary, url }: Delivery): string {
  return `${name}: ${status}${summary ? ` (${summary})` : ''}${url ? ` ${url}` : ''}`;
}

/** The turns of a run or, for a worklist, how many of its items have ended. */
export function describeWork({ turns, items }: Run): string {
  if (!items) return plural(turns, 'turn');
  return `${Object.values(items.ended).reduce((sum, count) => sum + count, 0)} of ${plural(items.total, 'item')}`;
}
