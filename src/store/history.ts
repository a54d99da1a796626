/** What a loop's runs have come to. Children are left out, since their parents hold their spend and results. */

import { type Limit, usedOf } from '../protocol/limits.ts';
import { subtractUsage, sumUsage, tokensOf, type Usage } from '../protocol/outcomes.ts';
import type { RunRecord } from '../run/record.ts';
import { type Db, parseDoc, parseDocs } from './tables.ts';

export const DAY_MS = 24 * 3_600_000;

/** A loop's name is its own only within one repository or, once applied, for one spec. */
export type LoopKey = { loop: string; repository?: string };

export class History {
  constructor(private readonly db: Db) {}

  async lastSuccess(key: LoopKey): Promise<RunRecord | undefined> {
    return (await this.successes(key, 1))[0];
  }

  /** Newest first. */
  async successes(key: LoopKey, limit: number): Promise<RunRecord[]> {
    return parseDocs(await this.runs(key).where('state', '=', 'success').limit(limit).execute());
  }

  /** Newest first. */
  async latest(key: LoopKey, limit: number): Promise<RunRecord[]> {
    return parseDocs(await this.runs(key).limit(limit).execute());
  }

  /** Those that were at work in the last 24 hours, newest first. A no-op is among them if an agent ran. */
  async ofDay(key: LoopKey, endedAfter = 0): Promise<RunRecord[]> {
    const since = Math.max(endedAfter, Date.now() - DAY_MS);
    const query = this.runs(key)
      .where((is) => is.or([is('ended_at', 'is', null), is('ended_at', '>', since)]))
      // An idle loop may have thousands of no-ops a day, which are not worth reading.
      .where((is) =>
        is.or([
          is('state', '!=', 'no-op'),
          is.exists(is.selectFrom('sessions').select('run_id').whereRef('run_id', '=', 'runs.id')),
          is.exists(
            is.selectFrom('runs as child').select('child.id').whereRef('child.parent', '=', 'runs.id'),
          ),
        ]),
      );
    return parseDocs<RunRecord>(await query.execute()).filter(
      ({ refused, state, turn, usage }) =>
        !refused && (state !== 'no-op' || turn > 0 || usage.costUsd || tokensOf(usage) > 0),
    );
  }

  /** The no-ops since the last run that ended otherwise. */
  async idle(key: LoopKey): Promise<{ runs: number; since: number } | undefined> {
    const worked = this.runs(key).where('state', '!=', 'no-op').where('ended_at', 'is not', null);
    const last = parseDoc<RunRecord>(await worked.limit(1).executeTakeFirst());
    const { runs, since } = await this.runs(key)
      .clearSelect()
      .clearOrderBy()
      .select(({ fn }) => [fn.countAll().as('runs'), fn.min('started_at').as('since')])
      .where('state', '=', 'no-op')
      .where('started_at', '>', last?.startedAt ?? 0)
      .executeTakeFirstOrThrow();
    return Number(runs) > 0 ? { runs: Number(runs), since: Number(since) } : undefined;
  }

  private runs({ loop, repository }: LoopKey) {
    return (
      this.db
        .selectFrom('runs')
        .select('doc')
        .where('loop', '=', loop)
        .where('parent', 'is', null)
        // A run that never found its base has no repository.
        .$if(repository !== undefined, (query) =>
          query.where((is) => is.or([is('repository', '=', repository ?? ''), is('repository', 'is', null)])),
        )
        .orderBy('started_at', 'desc')
        .orderBy('id', 'desc')
    );
  }
}

type DayTotals = { runs: number; usage: Usage };

/** A tick's run starts a little after it, and last night's must not take tonight's place. */
const LATE_START_MS = 60_000;

/** What `runs` count for under `stop.perDay`. A run takes its place as it starts, unless it reruns or continues another. */
export function dayTotals(runs: RunRecord[]): DayTotals {
  const since = Date.now() - DAY_MS + LATE_START_MS;
  return {
    runs: runs.filter((run) => run.lineage.length === 0 && !run.continues && run.startedAt > since).length,
    usage: ownUsage(runs),
  };
}

/** A rerun spends only beyond what it inherits. */
export function ownUsage(runs: Pick<RunRecord, 'usage' | 'inherited'>[]): Usage {
  return sumUsage(runs.map(({ usage, inherited }) => subtractUsage(usage, inherited)));
}

/** The limit of `stop.perDay` that allows no further run, if one does. */
export function limitReached(limits: Limit[], maxRuns: number | undefined, { runs, usage }: DayTotals) {
  if (runs >= (maxRuns ?? Number.POSITIVE_INFINITY)) return 'maxRuns';
  return limits.find(({ of, over, most }) => over === 'day' && usedOf(usage, of) >= most);
}
