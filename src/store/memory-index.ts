/**
 * Memory's table and its full-text index, the one part of it that each database has its own SQL for.
 * Terms come ready-made, as letters and digits between spaces, so both indexes hold the same ones.
 */
import { sql } from 'kysely';
import type { Database } from './tables.ts';

const COLUMNS = `id text not null unique, repository text not null, loop text not null, run_id text,
  importance double precision not null, updated_at bigint not null, expires_at bigint,
  terms text not null, doc text not null`;
const INDEX_NEW = 'insert into memory_index (rowid, terms) values (new.seq, new.terms);';
const UNINDEX_OLD =
  "insert into memory_index (memory_index, rowid, terms) values ('delete', old.seq, old.terms);";

export const MEMORY_TABLES = [
  {
    sqlite: `create table memories (seq integer primary key, ${COLUMNS})`,
    postgres: `create table memories (seq integer generated always as identity primary key, ${COLUMNS},
      lexemes tsvector generated always as (array_to_tsvector(string_to_array(terms, ' '))) stored)`,
  },
  {
    sqlite: `create virtual table memory_index using fts5
      (terms, content = memories, content_rowid = seq, tokenize = ascii, detail = none, columnsize = 0)`,
    postgres: 'create index memory_index on memories using gin (lexemes) with (fastupdate = off)',
  },
  { sqlite: `create trigger memory_added after insert on memories begin ${INDEX_NEW} end` },
  { sqlite: `create trigger memory_removed after delete on memories begin ${UNINDEX_OLD} end` },
  {
    sqlite: `create trigger memory_changed after update on memories when old.terms <> new.terms
      begin ${UNINDEX_OLD} ${INDEX_NEW} end`,
  },
  'create index memories_by_time on memories (repository, loop, updated_at)',
  'create index memories_by_importance on memories (repository, loop, importance, updated_at)',
  'create index memories_by_run on memories (run_id)',
  'create index memories_by_expiry on memories (expires_at)',
];

/** For each list of terms, the `seq` of up to `limit` rows that hold them all. */
export async function rowsHolding({ db, dialect }: Database, lists: string[][], limit: number) {
  const queries = (and: string, quote: string) =>
    JSON.stringify(lists.map((terms) => terms.map((term) => quote + term + quote).join(and)));
  const statement =
    dialect === 'sqlite'
      ? sql<{ found: string | null }>`
          select (select group_concat(rowid) from (
            select rowid from memory_index where memory_index match query.value order by rowid desc limit ${limit}
          )) as found from json_each(${queries(' AND ', '"')}) as query order by query.key`
      : sql<{ found: string | null }>`
          select (select string_agg(seq::text, ',') from (
            select seq from memories where lexemes @@ query.value::tsquery limit ${limit}
          ) as hits) as found
          from json_array_elements_text(${queries(' & ', "'")}::json) with ordinality as query (value, key)
          order by query.key`;
  const { rows } = await statement.execute(db);
  return rows.map(({ found }) => (found ? found.split(',').map(Number) : []));
}
