import { sql } from 'kysely';
import type { EventType, PawlEvent, Receipt } from '../protocol/events.ts';
import type { NewEvent } from '../run/draft.ts';
import { type Db, parseDocs, type Tables } from './tables.ts';

/** The events of one session by `seq`, or of a whole run by `id`. */
export interface Topic {
  runId: string;
  sessionId?: string;
}

/** The events of runs, and the receipts that they lead to. */
export class Events {
  constructor(private readonly db: Db) {}

  /** Call in the run's transaction, which is what keeps `id` and `seq` free of gaps and repeats. */
  async append(runId: string, lastId: number, events: NewEvent[]): Promise<void> {
    const seqs = new Map<string, number>();
    for (const [offset, { sessionId, ts, type, data }] of events.entries()) {
      const seq = (seqs.get(sessionId) ?? (await this.lastSeq(sessionId))) + 1;
      seqs.set(sessionId, seq);
      const id = lastId + offset + 1;
      await this.db
        .insertInto('events')
        .values({ run_id: runId, id, session_id: sessionId, seq, ts, type, data: JSON.stringify(data) })
        .execute();
    }
  }

  async ofRun(runId: string, afterId: number, limit: number): Promise<PawlEvent[]> {
    return (await this.following({ runId }, afterId, limit).selectAll().execute()).map(toEvent);
  }

  async ofSession(sessionId: string, afterSeq: number, limit: number): Promise<PawlEvent[]> {
    return (await this.following({ runId: '', sessionId }, afterSeq, limit).selectAll().execute()).map(
      toEvent,
    );
  }

  /** At most `limit` events and, beyond the first, `maxBytes` of their data. */
  async page(topic: Topic, after: number, limit: number, maxBytes: number): Promise<PawlEvent[]> {
    const sizes = await this.following(topic, after, limit)
      .select(sql<number>`octet_length(data)`.as('bytes'))
      .execute();
    let bytes = 0;
    const over = sizes.findIndex((row) => {
      bytes += row.bytes;
      return bytes > maxBytes;
    });
    const count = over === -1 ? sizes.length : Math.max(over, 1);
    return (await this.following(topic, after, count).selectAll().execute()).map(toEvent);
  }

  /** A session's latest events of these types, oldest first. */
  async latest(sessionId: string, types: EventType[], limit: number): Promise<PawlEvent[]> {
    const rows = await this.typed(sessionId, types).selectAll().orderBy('seq', 'desc').limit(limit).execute();
    return rows.reverse().map(toEvent);
  }

  async count(sessionId: string, types: EventType[]): Promise<number> {
    const query = this.typed(sessionId, types).select((row) => row.fn.countAll().as('count'));
    return Number((await query.executeTakeFirstOrThrow()).count);
  }

  /** The id of the event that began each turn. */
  async turnStarts(runId: string): Promise<Map<number, number>> {
    const query = this.db
      .selectFrom('events')
      .select(['id', 'data'])
      .where('session_id', '=', runId)
      .where('type', '=', 'loop.turn.started');
    return new Map((await query.orderBy('seq').execute()).map(({ id, data }) => [JSON.parse(data).turn, id]));
  }

  /** Over all runs, newest first. */
  async ofTypes(types: EventType[], since: number, limit: number): Promise<PawlEvent[]> {
    const query = this.db
      .selectFrom('events')
      .selectAll()
      .where('type', 'in', types)
      .where('ts', '>=', since);
    return (await query.orderBy('ts', 'desc').limit(limit).execute()).map(toEvent);
  }

  async saveReceipt(runId: string, receipt: Receipt): Promise<void> {
    const doc = JSON.stringify(receipt);
    await this.db
      .insertInto('receipts')
      .values({ run_id: runId, id: receipt.executionId, of_gate: Number(receipt.tool === 'gate'), doc })
      .onConflict((conflict) => conflict.columns(['run_id', 'id']).doUpdateSet({ doc }))
      .execute();
  }

  async receipts(runId: string, ids: string[]): Promise<Map<string, Receipt>> {
    if (ids.length === 0) return new Map();
    const query = this.db
      .selectFrom('receipts')
      .select('doc')
      .where('run_id', '=', runId)
      .where('id', 'in', ids);
    return new Map(
      parseDocs<Receipt>(await query.execute()).map((receipt) => [receipt.executionId, receipt]),
    );
  }

  /** Gives a rerun the receipts that its inherited evidence leads to. */
  async copyGateReceipts(from: string, to: string): Promise<void> {
    const rows = this.db
      .selectFrom('receipts')
      .select((row) => [row.cast<string>(row.val(to), 'text').as('run_id'), 'id', 'of_gate', 'doc'])
      .where('run_id', '=', from)
      .where('of_gate', '=', 1);
    await this.db
      .insertInto('receipts')
      .columns(['run_id', 'id', 'of_gate', 'doc'])
      .expression(rows)
      .execute();
  }

  /** Removes the agents' conversations and their commands' output. The run's own session and the gates' receipts stay. */
  async removeOutput(runId: string): Promise<void> {
    await this.db.deleteFrom('events').where('run_id', '=', runId).where('session_id', '!=', runId).execute();
    await this.db.deleteFrom('receipts').where('run_id', '=', runId).where('of_gate', '=', 0).execute();
  }

  async lastSeq(sessionId: string): Promise<number> {
    const query = this.db.selectFrom('events').select('seq').where('session_id', '=', sessionId);
    return (await query.orderBy('seq', 'desc').limit(1).executeTakeFirst())?.seq ?? 0;
  }

  private following({ runId, sessionId }: Topic, after: number, limit: number) {
    const events = this.db.selectFrom('events').limit(limit);
    return sessionId === undefined
      ? events.where('run_id', '=', runId).where('id', '>', after).orderBy('id')
      : events.where('session_id', '=', sessionId).where('seq', '>', after).orderBy('seq');
  }

  private typed(sessionId: string, types: EventType[]) {
    // As an expression, `type` cannot lead the planner to its own index, which spans all runs.
    return this.db
      .selectFrom('events')
      .where('session_id', '=', sessionId)
      .where(sql`type || ''`, 'in', types);
  }
}

function toEvent(row: Tables['events']): PawlEvent {
  const { seq, id, ts, session_id: sessionId, run_id: runId, type } = row;
  return { v: 1, seq, id, ts, sessionId, runId, type, data: JSON.parse(row.data) } as PawlEvent;
}
