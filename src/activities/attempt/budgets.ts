/** The budgets that a run shares with others: those of its parents, and its loop's for the day. */
import { tokensOf } from '../../protocol/outcomes.ts';
import type { RunRecord } from '../../run/record.ts';
import type { Plan } from '../../spec/plan.ts';
import { DAY_MS, dayTotals } from '../../store/history.ts';
import type { RunTransaction } from '../../store/store.ts';

/** How far the run's own totals may rise, as the others now stand. */
export interface Caps {
  maxCostUsd?: number;
  maxTokens?: number;
  /** Set if a shared budget is spent: which one, as a sentence. */
  spent?: string;
}

type Limit = { cap: 'maxCostUsd' | 'maxTokens'; used: number; most: number | undefined; name: string };

/** A run's record is stored a little after its start, and hosts' clocks differ. */
const LATE_MS = 60_000;

/** A loop's runs of the last 24 hours, as one attempt follows them. After the first look it reads only the new and the live. */
export class Day {
  private readonly runs = new Map<string, Pick<RunRecord, 'usage' | 'inherited' | 'lineage' | 'endedAt'>>();
  private readAt = 0;

  /** `own` is newer than its stored record. */
  async costUsd({ history, runs }: RunTransaction, own: RunRecord): Promise<number> {
    const now = Date.now();
    const key = { loop: own.loop, repository: own.workspace?.repository };
    const read = new Map((await history.ofDay(key, this.readAt - LATE_MS)).map((run) => [run.id, run]));
    read.set(own.id, own);
    for (const [id, { endedAt }] of this.runs) {
      const run = endedAt === null && !read.has(id) && (await runs.get(id));
      if (run) read.set(id, run);
    }
    for (const [id, { usage, inherited, lineage, endedAt }] of read)
      this.runs.set(id, { usage, inherited, lineage, endedAt });
    this.readAt = now;
    return dayTotals([...this.runs.values()].filter(({ endedAt }) => (endedAt ?? now) > now - DAY_MS))
      .costUsd;
  }
}

export function sharesBudget(run: RunRecord, { stop }: Plan): boolean {
  return run.parent !== null || stop.perDay?.maxCostUsd !== undefined;
}

export async function capsOf(tx: RunTransaction, plan: Plan, day: Day): Promise<Caps> {
  const { run } = tx;
  const caps: Caps = { maxCostUsd: plan.stop.maxCostUsd, maxTokens: plan.stop.maxTokens };
  const own = { maxCostUsd: run.usage.costUsd ?? 0, maxTokens: tokensOf(run.usage) };
  for await (const { cap, used, most, name } of limitsOf(tx, run, plan, day)) {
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

async function* limitsOf(tx: RunTransaction, run: RunRecord, plan: Plan, day: Day): AsyncGenerator<Limit> {
  const parent = run.parent === null ? undefined : await tx.runs.get(run.parent);
  if (parent) {
    const parentPlan = await tx.blobs.plan(parent.plan);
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
    yield* limitsOf(tx, parent, parentPlan, day);
  } else if (plan.stop.perDay?.maxCostUsd !== undefined) {
    yield {
      cap: 'maxCostUsd',
      used: await day.costUsd(tx, run),
      most: plan.stop.perDay.maxCostUsd,
      name: 'in 24 hours (stop.perDay)',
    };
  }
}
