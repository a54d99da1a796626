/** The rerun that goes on from where a run stopped. */

import type { Run } from '../protocol/api.ts';
import { type Budgets, flagsOf, limitOn, raisedBudgets, reached } from '../protocol/limits.ts';
import { asksAPerson } from '../protocol/outcomes.ts';
import { listed } from './words.ts';

/** Those that it has spent, raised. Time is among them only given `maxDurationMs`, which is in its outline. */
export function budgetsToGoOn(run: Run, maxDurationMs?: number): Partial<Budgets> {
  const { state, turns, maxTurns, usage, workedMs, limits = [] } = run;
  const spent = reached(limits, usage).map(({ of }) => of);
  const raised = raisedBudgets(limits, run);
  // A rerun is not triggered, so the default for a day does not hold it.
  const isDaySpent = names(run, 'perDay') && limitOn(limits, 'costUsd', 'day')?.strict;
  const ofTurns = state !== 'failed' && state !== 'cancelled' && turns >= maxTurns;
  const ofCost = names(run, 'maxCostUsd') || spent.includes('costUsd') || isDaySpent;
  const ofTokens = names(run, 'maxTokens') || spent.some((of) => of !== 'costUsd');
  const ofTime = maxDurationMs !== undefined && (names(run, 'maxDuration') || workedMs >= maxDurationMs);
  return {
    ...(ofTurns && { maxTurns: raised.maxTurns }),
    ...(ofCost && { maxCostUsd: raised.maxCostUsd }),
    ...(ofTokens && { maxTokens: raised.maxTokens }),
    ...(ofTime && { maxDurationMs: Math.max(maxDurationMs, raised.maxDurationMs) }),
  };
}

export function rerunCommand(run: Run): string {
  const time = names(run, 'maxDuration') && '--max-duration TIME';
  return listed([`pawl rerun ${run.id}`, flagsOf(budgetsToGoOn(run)), time], ' ');
}

/** The command, and what it is for. Without an answer, an agent that has asked would only ask again. */
export function howToGoOn(run: Run): [string, string] {
  const command = rerunCommand(run);
  if (asksAPerson(run.reason)) return [`${command} -m TEXT`, 'answer, and go on'];
  return [run.state === 'stalled' ? `${command} -m HINT` : command, 'go on from where it stopped'];
}

/** The cap may be a child's or an item's, which only the reason tells of. */
function names({ state, items, reason }: Run, key: string): boolean {
  return (state === 'exhausted' || items !== null) && reason.includes(`stop.${key}`);
}
