/** The store on PostgreSQL, which any number of hosts may share. */

import { Kysely, PostgresDialect, PostgresQueryCompiler, sql } from 'kysely';
import type { Database, Db, Watcher } from '../tables.ts';
import { checkServer, configOf } from './connections.ts';
import { CHANNEL, Listener } from './listener.ts';
import { Pool } from './pool.ts';

export async function openPostgres(url: string, watcher: Watcher): Promise<Database> {
  const config = configOf(url);
  await checkServer(config);
  const listener = await Listener.start(config, watcher);
  const db: Db = new Kysely({ dialect: new TypedDialect({ pool: new Pool(config) }) });
  /** Keeps this process's transactions on a topic in order, and those that wait from using up the pool. */
  const queues = new Map<string, Promise<unknown>>();

  const lock = (tx: Db, topic: string) =>
    sql`select pg_advisory_xact_lock(hashtextextended(${topic}, 0)), pg_notify(${CHANNEL}, ${listener.message(topic)})`.execute(
      tx,
    );

  async function transact<T>(topic: string, work: (tx: Db) => Promise<T>): Promise<T> {
    const result = await db.transaction().execute(async (tx) => {
      await lock(tx, topic);
      return work(tx);
    });
    watcher(topic);
    return result;
  }

  return {
    dialect: 'postgres',
    lock,
    db,
    exclusively(topic, work) {
      const result = (queues.get(topic) ?? Promise.resolve()).then(() => transact(topic, work));
      const leave = () => queues.get(topic) === last && queues.delete(topic);
      const last: Promise<unknown> = result.then(leave, leave);
      queues.set(topic, last);
      return result;
    },
    async close() {
      await Promise.all([listener.stop(), db.destroy()]);
    },
  };
}

/**
 * Gives each number its own type, as SQLite does. PostgreSQL would take that of the column beside it,
 * and refuse to compare an `integer` with a large number, or a time with a fraction.
 */
export class TypedDialect extends PostgresDialect {
  override createQueryCompiler(): PostgresQueryCompiler {
    return new Compiler();
  }
}

class Compiler extends PostgresQueryCompiler {
  protected override appendValue(value: unknown): void {
    super.appendValue(value);
    if (typeof value === 'number')
      this.append(Number.isSafeInteger(value) ? '::bigint' : '::double precision');
  }
}
