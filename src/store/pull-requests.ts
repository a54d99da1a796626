import { deliveredBranch, type PullRecord } from '../run/pull-request.ts';
import type { RunRecord } from '../run/record.ts';
import { type Db, parseDoc, parseDocs } from './tables.ts';

/** The pull requests that runs have opened. To change one, use `Store.changePull`. */
export class PullRequests {
  constructor(private readonly db: Db) {}

  async get(id: string): Promise<PullRecord | undefined> {
    return parseDoc(await this.all().where('id', '=', id).executeTakeFirst());
  }

  /** The one that the run delivered to or, if it has yet to, will. */
  async of(run: RunRecord): Promise<PullRecord | undefined> {
    const branch = deliveredBranch(run);
    if (branch === undefined || run.deliveries.length === 0) return undefined;
    const url = run.deliveries.find((each) => each.url)?.url;
    return (await this.onBranch(branch)).find((pull) => url === undefined || pull.url === url);
  }

  async onBranch(branch: string): Promise<PullRecord[]> {
    return parseDocs(await this.all().where('branch', '=', branch).execute());
  }

  /** Newest first. */
  async list(filter: { loop?: string; state?: PullRecord['state'] } = {}): Promise<PullRecord[]> {
    let query = this.all();
    if (filter.loop !== undefined) query = query.where('loop', '=', filter.loop);
    if (filter.state) query = query.where('state', '=', filter.state);
    return parseDocs(await query.execute());
  }

  async watchedIds(): Promise<string[]> {
    const rows = await this.db.selectFrom('pull_requests').select('id').where('watched', '=', 1).execute();
    return rows.map(({ id }) => id);
  }

  async save(pull: PullRecord): Promise<void> {
    const { id, loop, branch, state, openedAt } = pull;
    const changing = { state, watched: pull.watched ? 1 : 0, doc: JSON.stringify(pull) };
    await this.db
      .insertInto('pull_requests')
      .values({ id, loop, branch, opened_at: openedAt, ...changing })
      .onConflict((conflict) => conflict.column('id').doUpdateSet(changing))
      .execute();
  }

  /** The one that the run opened. */
  async forget(run: RunRecord): Promise<void> {
    const pull = await this.of(run);
    if (pull?.runId === run.id) await this.db.deleteFrom('pull_requests').where('id', '=', pull.id).execute();
  }

  private all() {
    return this.db.selectFrom('pull_requests').select('doc').orderBy('opened_at', 'desc');
  }
}
