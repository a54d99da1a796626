/** What an attempt may spend: within its run's limits, those of its parents, and its loop's for the day. */
import { type Limit, usedOf, usedOfLimit } from '../../protocol/limits.ts';
import type { Usage } from '../../protocol/outcomes.ts';
import type { Budget } from '../../protocol/workflow.ts';
import { limitsOfRun, type RunRecord } from '../../run/record.ts';
import type { Plan } from '../../spec/plan.ts';
import { DAY_MS, ownUsage } from '../../store/history.ts';
import type { RunTransaction } from '../../store/store.ts';
import { Reserve } from './reserve.ts';

interface Standing {
  limit: Limit;
  /** What other runs had used of it, when that was last read. */
  others: number;
  /** The parent that it belongs to. */
  owner?: string;
  /** What the other candidates of a race hold back. */
  reserved?: number;
}

export class Budgets {
  private readonly own: Standing[];
  private readonly limits: readonly Limit[];
  private shared: Standing[] = [];
  private readonly day = new Day();
  readonly reserve: Reserve;

  constructor(
    private readonly run: RunRecord,
    plan: Plan,
  ) {
    this.limits = limitsOfRun(run, plan);
    this.reserve = new Reserve(run);
    // The agent that makes a worklist may spend what one item may.
    const isOwn = ({ over }: Limit) => over === 'run' || (over === 'item' && !run.items);
    this.own = this.limits.filter(isOwn).map((limit) => ({ limit, others: 0 }));
  }

  get isShared(): boolean {
    return this.run.parent !== null || this.limits.some(({ over }) => over === 'day');
  }

  /** Learns what other runs have used of the budgets that this one shares. */
  async read(tx: RunTransaction): Promise<void> {
    const shared: Standing[] = [];
    const held = await this.reserve.ofRivals(tx);
    const add = (limits: readonly Limit[], over: Limit['over'], usage: Usage, owner?: string) => {
      for (const limit of limits.filter((each) => each.over === over))
        shared.push({
          limit,
          owner,
          reserved: held && usedOf(held, limit.of),
          others: usedOf(usage, limit.of) - usedOf(tx.run.usage, limit.of),
        });
    };
    let [top, limits] = [tx.run, this.limits];
    while (top.parent !== null) {
      const parent = await tx.runs.get(top.parent);
      if (!parent) break;
      [top, limits] = [parent, limitsOfRun(parent, await tx.blobs.plan(parent.plan))];
      add(limits, 'run', parent.usage, parent.id);
    }
    if (limits.some(({ over }) => over === 'day')) add(limits, 'day', await this.day.usage(tx, top));
    this.shared = shared;
    if (held) this.reserve.save(tx, !this.spent(tx.run.usage));
  }

  /** The first budget that is spent once the run has used `usage`. The workflow knows of a run's own on cost and tokens, and is told of the rest. */
  spent(usage: Usage): { budget: Exclude<Budget, 'maxDuration'>; sentence: string } | undefined {
    const standing = [...this.own, ...this.shared].find((each) => left(each, usage) <= 0);
    if (!standing) return undefined;
    const { limit, others, owner } = standing;
    const isCost = limit.of === 'costUsd';
    const key = isCost ? 'maxCostUsd' : 'maxTokens';
    const where =
      limit.over === 'day'
        ? 'in 24 hours (stop.perDay)'
        : `${owner ? `over all of ${owner} ` : ''}(stop.${key})`;
    const rest = left({ ...standing, reserved: 0 }, usage) > 0 ? ', and other candidates need the rest' : '';
    return {
      budget: this.own.includes(standing) && limit.of !== 'unpricedTokens' ? key : 'shared',
      sentence: `${isCost ? 'Spent' : 'Used'} ${usedOfLimit(usedOf(usage, limit.of) + others, limit)} ${where}${rest}.`,
    };
  }

  /** Undefined if nothing limits it. */
  left(usage: Usage, of: Limit['of']): number | undefined {
    const amounts = this.on(of).map((each) => left(each, usage));
    return amounts.length > 0 ? Math.min(...amounts) : undefined;
  }

  /** Whether every agent must report this. */
  demands(of: Limit['of']): boolean {
    return this.on(of).some(({ limit }) => limit.strict);
  }

  private on(of: Limit['of']): Standing[] {
    return [...this.own, ...this.shared].filter(({ limit }) => limit.of === of);
  }
}

function left({ limit, others, reserved = 0 }: Standing, usage: Usage): number {
  return Math.round((limit.most - others - reserved - usedOf(usage, limit.of)) * 1e9) / 1e9;
}

/** A run's end is stored a little after it is timed, and hosts' clocks differ. */
const LATE_MS = 60_000;

/** A loop's runs of the last 24 hours, as one attempt follows them. After the first look it reads only the live and the newly ended. */
export class Day {
  private readonly runs = new Map<string, Pick<RunRecord, 'usage' | 'inherited' | 'endedAt'>>();
  private readAt = 0;

  /** `own` is newer than its stored record. */
  async usage({ history, runs }: RunTransaction, own: RunRecord): Promise<Usage> {
    const now = Date.now();
    const key = { loop: own.loop, repository: own.workspace?.repository };
    const read = new Map((await history.ofDay(key, this.readAt - LATE_MS)).map((run) => [run.id, run]));
    read.set(own.id, own);
    for (const [id, { endedAt }] of this.runs) {
      const run = endedAt === null && !read.has(id) && (await runs.get(id));
      if (run) read.set(id, run);
    }
    for (const [id, { usage, inherited, endedAt }] of read) this.runs.set(id, { usage, inherited, endedAt });
    this.readAt = now;
    return ownUsage([...this.runs.values()].filter(({ endedAt }) => (endedAt ?? now) > now - DAY_MS));
  }
}
