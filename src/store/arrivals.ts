/** The triggers' queue: events on their way to a run. Once it has left the queue a row stays for good, which is what makes a second delivery harmless. */
import { createHash } from 'node:crypto';
import { runIdOf } from '../protocol/names.ts';
import type { Db, Tables } from './tables.ts';

export type Arrival = Tables['inbox'];

const digest = (text: string) => createHash('sha256').update(text).digest('hex').slice(0, 32);

let lastArrival = 0;

export class Arrivals {
  constructor(private readonly db: Db) {}

  /** `order` is the digest of a stored `RunOrder`. Of an `id` that is known, it gives the first run. */
  async add(
    loop: string,
    event: { id: string; key?: string; order: string },
  ): Promise<{ runId: string; fresh: boolean }> {
    const id = digest(event.id);
    lastArrival = Math.max(lastArrival + 1, Date.now() * 1000);
    const runId = runIdOf(loop, digest(`${loop} ${id} ${lastArrival}`).slice(0, 10));
    const key = event.key === undefined ? id : digest(`key ${event.key}`);
    await this.db
      .insertInto('inbox')
      .values({ loop, id, key, arrival: lastArrival, state: 'queued', run_id: runId, run_order: event.order })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    const { run_id } = await this.of(loop).where('id', '=', id).executeTakeFirstOrThrow();
    return { runId: run_id, fresh: run_id === runId };
  }

  async has(loop: string, id: string): Promise<boolean> {
    return (await this.of(loop).where('id', '=', digest(id)).executeTakeFirst()) !== undefined;
  }

  async count(loop: string, state: Arrival['state']): Promise<number> {
    const query = this.of(loop)
      .clearSelect()
      .select(({ fn }) => fn.countAll().as('count'));
    return Number((await query.where('state', '=', state).executeTakeFirstOrThrow()).count);
  }

  async loopsWithQueue(): Promise<string[]> {
    const rows = await this.db
      .selectFrom('inbox')
      .select('loop')
      .distinct()
      .where('state', '=', 'queued')
      .execute();
    return rows.map(({ loop }) => loop);
  }

  started(): Promise<Arrival[]> {
    return this.db.selectFrom('inbox').selectAll().where('state', '=', 'started').execute();
  }

  /** The oldest in the queue, or the oldest whose key has no run going. */
  next(loop: string, { alone }: { alone: boolean }): Promise<Arrival | undefined> {
    return this.of(loop)
      .where('state', '=', 'queued')
      .$if(alone, (query) => query.where('key', 'not in', this.busyKeys(loop)))
      .orderBy('arrival')
      .limit(1)
      .executeTakeFirst();
  }

  /** Those in the queue whose key has a run going, oldest first. */
  overlapping(loop: string): Promise<Arrival[]> {
    return this.of(loop)
      .where('state', '=', 'queued')
      .where('key', 'in', this.busyKeys(loop))
      .orderBy('arrival')
      .execute();
  }

  /** Only ever forwards, since a run can end before it is noted as started. */
  async mark(runId: string, state: 'started' | 'skipped' | 'done'): Promise<void> {
    await this.db
      .updateTable('inbox')
      .set({ state })
      .where('run_id', '=', runId)
      .where('state', 'in', state === 'done' ? ['queued', 'started'] : ['queued'])
      .execute();
  }

  /** They never ran, so their keys are not spent, and a loop that is applied again takes them. */
  async dropQueue(loop: string): Promise<void> {
    await this.db.deleteFrom('inbox').where('loop', '=', loop).where('state', '=', 'queued').execute();
  }

  private of(loop: string) {
    return this.db.selectFrom('inbox').selectAll().where('loop', '=', loop);
  }

  private busyKeys(loop: string) {
    return this.of(loop).clearSelect().select('key').where('state', '=', 'started');
  }
}
