/** The store's rows. Columns hold what is searched or counted; `doc` holds the rest as JSON. */
import type { Generated, Kysely } from 'kysely';

export interface Tables {
  /** Plans and `.pawl-run` files, by the digest of their content. */
  blobs: { digest: string; content: string };
  /** `removed` adds 1 for the worktree, 2 for the output, and 4 if no branch is left to remove. */
  runs: {
    id: string;
    loop: string;
    state: string;
    parent: string | null;
    repository: string | null;
    started_at: number;
    ended_at: number | null;
    removed: number;
    /** What the full-text index reads. */
    terms: string;
    /** What it spent itself, once it has ended. */
    cost_usd: number | null;
    doc: string;
  };
  loose_ends: { run_id: string; kind: string; task: string; item: string; at: number; dismissed: number };
  marks: { name: string; at: number };
  items: { run_id: string; place: number; status: string; doc: string };
  loops: {
    name: string;
    problem: string | null;
    hold: string | null;
    last_tick: number | null;
    last_poll: string | null;
    doc: string;
  };
  starts: { run_id: string; start: string; opening: string | null };
  pull_requests: {
    id: string;
    loop: string;
    branch: string;
    state: string;
    watched: number;
    opened_at: number;
    doc: string;
  };
  sign_ins: { id: string; expires_at: number };
  locks: { name: string; run_id: string; lease: number };
  /** The triggers' queue, of arrivals.ts. `arrival` is in microseconds, and rises with each event. */
  inbox: {
    loop: string;
    id: string;
    key: string;
    arrival: number;
    state: 'queued' | 'started' | 'skipped' | 'done';
    run_id: string;
    run_order: string;
  };
  steps: {
    run_id: string;
    lease: number;
    serial: number;
    turn: number;
    superseded: number;
    /** The attempt only found that there is more to wait for. */
    waited: Generated<number>;
    tree: string | null;
    fingerprint: string | null;
    doc: string;
  };
  sessions: { id: string; run_id: string; doc: string };
  events: {
    run_id: string;
    id: number;
    session_id: string;
    seq: number;
    ts: number;
    type: string;
    data: string;
  };
  workers: { id: string; seen_at: number; doc: string };
  placements: { run_id: string; worker: string };
  /** What all who share the database must agree on. */
  facts: { name: string; value: string };
  approvals: { run_id: string; id: string; doc: string };
  receipts: { run_id: string; id: string; of_gate: number; doc: string };
  /** `loop` is empty for what the repository's loops share. `terms` is what the full-text index reads. */
  memories: {
    seq: Generated<number>;
    id: string;
    repository: string;
    loop: string;
    run_id: string | null;
    importance: number;
    updated_at: number;
    expires_at: number | null;
    terms: string;
    doc: string;
  };
}

export type Db = Kysely<Tables>;

/** Both databases limit the values of one statement. */
export const ROWS_PER_INSERT = 200;

export function parseDoc<T>(row: { doc: string } | undefined): T | undefined {
  return row && (JSON.parse(row.doc) as T);
}

export function parseDocs<T>(rows: { doc: string }[]): T[] {
  return rows.map((row) => JSON.parse(row.doc) as T);
}

// What the store needs of a database beside SQL. Queries are written once, in what SQLite and PostgreSQL share.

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
