/** All that Pawl remembers outside git and Temporal: plans, runs, steps, events and evidence. */

import { EventEmitter } from 'node:events';
import type { EventData, EventType } from '../protocol/events.ts';
import type { Usage } from '../protocol/outcomes.ts';
import { applyChange, type Change } from '../run/apply.ts';
import type { NewEvent } from '../run/draft.ts';
import type { PullRecord } from '../run/pull-request.ts';
import type { ApprovalRecord, RunRecord } from '../run/record.ts';
import { Approvals } from './approvals.ts';
import { Arrivals } from './arrivals.ts';
import { Blobs } from './blobs.ts';
import { Events } from './events.ts';
import { History } from './history.ts';
import { Items } from './items.ts';
import { Listing } from './listing.ts';
import { Locks } from './locks.ts';
import { Loops } from './loops.ts';
import { LooseEnds } from './loose-ends.ts';
import { Marks } from './marks.ts';
import { Memories } from './memories.ts';
import { migrate } from './migrations.ts';
import { PullRequests } from './pull-requests.ts';
import { RunTable } from './runs.ts';
import { Sessions } from './sessions.ts';
import { SignIns } from './sign-ins.ts';
import { openSqlite } from './sqlite.ts';
import { Starts } from './starts.ts';
import { Steps } from './steps.ts';
import type { Database, Db, Dialect, Watcher } from './tables.ts';

const OF_A_RUN = [
  'approvals',
  'loose_ends',
  'events',
  'items',
  'locks',
  'receipts',
  'sessions',
  'starts',
  'steps',
] as const;

export class LeaseLost extends Error {
  override readonly name = 'LeaseLost';
}

function assertLease(run: RunRecord | undefined, lease: number): void {
  if (run?.lease !== lease) throw new LeaseLost(`Attempt ${run?.lease} has replaced attempt ${lease}.`);
}

export class Records {
  readonly blobs: Blobs;
  readonly runs: RunTable;
  readonly starts: Starts;
  readonly steps: Steps;
  readonly sessions: Sessions;
  readonly events: Events;
  readonly approvals: Approvals;
  readonly items: Items;
  readonly arrivals: Arrivals;
  readonly locks: Locks;
  readonly loops: Loops;
  readonly history: History;
  readonly pulls: PullRequests;
  readonly looseEnds: LooseEnds;
  readonly marks: Marks;

  constructor(readonly db: Db) {
    this.blobs = new Blobs(db);
    this.runs = new RunTable(db);
    this.starts = new Starts(db);
    this.steps = new Steps(db);
    this.sessions = new Sessions(db);
    this.events = new Events(db);
    this.approvals = new Approvals(db);
    this.items = new Items(db);
    this.arrivals = new Arrivals(db);
    this.locks = new Locks(db);
    this.loops = new Loops(db);
    this.history = new History(db);
    this.pulls = new PullRequests(db);
    this.looseEnds = new LooseEnds(db);
    this.marks = new Marks(db);
  }
}

/** One transaction on one run. Its changes and events are written at its end. */
export class RunTransaction extends Records {
  readonly emitted: NewEvent[] = [];
  private readonly asked: ApprovalRecord[] = [];
  private readonly before: RunRecord;

  constructor(
    db: Db,
    private record: RunRecord,
    /** Keeps any other transaction that asks for `topic` waiting until this one ends, on any host. */
    readonly lock: (topic: string) => Promise<unknown>,
  ) {
    super(db);
    this.before = record;
  }

  /** With the changes so far. */
  get run(): RunRecord {
    return this.record;
  }

  apply(change: Change): RunRecord {
    const { run, events, approvals } = applyChange(this.record, change, Date.now());
    this.record = run;
    this.emitted.push(...events);
    this.asked.push(...approvals);
    return run;
  }

  /** A child's spend is its parents' too. */
  spend(usage: Usage): Promise<void> {
    return this.applyUpwards({ kind: 'spent', usage });
  }

  /** To the run and each one above it. The change must have no event. */
  async applyUpwards(change: Extract<Change, { kind: 'spent' | 'steeringCarried' }>): Promise<void> {
    for (let id = this.apply(change).parent; id !== null; ) {
      await this.lock(`run:${id}`);
      const parent = await this.runs.get(id);
      if (parent) await this.runs.save(applyChange(parent, change, Date.now()).run, parent);
      id = parent?.parent ?? null;
    }
  }

  /** For what changes nothing in the record, such as an agent's output. The run's own session is the default. */
  emit<T extends EventType>(type: T, data: EventData<T>, sessionId = this.run.id): void {
    this.emitted.push({ type, data, sessionId, ts: Date.now() } as NewEvent);
  }

  async write(): Promise<void> {
    const { id, lastEventId } = this.record;
    for (const approval of this.asked) await this.approvals.save(id, approval);
    await this.events.append(id, lastEventId, this.emitted);
    this.record = { ...this.record, lastEventId: lastEventId + this.emitted.length };
    await this.runs.save(this.record, this.before);
  }
}

/** Told of each change that this process has committed. */
export type Observer = (run: RunRecord, events: NewEvent[]) => void;

/** Runs while the run is locked, and throws if this writer may no longer change it. */
type Fence = (run: RunRecord) => void | Promise<void>;

export class Store extends Records {
  readonly dialect: Dialect;
  readonly listing: Listing;
  readonly memories: Memories;
  readonly signIns: SignIns;

