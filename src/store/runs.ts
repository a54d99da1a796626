import { sql } from 'kysely';
import type { Run } from '../protocol/api.ts';
import { LIVE_STATES } from '../protocol/outcomes.ts';
import type { RunRecord } from '../run/record.ts';
import { listedColumns } from './listing.ts';
import { LooseEnds } from './loose-ends.ts';
import { type Db, parseDoc, parseDocs } from './tables.ts';

/** Finds runs. To change one, use `Store.change`. */
export class RunTable {
  constructor(private readonly db: Db) {}

  async get(id: string): Promise<RunRecord | undefined> {
    return parseDoc(await this.db.selectFrom('runs').select('doc').where('id', '=', id).executeTakeFirst());
  }

  /** Newest first. */
  async list(filter: {
    prefix?: string;
    loop?: string;
    repository?: string;
    /** Null for runs that are no other's child. */
    parent?: string | null;
    live?: boolean;
    states?: Run['state'][];
    limit?: number;
  }): Promise<RunRecord[]> {
    const { prefix, loop, parent, live, limit } = filter;
    let query = this.db.selectFrom('runs').select('doc').orderBy('started_at', 'desc').orderBy('id', 'desc');
    if (prefix !== undefined) query = query.where(sql`substr(id, 1, length(${prefix}))`, '=', prefix);
    if (loop !== undefined) query = query.where('loop', '=', loop);
    if (filter.repository !== undefined) query = query.where('repository', '=', filter.repository);
    if (parent !== undefined) query = query.where('parent', parent === null ? 'is' : '=', parent);
    if (live) query = query.where('state', 'in', LIVE_STATES);
    if (filter.states) query = query.where('state', 'in', filter.states);
    if (limit !== undefined) query = query.limit(limit);
    return parseDocs(await query.execute());
  }

  /** Without what it inherited from the run that it is a rerun of. */
  async ownWorkedMs({ lineage, workedMs }: RunRecord): Promise<number> {
    const before = lineage.at(-1);
    return Math.max(0, workedMs - ((before && (await this.get(before.id))?.workedMs) ?? 0));
  }

  /** Child runs too. */
  async startedSince(time: number): Promise<RunRecord[]> {
    return parseDocs(
      await this.db.selectFrom('runs').select('doc').where('started_at', '>=', time).execute(),
    );
  }

  async liveIds(): Promise<string[]> {
    const rows = await this.db.selectFrom('runs').select('id').where('state', 'in', LIVE_STATES).execute();
    return rows.map(({ id }) => id);
  }

  /** Ended runs that still have a worktree or a branch, or that started before `time` and still have their output. */
  async withLeftovers(time: number): Promise<RunRecord[]> {
    const query = this.db
      .selectFrom('runs')
      .select('doc')
      .where('state', 'not in', LIVE_STATES)
      .where((is) =>
        is.or([
          is('removed', 'not in', [5, 7]),
          is.and([is('removed', '=', 5), is('started_at', '<=', time)]),
        ]),
      );
    return parseDocs(await query.orderBy('started_at').execute());
  }

  async ids(): Promise<string[]> {
    return (await this.db.selectFrom('runs').select('id').execute()).map(({ id }) => id);
  }

  /** Does nothing if the run exists. */
  async create(run: RunRecord): Promise<void> {
    const { id, loop, parent, startedAt } = run;
    const created = await this.db
      .insertInto('runs')
      .values({ id, loop, parent, started_at: startedAt, ...columnsOf(run), doc: JSON.stringify(run) })
      .onConflict((conflict) => conflict.doNothing())
      .returning('id')
      .executeTakeFirst();
    if (created) await new LooseEnds(this.db).note(run);
  }

  /** Most changes are a step of a run at work, and touch no index. */
  async save(run: RunRecord, before: RunRecord): Promise<void> {
    const isAtWork =
      run.state === 'running' &&
      before.state === 'running' &&
      run.workspace?.repository === before.workspace?.repository;
    await this.db
      .updateTable('runs')
      .set({ ...(!isAtWork && columnsOf(run)), doc: JSON.stringify(run) })
      .where('id', '=', run.id)
      .execute();
    await new LooseEnds(this.db).note(run, before);
  }
}

function columnsOf(run: RunRecord) {
  return {
    state: run.state,
    repository: run.workspace?.repository ?? null,
    ended_at: run.endedAt,
    removed:
      (run.removed.worktree ? 1 : 0) +
      (run.removed.output ? 2 : 0) +
      (run.removed.branch || !run.workspace || run.workspace.remote ? 4 : 0),
    ...listedColumns(run),
  };
}
