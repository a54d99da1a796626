import { join } from 'node:path';
import { sql } from 'kysely';
import { expect, onTestFinished, test } from 'vitest';
import { isDiskFull } from '../../src/protocol/errors.ts';
import { openSqlite } from '../../src/store/sqlite.ts';
import { scratchDir } from '../support/project.js';

test('a write that finds no room says so, and the next one works', async () => {
  const database = openSqlite(join(scratchDir(), 'store.db'), () => {});
  onTestFinished(() => database.close());
  const { db } = database;
  await sql`create table notes (text)`.execute(db);
  await sql`pragma max_page_count = 10`.execute(db);
  const write = (text) =>
    database.exclusively('notes', (tx) => tx.insertInto('notes').values({ text }).execute());

  await expect(write('x'.repeat(100_000))).rejects.toSatisfy(isDiskFull);
  await write('short');
  expect(await db.selectFrom('notes').selectAll().execute()).toEqual([{ text: 'short' }]);
});
