import type { Opening, RunStart } from '../protocol/workflow.ts';
import type { Db } from './tables.ts';

/** The runs that Pawl itself has asked Temporal for. A workflow whose id is not here does nothing. */
export class Starts {
  constructor(private readonly db: Db) {}

  /** Call before the workflow is started. False if the id is taken, which leaves the first start as it is. */
  async add(runId: string, start: RunStart): Promise<boolean> {
    const row = await this.db
      .insertInto('starts')
      .values({ run_id: runId, start: JSON.stringify(start) })
      .onConflict((conflict) => conflict.doNothing())
      .returning('run_id')
      .executeTakeFirst();
    return row !== undefined;
  }

  /** For a run that will not start after all. */
  async remove(runId: string): Promise<void> {
    await this.db.deleteFrom('starts').where('run_id', '=', runId).execute();
  }

  async get(runId: string): Promise<RunStart | undefined> {
    const row = await this.of(runId).select('start').executeTakeFirst();
    return row && JSON.parse(row.start);
  }

  /** Keeps what the workflow was told to begin from. */
  async open(runId: string, opening: Opening): Promise<void> {
    await this.db
      .updateTable('starts')
      .set({ opening: JSON.stringify(opening) })
      .where('run_id', '=', runId)
      .execute();
  }

  async opening(runId: string): Promise<Opening | undefined> {
    const row = await this.of(runId).select('opening').executeTakeFirst();
    return row?.opening ? JSON.parse(row.opening) : undefined;
  }

  private of(runId: string) {
    return this.db.selectFrom('starts').where('run_id', '=', runId);
  }
}
