import type { FinalState } from '../protocol/outcomes.ts';
import type { BoxPlace, ChildStart } from '../protocol/workflow.ts';
import { type Db, parseDocs, ROWS_PER_INSERT } from './tables.ts';

/** One item of a worklist. */
export interface ItemRecord {
  index: number;
  value: unknown;
  label: string;
  box?: BoxPlace;
  /** The indexes of the items that it depends on, which all come before it. */
  needs?: number[];
  /** Why it could not start from their work. */
  heldBack?: string;
  /** `passed`: its run has ended well, and waits for its turn to be merged. */
  status: 'open' | 'running' | 'passed' | 'ended';
  /** Its latest run. */
  runId?: string;
  /** What starts that run. */
  start?: ChildStart;
  /** The run that it goes on from. */
  continues?: string;
  state?: FinalState;
  /** It is no item of the list, but more work on one that later items broke: which, at what gate, and the run that found it. */
  mends?: { index: number; gate: string; by: string };
}

/** The list's own items. One that could not be mended has the state and the run of that attempt. */
export function listed(items: ItemRecord[]): ItemRecord[] {
  const unmended = new Map(
    items.flatMap((item) =>
      item.mends && item.state !== 'success' && item.state !== 'no-op'
        ? [[item.mends.index, item] as const]
        : [],
    ),
  );
  return items.filter(({ mends }) => !mends).map((item) => unmended.get(item.index) ?? item);
}

export function tallyOf(items: ItemRecord[]) {
  const own = listed(items);
  const ended: Partial<Record<FinalState, number>> = {};
  for (const { state } of own) if (state) ended[state] = (ended[state] ?? 0) + 1;
  return { total: own.length, ended };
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
