import { Kysely, SqliteDialect, type SqliteStatement } from 'kysely';
import Sqlite from 'libsql';
import type { Database, Db, Watcher } from './tables.ts';

const MAX_CACHED_STATEMENTS = 500;

export function openSqlite(file: string, watcher: Watcher): Database {
  const database = new Sqlite(file);
  database.exec('pragma busy_timeout = 5000; pragma journal_mode = wal; pragma synchronous = normal');

  const statements = new Map<string, SqliteStatement>();
  function prepare(sql: string): SqliteStatement {
    // On a full disk SQLite has rolled back already, and the error of a second try would hide that one.
    if (sql === 'rollback' && !database.inTransaction) return prepare('select 1');
    // A transaction that reads first would fail, and not wait, if another process wrote before it did.
    if (sql === 'begin') return prepare('begin immediate');
    let statement = statements.get(sql);
    if (!statement) {
      if (statements.size >= MAX_CACHED_STATEMENTS) statements.clear();
      statement = database.prepare(sql) as unknown as SqliteStatement;
      statements.set(sql, statement);
    }
    return statement;
  }

  const db: Db = new Kysely({
    dialect: new SqliteDialect({ database: { prepare, close: () => database.close() } }),
  });
  return {
    dialect: 'sqlite',
    // Its transactions never overlap.
    lock: async () => {},
    db,
    // There is one connection, in one process, so no two transactions overlap.
    async exclusively(topic, work) {
      const result = await db.transaction().execute(work);
      watcher(topic);
      return result;
    },
    close: () => db.destroy(),
  };
}
