/**
 * The ended runs that wait for a person. A row is written in the transaction that changes its run, and
 * goes once the run is settled, so the inbox reads only what is open, however many runs are stored.
 */
import { sql } from 'kysely';
import { gotThrough, isTakenOver, type LooseEnd, looseEndOf, taskOf } from '../run/loose-end.ts';
import type { RunRecord } from '../run/record.ts';
import { type Db, parseDoc, parseDocs } from './tables.ts';

/** Repeats of one kind, task and item. */
export interface Fold {
  count: number;
  /** The newest few, newest first. */
  runs: [RunRecord, ...RunRecord[]];
}

export class LooseEnds {
  constructor(private readonly db: Db) {}

  /** Call with each change of a run. */
  async note(run: RunRecord, before?: RunRecord): Promise<void> {
    const became = (holds: (run: RunRecord) => boolean) => holds(run) && !(before && holds(before));
    const kind = looseEndOf(run);
    if (kind !== (before && looseEndOf(before))) {
      await this.drop([run.id]);
      const row = kind && { run_id: run.id, kind, ...taskOf(run), at: run.endedAt ?? 0, dismissed: 0 };
      if (row) await this.db.insertInto('loose_ends').values(row).execute();
    }
    if (became(gotThrough) || (run.state !== 'success' && became(isTakenOver))) {
      const { task, item } = taskOf(run);
      await this.db
        .deleteFrom('loose_ends')
        .where('task', '=', task)
        // A worklist stands for all its items.
        .$if(item !== '', (query) => query.where('item', '=', item))
        .where('kind', '!=', 'success')
        .where('at', '<=', run.endedAt ?? 0)
        .execute();
    }
    // Its work holds that of the runs that it continues.
    if (run.continues && became(({ state }) => state === 'success'))
      await this.drop([run.continues.of, ...run.continues.kin]);
  }

  async drop(runIds: string[]): Promise<void> {
    if (runIds.length > 0) await this.db.deleteFrom('loose_ends').where('run_id', 'in', runIds).execute();
  }

  /** The `most` newest folds that are not dismissed, with up to `each` runs, and how many `more` there are. */
  async folds(kind: LooseEnd, most: number, each: number): Promise<{ folds: Fold[]; more: number }> {
    const groups = await this.db
      .selectFrom('loose_ends')
      .select(['task', 'item', sql<number>`count(*)`.as('count'), sql<number>`count(*) over ()`.as('all')])
      .where('kind', '=', kind)
      .where('dismissed', '=', 0)
      .groupBy(['task', 'item'])
      .orderBy(sql`max(at)`, 'desc')
      .limit(most)
      .execute();
    const folds: Fold[] = [];
    for (const { count, ...task } of groups) {
      const rows = this.newest(task).where('kind', '=', kind).where('dismissed', '=', 0).limit(each);
      const [first, ...rest] = parseDocs<RunRecord>(await rows.execute());
      if (first) folds.push({ count: Number(count), runs: [first, ...rest] });
    }
    return { folds, more: Number(groups[0]?.all ?? 0) - groups.length };
  }

  /** The latest run of the same task and item that is still blocked, dismissed or not. */
  async blockedLike(run: RunRecord): Promise<RunRecord | undefined> {
    return parseDoc(
      await this.newest(taskOf(run)).where('kind', '!=', 'success').limit(1).executeTakeFirst(),
    );
  }

  /** The run, and the earlier ones that fold into it. */
  async dismiss(runId: string): Promise<void> {
    const query = this.db.selectFrom('loose_ends').selectAll().where('run_id', '=', runId);
    const row = await query.executeTakeFirst();
    if (!row) return;
    await this.db
      .updateTable('loose_ends')
      .set({ dismissed: 1 })
      .where((is) => is.and({ kind: row.kind, task: row.task, item: row.item }))
      .where('at', '<=', row.at)
      .execute();
  }

  private newest({ task, item }: ReturnType<typeof taskOf>) {
    return this.db
      .selectFrom('loose_ends')
      .innerJoin('runs', 'runs.id', 'loose_ends.run_id')
      .select('doc')
      .where('task', '=', task)
      .where('item', '=', item)
      .orderBy('at', 'desc');
  }
}
