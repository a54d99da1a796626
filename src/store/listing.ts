/**
 * The runs as people list and search them. Each query walks an index from the newest run and stops at
 * its limit, so that its time does not grow with the store. The full-text index is each database's own.
 */
import { type RawBuilder, sql } from 'kysely';
import type { Run } from '../protocol/api.ts';
import { isFinal, subtractUsage } from '../protocol/outcomes.ts';
import { type RunRecord, repoOf } from '../run/record.ts';
import { type Database, parseDocs } from './tables.ts';

export const RUN_INDEX = [
  {
    sqlite: 'alter table runs add column seq integer',
    postgres: `alter table runs add column lexemes tsvector
      generated always as (array_to_tsvector(string_to_array(terms, ' '))) stored`,
  },
  {
    sqlite:
      'create virtual table run_index using fts5 (terms, id unindexed, tokenize = ascii, detail = none)',
    postgres: 'create index run_index on runs using gin (lexemes) with (fastupdate = off)',
  },
  // `seq` is the run's row in the index, which is thereby in order of time. A vacuum may change a rowid.
  { sqlite: 'insert into run_index (terms, id) select terms, id from runs order by started_at, id' },
  { sqlite: 'update runs set seq = run_index.rowid from run_index where run_index.id = runs.id' },
  {
    sqlite: `create trigger run_added after insert on runs begin
      insert into run_index (terms, id) values (new.terms, new.id);
      update runs set seq = last_insert_rowid() where id = new.id; end`,
  },
  {
    sqlite: `create trigger run_changed after update of terms on runs when old.terms <> new.terms begin
      update run_index set terms = new.terms where rowid = new.seq; end`,
  },
  {
    sqlite:
      'create trigger run_removed after delete on runs begin delete from run_index where rowid = old.seq; end',
  },
];

const MAX_REASON_CHARS = 600;
const MAX_WORD_CHARS = 64;
const LATEST_RUNS = 200;

/** In a script that has no spaces, each character is a word. */
function wordsOf(text: string): string[] {
  const spaced = text.normalize('NFKC').replace(/[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}]/gu, ' $& ');
  const words = spaced.toLowerCase().match(/[\p{L}\p{N}\p{M}]+/gu) ?? [];
  return [...new Set(words.map((word) => [...word].slice(0, MAX_WORD_CHARS).join('')))];
}

/** The columns that a list needs beside a run's own. A search finds what a row shows, and so no folder above the repository. */
export function listedColumns(run: RunRecord) {
  const { id, loop, state, reason, trigger, lineage, continues, scripted, usage, inherited, turn } = run;
  const shown = [
    ...[id, loop, state, trigger.kind, trigger.key, repoOf(run)?.split('/').findLast(Boolean)],
    ...[lineage.length > 0 && 'rerun', continues && 'continued', continues?.unasked && 'round'],
    scripted && 'scripted',
    // That of a run at work changes with each step.
    state !== 'running' && reason.split('\n', 1).join('').slice(0, MAX_REASON_CHARS),
  ];
  return {
    terms: wordsOf(shown.filter(Boolean).join(' ')).join(' '),
    cost_usd: isFinal(state)
      ? (subtractUsage(usage, inherited).costUsd ?? (turn === 0 && !run.items ? 0 : null))
      : null,
  };
}

export interface ListFilter {
  loop?: string;
  /** Null for runs that are no other's child. */
  parent?: string | null;
  states?: Run['state'][];
  startedSince?: number;
  /** Each of its words must begin a word of the run's. */
  search?: string;
  limit?: number;
}

export class Listing {
  constructor(private readonly database: Database) {}

  /** Newest first. */
  async runs(filter: ListFilter): Promise<RunRecord[]> {
    const { db, dialect } = this.database;
    const { loop, parent, states, startedSince, search, limit = Number.MAX_SAFE_INTEGER } = filter;
    const words = search === undefined ? undefined : wordsOf(search);
    if (words?.length === 0 || states?.length === 0) return [];
    const where = (some = states) =>
      sql.join(
        [
          sql`true`,
          loop !== undefined && sql`loop = ${loop}`,
          parent !== undefined && (parent === null ? sql`parent is null` : sql`parent = ${parent}`),
          some && sql`state in (${sql.join(some)})`,
          startedSince !== undefined && sql`started_at >= ${startedSince}`,
          words &&
            dialect === 'postgres' &&
            sql`lexemes @@ ${words.map((word) => `'${word}':*`).join(' & ')}::tsquery`,
        ].filter(Boolean),
        sql` and `,
      );
    const newest = sql`order by started_at desc, id desc limit ${limit}`;
    const docs = async (query: RawBuilder<unknown>) =>
      parseDocs<RunRecord>((await query.execute(db)).rows as { doc: string }[]);
    // PostgreSQL's index has no order, and its planner would rather read every run than sort. So common
    // words are looked for among the latest runs, and only rare ones in the index.
    if (words && dialect === 'postgres') {
      const latest = sql`select * from runs order by started_at desc, id desc limit ${LATEST_RUNS}`;
      const recent = await docs(sql`select doc from (${latest}) as runs where ${where()} ${newest}`);
      if (recent.length === limit) return recent;
      return docs(sql`with hits as materialized (select id, started_at from runs where ${where()})
        select doc from runs where id = any (array(select id from hits ${newest})) ${newest}`);
    }
    // No index has the runs of several states in order of time, so each state gives its own newest.
    const ofEachState = [...new Set(states)].map(
      (state) => sql`select * from (select id from runs where ${where([state])} ${newest}) as newest`,
    );
    const query = words
      ? sql`select doc from run_index cross join runs on runs.id = run_index.id
            where run_index match ${words.map((word) => `"${word}"*`).join(' ')} and ${where()}
            order by run_index.rowid desc limit ${limit}`
      : ofEachState.length > 1
        ? sql`select doc from runs where id in (${sql.join(ofEachState, sql` union all `)}) ${newest}`
        : sql`select doc from runs where ${where()} ${newest}`;
    return docs(query);
  }

  /** Of every run, in order. It hops from each name to the next in the index. */
  async loopNames(): Promise<string[]> {
    const query = sql<{ name: string }>`with recursive names (name) as (
        select min(loop) from runs
        union all select (select min(loop) from runs where loop > name) from names where name is not null
      ) select name from names where name is not null`;
    return (await query.execute(this.database.db)).rows.map(({ name }) => name);
  }

  /** By state. Children are left out, since their parents hold their spend and results. */
  async endedSince(time: number) {
    const query = sql<{ state: Run['state']; runs: number; priced: number; cost: number | null }>`
      select state, count(*) as runs, count(cost_usd) as priced, sum(cost_usd) as cost
      from runs where ${endedAfter(time)} group by state`;
    return (await query.execute(this.database.db)).rows;
  }

  /** Those that may have spent something, without children. */
  async spendersSince(time: number): Promise<RunRecord[]> {
    const query = sql<{ doc: string }>`select doc from runs
      where ${endedAfter(time)} and (state <> 'no-op' or cost_usd is null or cost_usd > 0)`;
    return parseDocs((await query.execute(this.database.db)).rows);
  }
}

/** In this form SQLite cannot take an index on `parent`, which nearly every run shares. */
function endedAfter(time: number) {
  return sql`ended_at > ${time} and ended_at < ${Number.MAX_SAFE_INTEGER} and coalesce(parent, '') = ''`;
}
