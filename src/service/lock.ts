/** One service to a home. The lock is SQLite's, which the kernel frees when its holder dies, so none is ever stale. */
import { rmSync, writeFileSync } from 'node:fs';
import Database from 'libsql';
import type { Home } from '../protocol/home.ts';

/** A collected connection would give the lock up. */
const held: unknown[] = [];

/** False if another process holds it. It is held until this one exits. */
export function tryLock(home: Home): boolean {
  const database = new Database(home.lockFile);
  try {
    database.exec('pragma journal_mode = off; begin immediate');
  } catch (error) {
    database.close();
    if ((error as { code?: string }).code === 'SQLITE_BUSY') return false;
    throw error;
  }
  held.push(database);
  writeFileSync(home.pidFile, String(process.pid));
  process.on('exit', () => rmSync(home.pidFile, { force: true }));
  return true;
}
