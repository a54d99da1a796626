import type { ApprovalRecord } from '../run/record.ts';
import { type Db, parseDocs } from './tables.ts';

/** Every question that a run has asked. The store copies them here from its changes. */
export class Approvals {
  constructor(private readonly db: Db) {}

  /** Oldest first. */
  async ofRun(runId: string): Promise<ApprovalRecord[]> {
    const rows = await this.db.selectFrom('approvals').select('doc').where('run_id', '=', runId).execute();
    return parseDocs<ApprovalRecord>(rows).sort((a, b) => a.requestedAt - b.requestedAt);
  }

  async save(runId: string, approval: ApprovalRecord): Promise<void> {
    const doc = JSON.stringify(approval);
    await this.db
      .insertInto('approvals')
      .values({ run_id: runId, id: approval.id, doc })
      .onConflict((conflict) => conflict.columns(['run_id', 'id']).doUpdateSet({ doc }))
      .execute();
  }
}
