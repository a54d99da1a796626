/** From a plan's `stop` to a run's limits. Plans hold no defaults, so those that are stored get them too. */
import { DAY_COST_USD, type Limit, RUN_COST_USD, TOKENS_PER_USD } from '../protocol/limits.ts';
import type { Plan } from './plan.ts';

/** Which defaults hold: a run's, unless its parent's cover it, and a day's, if it was triggered. */
export interface Defaults {
  run: boolean;
  day: boolean;
}

export function limitsOf({ stop, forEach }: Plan, defaults: Defaults): Limit[] {
  const { maxCostUsd, maxTokens, perDay, lenient = [] } = stop;
  const limits: Limit[] = [];
  const add = (of: Limit['of'], over: Limit['over'], most: number | 'none', strict = false) => {
    if (most !== 'none') limits.push({ of, over, most, strict });
  };
  const asTokens = (usual: number, written: number | 'none' = usual) =>
    written === 'none' ? written : Math.ceil(Math.max(usual, written) * TOKENS_PER_USD);
  const each = forEach ? 'item' : 'run';

  if (maxCostUsd !== undefined) add('costUsd', 'run', maxCostUsd, !lenient.includes('maxCostUsd'));
  else if (defaults.run) add('costUsd', each, RUN_COST_USD);
  if (maxTokens !== undefined) add('tokens', 'run', maxTokens, !lenient.includes('maxTokens'));
  else if (defaults.run) add('unpricedTokens', each, asTokens(RUN_COST_USD, maxCostUsd));
  if (perDay?.maxCostUsd !== undefined) add('costUsd', 'day', perDay.maxCostUsd, true);
  else if (defaults.day) add('costUsd', 'day', DAY_COST_USD);
  if (defaults.day && maxTokens !== 'none')
    add('unpricedTokens', 'day', asTokens(DAY_COST_USD, perDay?.maxCostUsd));
  return limits;
}
