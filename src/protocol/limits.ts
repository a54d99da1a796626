/** A run's limits on what models use, and the figures that hold where a spec gives none. */
import { tokensOf, type Usage } from './outcomes.ts';

export const RUN_COST_USD = 25;
export const DAY_COST_USD = 100;
/**
 * How many tokens without a price stand for a dollar. Nine in ten of an agent's tokens are cache reads,
 * which cost a tenth, so a million cost about that on a model at $5 in and $25 out.
 */
export const TOKENS_PER_USD = 1_000_000;

export interface Limit {
  of: 'costUsd' | 'tokens' | 'unpricedTokens';
  /** `item`: each item of this worklist. `day`: the loop's runs of the last 24 hours. */
  over: 'run' | 'item' | 'day';
  most: number;
  /** The spec wrote it, so an agent that cannot be measured against it fails. Other limits let it work. */
  strict: boolean;
}

export function usedOf(usage: Usage, of: Limit['of']): number {
  return of === 'tokens' ? tokensOf(usage) : (usage[of] ?? 0);
}

export function limitOn(limits: readonly Limit[], of: Limit['of'], over: Limit['over']): Limit | undefined {
  return limits.find((limit) => limit.of === of && limit.over === over);
}

/** Those of a run's own limits that it has reached. */
export function reached(limits: readonly Limit[], usage: Usage): Limit[] {
  return limits.filter(({ of, over, most }) => over === 'run' && usedOf(usage, of) >= most);
}

/** Such as "$25.10 of $25". */
export function usedOfLimit(used: number, { of, most }: Limit): string {
  if (of === 'costUsd') return `$${used.toFixed(2)} of $${most}`;
  return `${used} of ${most} tokens${of === 'tokens' ? '' : ' that have no price'}`;
}

/** A rerun's totals, counted from the first run on. */
export type Budgets = Record<'maxTurns' | 'maxCostUsd' | 'maxTokens' | 'maxDurationMs', number>;

const MINUTE_MS = 60_000;

/** Those of a rerun that has five more turns and can spend as much again, and no less than the run could. */
export function raisedBudgets(
  limits: readonly Limit[],
  { turns, usage, workedMs }: { turns: number; usage: Usage; workedMs: number },
): Budgets {
  const cost = Math.ceil(2 * (usage.costUsd ?? 0));
  return {
    maxTurns: turns + 5,
    maxCostUsd: Math.max(cost, limitOn(limits, 'costUsd', 'run')?.most ?? (cost ? 0 : RUN_COST_USD)),
    maxTokens: Math.max(2 * tokensOf(usage), limitOn(limits, 'tokens', 'run')?.most ?? 0),
    maxDurationMs: Math.ceil((2 * workedMs) / MINUTE_MS) * MINUTE_MS,
  };
}

export function flagsOf({ maxTurns, maxCostUsd, maxTokens, maxDurationMs }: Partial<Budgets>): string {
  const duration = maxDurationMs && `${maxDurationMs / MINUTE_MS}m`;
  return Object.entries({ turns: maxTurns, cost: maxCostUsd, tokens: maxTokens, duration })
    .flatMap(([name, value]) => (value === undefined ? [] : `--max-${name} ${value}`))
    .join(' ');
}
