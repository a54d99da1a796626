/** Figures and names in words, the same in a terminal and on the web page. Nothing here needs Node. */
import type { Delivery, Run } from './api.ts';
import { tokensOf, type Usage } from './outcomes.ts';

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** The first few names, and how many more there are. */
export function shortList(names: string[], most = 5): string {
  const more = names.length > most ? ` and ${names.length - most} more` : '';
  return names.slice(0, most).join(', ') + more;
}

/** Such as "12.3k tokens, $0.42". Empty when nothing is known or nothing was spent. */
export function describeUsage(usage: Usage): string {
  const tokens = tokensOf(usage);
  return [tokens > 0 && `${amount(tokens)} tokens`, usage.costUsd && money(usage.costUsd)]
    .filter(Boolean)
    .join(', ');
}

export function amount(count: number): string {
  if (count < 1000) return `${count}`;
  return count < 1e6 ? `${(count / 1e3).toFixed(1)}k` : `${(count / 1e6).toFixed(2)}M`;
}

export function money(usd: number): string {
  return `$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`;
}

export function shortCommit(commit: string): string {
  return commit.slice(0, 10);
}

export function describeDecision(decision: 'approved' | 'rejected' | 'expired', by?: string): string {
  return decision === 'expired'
    ? 'The request expired'
    : `The request was ${decision}${by ? ` by ${by}` : ''}`;
}

export function describeDelivery({ name, status, summary, url }: Delivery): string {
  return `${name}: ${status}${summary ? ` (${summary})` : ''}${url ? ` ${url}` : ''}`;
}

/** The turns of a run or, for a worklist, how many of its items have ended. */
export function describeWork({ turns, items }: Run): string {
  if (!items) return plural(turns, 'turn');
  return `${Object.values(items.ended).reduce((sum, count) => sum + count, 0)} of ${plural(items.total, 'item')}`;
}
