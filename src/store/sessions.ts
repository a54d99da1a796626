import { type Db, parseDoc, parseDocs } from './tables.ts';

/** One conversation with an agent. */
export interface SessionRecord {
  id: string;
  runId: string;
  step: string;
  runtime: string;
  /** The runtime's own id for the conversation, once it has given one. */
  threadId: string | null;
  /** The adapter's note about the conversation. */
  memo?: Record<string, string | number>;
  requestedModel: string | null;
  effectiveModel: string | null;
  startedAt: number;
  endedAt: number | null;
}

export class Sessions {
  constructor(private readonly db: Db) {}

  async get(id: string): Promise<SessionRecord | undefined> {
    return parseDoc(
      await this.db.selectFrom('sessions').select('doc').where('id', '=', id).executeTakeFirst(),
    );
  }

  async ofRun(runId: string): Promise<SessionRecord[]> {
    return parseDocs(
      await this.db.selectFrom('sessions').select('doc').where('run_id', '=', runId).execute(),
    );
  }

  async save(session: SessionRecord): Promise<void> {
    const doc = JSON.stringify(session);
    await this.db
      .insertInto('sessions')
      .values({ id: session.id, run_id: session.runId, doc })
      .onConflict((conflict) => conflict.column('id').doUpdateSet({ doc }))
      .execute();
  }
}
