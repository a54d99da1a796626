import type { FinalState } from '../protocol/outcomes.ts';
import type { ChildStart } from '../protocol/workflow.ts';
import { type Db, parseDocs, ROWS_PER_INSERT } from './tables.ts';

/** One item of a worklist. */
export interface ItemRecord {
  index: number;
  value: unknown;
  label: string;
  /** `passed`: its run has ended well, and waits for its turn to be merged. */
  status: 'open' | 'running' | 'passed' | 'ended';
  /** Its latest run. */
  runId?: string;
  /** What starts that run. */
  start?: ChildStart;
  /** The run that it goes on from. */
  continues?: string;
  state?: FinalState;
}

export class Items {
  constructor(private readonly db: Db) {}

  /** In order. */
  async of(runId: string, statuses?: ItemRecord['status'][], limit?: number): Promise<ItemRecord[]> {
    let query = this.db.selectFrom('items').select('doc').where('run_id', '=', runId).orderBy('place');
    if (statuses) query = query.where('status', 'in', statuses);
    return parseDocs(await (limit === undefined ? query : query.limit(limit)).execute());
  }

  async save(runId: string, items: ItemRecord[]): Promise<void> {
    for (let at = 0; at < items.length; at += ROWS_PER_INSERT) {
      const rows = items.slice(at, at + ROWS_PER_INSERT).map((item) => ({
        run_id: runId,
        place: item.index,
        status: item.status,
        doc: JSON.stringify(item),
      }));
      await this.db
        .insertInto('items')
        .values(rows)
        .onConflict((conflict) =>
          conflict
            .columns(['run_id', 'place'])
            .doUpdateSet(({ ref }) => ({ status: ref('excluded.status'), doc: ref('excluded.doc') })),
        )
        .execute();
    }
  }
}
