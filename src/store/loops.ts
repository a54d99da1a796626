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
  /** Why it is paused. For a loop with a schedule, Temporal has the last word. */
  paused: string | null;
  /** Failures before this do not count towards a pause. */
  resumedAt: number;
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

  async notes(name: string): Promise<{ problem: string | null; hold: string | null }> {
    const query = this.db.selectFrom('loops').select(['problem', 'hold']).where('name', '=', name);
    return (await query.executeTakeFirst()) ?? { problem: null, hold: null };
  }
}
