/** A lock between processes, or within one. It is SQLite's, which the kernel frees when its holder dies, so none is ever stale. */
import Database from 'libsql';

/** Gives the way to release it, or undefined if another holds it. Keep that: a collected lock is released. */
export function tryFileLock(path: string): (() => void) | undefined {
  const database = new Database(path);
  try {
    database.exec('pragma journal_mode = off; begin immediate');
  } catch (error) {
    database.close();
    if ((error as { code?: string }).code === 'SQLITE_BUSY') return undefined;
    throw error;
  }
  return () => {
    database.exec('rollback');
    database.close();
  };
}
