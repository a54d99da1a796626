/** The budgets that a run shares with others: those of its parents, and its loop's for the day. */
import { tokensOf } from '../protocol/outcomes.ts';
import type { Plan } from '../spec/plan.ts';
import { dayTotals } from '../store/history.ts';
import type { RunRecord } from '../store/runs.ts';
import type { RunChange } from '../store/store.ts';

/** How far the run's own totals may rise, as the others now stand. */
export interface Caps {
  maxCostUsd?: number;
  maxTokens?: number;
  /** Set if a shared budget is spent: which one, as a sentence. */
  spent?: string;
}

type Limit = { cap: 'maxCostUsd' | 'maxTokens'; used: number; most: number | undefined; name: string };

export function sharesBudget(run: RunRecord, { stop }: Plan): boolean {
  return run.parent !== null || stop.perDay?.maxCostUsd !== undefined;
}

export async function capsOf(change: RunChange, plan: Plan): Promise<Caps> {
  const { run } = change;
  const caps: Caps = { maxCostUsd: plan.stop.maxCostUsd, maxTokens: plan.stop.maxTokens };
  const own = { maxCostUsd: run.usage.costUsd ?? 0, maxTokens: tokensOf(run.usage) };
  for await (const { cap, used, most, name } of limitsOf(change, run, plan)) {
    if (most === undefined) continue;
    caps[cap] = Math.min(
      caps[cap] ?? Number.POSITIVE_INFINITY,
      Math.round((own[cap] + most - used) * 1e9) / 1e9,
    );
    if (used >= most)
      caps.spent ??=
        cap === 'maxTokens'
          ? `Used ${used} of ${most} tokens ${name}.`
          : `Spent $${used.toFixed(2)} of $${most} ${name}.`;
  }
  return caps;
}

async function* limitsOf(change: RunChange, run: RunRecord, plan: Plan): AsyncGenerator<Limit> {
  const parent = run.parent === null ? undefined : await change.runs.get(run.parent);
  if (parent) {
    const parentPlan = await change.blobs.plan(parent.plan);
    const { maxCostUsd, maxTokens } = parentPlan.stop;
    yield {
      cap: 'maxCostUsd',
      used: parent.usage.costUsd ?? 0,
      most: maxCostUsd,
      name: `over all of ${parent.id} (stop.maxCostUsd)`,
    };
    yield {
      cap: 'maxTokens',
      used: tokensOf(parent.usage),
      most: maxTokens,
      name: `over all of ${parent.id} (stop.maxTokens)`,
    };
    yield* limitsOf(change, parent, parentPlan);
  } else if (plan.stop.perDay?.maxCostUsd !== undefined) {
    const others = await change.history.ofDay({ loop: run.loop, repository: run.workspace?.repository });
    const { costUsd } = dayTotals([run, ...others.filter(({ id }) => id !== run.id)]);
    yield {
      cap: 'maxCostUsd',
      used: costUsd,
      most: plan.stop.perDay.maxCostUsd,
      name: 'in 24 hours (stop.perDay)',
    };
  }
}