  private constructor(
    private readonly database: Database,
    private readonly changes: EventEmitter,
    private readonly observers: Observer[] = [],
    private readonly fence?: { runId: string; check: Fence },
  ) {
    super(database.db);
    this.dialect = database.dialect;
    this.listing = new Listing(database);
    this.memories = new Memories(database);
    this.signIns = new SignIns(database.db);
  }

  /** A SQLite file, or a PostgreSQL database. */
  static async open(location: string | { url: string }): Promise<Store> {
    const changes = new EventEmitter().setMaxListeners(0);
    const watcher: Watcher = (topic) => {
      for (const name of topic ? [topic] : changes.eventNames()) changes.emit(name);
    };
    const database =
      typeof location === 'string'
        ? openSqlite(location, watcher)
        : await (await import('./postgres/index.ts')).openPostgres(location.url, watcher);
    try {
      await migrate(database);
    } catch (error) {
      await database.close();
      throw error;
    }
    return new Store(database, changes);
  }

  /** This store, asking `check` before each change to that run. */
  fenced(runId: string, check: Fence): Store {
    return new Store(this.database, this.changes, this.observers, { runId, check });
  }

  observe(observer: Observer): void {
    this.observers.push(observer);
  }

  /** For a read and a write that must not be split, outside any one run: no two of one `topic` overlap, on any host. */
  exclusively<T>(topic: string, apply: (records: Records) => Promise<T>): Promise<T> {
    return this.database.exclusively(topic, (tx) => apply(new Records(tx)));
  }

  /** A transaction of one change. */
  apply(runId: string, change: Change): Promise<RunRecord> {
    return this.change(runId, (tx) => tx.apply(change));
  }

  /**
   * The only way to change a run. With a `lease`, it throws {@link LeaseLost} if a later attempt
   * has begun. Inside `work`, use only the transaction: the store itself waits for it.
   */
  async change<T>(runId: string, work: (tx: RunTransaction) => T | Promise<T>, lease?: number): Promise<T> {
    const [value, { run, emitted }] = await this.database.exclusively(`run:${runId}`, async (db) => {
      const run = await new RunTable(db).get(runId);
      if (!run) throw new Error(`The store has no run ${runId}.`);
      if (lease !== undefined) assertLease(run, lease);
      if (this.fence?.runId === runId) await this.fence.check(run);
      const tx = new RunTransaction(db, Object.freeze(run), (topic) => this.database.lock(db, topic));
      const value = await work(tx);
      await tx.write();
      return [value, tx] as const;
    });
    for (const observer of this.observers) observer(run, emitted);
    return value;
  }

  /** The only way to change a pull request's record. `change` gives the fields to set, from the record as it is now. */
  changePull(id: string, change: (pull: PullRecord) => Partial<PullRecord>): Promise<PullRecord> {
    return this.exclusively(`pull:${id}`, async ({ pulls, looseEnds }) => {
      const pull = await pulls.get(id);
      if (!pull) throw new Error(`The store has no pull request ${id}.`);
      const next = { ...pull, ...change(pull) };
      if (JSON.stringify(next) !== JSON.stringify(pull)) await pulls.save(next);
      // What its rounds asked no longer needs an answer.
      if (next.state !== 'open' && next.state !== pull.state)
        await looseEnds.drop(next.rounds.map(({ runId }) => runId));
      return next;
    });
  }

  /**
   * Removes these ended runs with all their rows, or none. Returns the id of one that has moved on since it was read.
   * Their events' keys stay, so that none starts a second run, and so do blobs, which other runs may share.
   */
  forget(runs: RunRecord[]): Promise<string | undefined> {
    const gist = (run?: RunRecord) => JSON.stringify([run?.lease, run?.endedAt, run?.successor, run?.reruns]);
    return this.database.exclusively('forget', async (db) => {
      const { runs: table, pulls } = new Records(db);
      // A child is locked before its parent, which started earlier.
      for (const run of runs.toSorted((a, b) => b.startedAt - a.startedAt)) {
        await this.database.lock(db, `run:${run.id}`);
        if (gist(await table.get(run.id)) !== gist(run)) return run.id;
      }
      for (const run of runs) {
        await pulls.forget(run);
        for (const name of OF_A_RUN) await db.deleteFrom(name).where('run_id', '=', run.id).execute();
        if (this.dialect === 'postgres')
          await db.deleteFrom('placements').where('run_id', '=', run.id).execute();
        await db.deleteFrom('runs').where('id', '=', run.id).execute();
      }
      return undefined;
    });
  }

  /** For writes outside the store, such as to a git ref. */
  async checkLease(runId: string, lease: number): Promise<void> {
    assertLease(await this.runs.get(runId), lease);
  }

  /** Reads until `read` gives a value, again after each change to the run. Undefined if `signal` aborts first. */
  async until<T>(
    runId: string,
    read: () => Promise<T | undefined>,
    signal: AbortSignal,
  ): Promise<T | undefined> {
    let wake = () => {};
    const onChange = () => wake();
    this.changes.on(`run:${runId}`, onChange);
    signal.addEventListener('abort', onChange);
    try {
      for (;;) {
        const changed = new Promise<void>((resolve) => {
          wake = resolve;
        });
        const value = await read();
        if (value !== undefined || signal.aborted) return value;
        await changed;
      }
    } finally {
      this.changes.off(`run:${runId}`, onChange);
      signal.removeEventListener('abort', onChange);
    }
  }

  close(): Promise<void> {
    return this.database.close();
  }
}
