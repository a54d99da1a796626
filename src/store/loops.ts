import { type Db, parseDoc, parseDocs } from './tables.ts';

/** A loop that `pawl apply` has registered. */
export interface LoopRecord {
  name: string;
  /** The plan's digest. */
  plan: string;
  spec: string;
  /** These three are absent when an event chooses the repository, or it is not on this machine. */
  repository?: string;
  checkout?: string;
  /** The branch that was current when it was applied. */
  branch?: string;
  /** The PATH of the shell that applied it. */
  searchPath?: string;
  /** The loop that it follows, as in its plan. */
  after?: string;
  /** Why it is paused. Its schedule may be paused in Temporal besides. */
  paused: string | null;
  /** Failures before this do not count towards a pause. */
  resumedAt: number;
  /** Every tick until then came while a worker was awake, or is in one of the latest `absences`. */
  seenAt?: number;
  absences?: { from: number; to: number }[];
  /** What its latest poll found, of those that did not fail. */
  polled?: { at: number; items: number; fresh: number };
}

/** A loop's latest poll: its execution in Temporal, and the start of its interval. `asked` allows one more. */
export interface LastPoll {
  execution?: string;
  interval?: number;
  asked?: boolean;
}

export class Loops {
  constructor(private readonly db: Db) {}

  async get(name: string): Promise<LoopRecord | undefined> {
    return parseDoc(
      await this.db.selectFrom('loops').select('doc').where('name', '=', name).executeTakeFirst(),
    );
  }

  async list(): Promise<LoopRecord[]> {
    return parseDocs(await this.db.selectFrom('loops').select('doc').orderBy('name').execute());
  }

  async save(loop: LoopRecord): Promise<void> {
    const doc = JSON.stringify(loop);
    await this.db
      .insertInto('loops')
      .values({ name: loop.name, doc })
      .onConflict((conflict) => conflict.column('name').doUpdateSet({ doc }))
      .execute();
  }

  async remove(name: string): Promise<void> {
    await this.db.deleteFrom('loops').where('name', '=', name).execute();
  }

  /** What went wrong with its latest poll or delivery, or null if nothing did. */
  async noteProblem(name: string, problem: string | null): Promise<void> {
    await this.db.updateTable('loops').set({ problem }).where('name', '=', name).execute();
  }

  /** Why its queued events do not start, or null if they may. */
  async noteHold(name: string, hold: string | null): Promise<void> {
    if ((await this.notes(name)).hold !== hold)
      await this.db.updateTable('loops').set({ hold }).where('name', '=', name).execute();
  }

  /** The time of the latest tick that was let in. */
  async lastTick(name: string): Promise<number | null> {
    const query = this.db.selectFrom('loops').select('last_tick').where('name', '=', name);
    return (await query.executeTakeFirst())?.last_tick ?? null;
  }

  async noteTick(name: string, time: number): Promise<void> {
    await this.db.updateTable('loops').set({ last_tick: time }).where('name', '=', name).execute();
  }

  async lastPoll(name: string): Promise<LastPoll> {
    const query = this.db.selectFrom('loops').select('last_poll').where('name', '=', name);
    return JSON.parse((await query.executeTakeFirst())?.last_poll ?? '{}');
  }

  async notePoll(name: string, poll: LastPoll): Promise<void> {
    const last_poll = JSON.stringify(poll);
    await this.db.updateTable('loops').set({ last_poll }).where('name', '=', name).execute();
  }

  async notes(name: string): Promise<{ problem: string | null; hold: string | null }> {
    const query = this.db.selectFrom('loops').select(['problem', 'hold']).where('name', '=', name);
    return (await query.executeTakeFirst()) ?? { problem: null, hold: null };
  }
}
