import { Kysely, SqliteDialect, type SqliteStatement } from 'kysely';
import Database from 'libsql';
import type { Db } from './tables.ts';

const MAX_CACHED_STATEMENTS = 500;

export function openSqlite(file: string): Db {
  const database = new Database(file);
  database.exec('pragma busy_timeout = 5000; pragma journal_mode = wal; pragma synchronous = normal');

  const statements = new Map<string, SqliteStatement>();
  function prepare(sql: string): SqliteStatement {
    let statement = statements.get(sql);
    if (!statement) {
      if (statements.size >= MAX_CACHED_STATEMENTS) statements.clear();
      statement = database.prepare(sql) as unknown as SqliteStatement;
      statements.set(sql, statement);
    }
    return statement;
  }

  return new Kysely({ dialect: new SqliteDialect({ database: { prepare, close: () => database.close() } }) });
}
