/** What the store needs of a database beside SQL. Queries are written once, in what SQLite and PostgreSQL share. */
import type { Db } from './tables.ts';

export type Dialect = 'sqlite' | 'postgres';

export interface Database {
  readonly dialect: Dialect;
  readonly db: Db;
  /** A transaction that no other of the same `topic` overlaps, on any host. Watchers hear of it once it commits. */
  exclusively<T>(topic: string, work: (tx: Db) => Promise<T>): Promise<T>;
  /** Makes a transaction exclusive of a second topic too. Take topics in one order only. */
  lock(tx: Db, topic: string): Promise<unknown>;
  close(): Promise<void>;
}

/** Told of each commit. Without a topic: some may have been missed. */
export type Watcher = (topic?: string) => void;
