import { createHash } from 'node:crypto';
import type { Entry } from '../protocol/memory.ts';
import { rowsHolding } from './memory-index.ts';
import type { Database } from './tables.ts';
import { parseDoc, parseDocs, ROWS_PER_INSERT } from './tables.ts';

/** A loop's name, or null for what the repository's loops share. */
type Owner = string | null;

/** What runs remember. Entries that have expired are left out of lists and counts, until they are removed. */
export class Memories {
  constructor(private readonly database: Database) {}

  /** Adds each entry, or replaces the one with its id. */
  async put(repository: string, entries: { entry: Entry; terms: string[] }[]): Promise<void> {
    const rows = entries.map(({ entry, terms }) => ({
      id: entry.id,
      repository,
      loop: entry.loop ?? '',
      run_id: entry.run,
      importance: entry.importance,
      updated_at: entry.updatedAt,
      expires_at: entry.expiresAt,
      terms: terms.map(qualifier(repository, entry.loop)).join(' '),
      doc: JSON.stringify(entry),
    }));
    const changing = ['run_id', 'importance', 'updated_at', 'expires_at', 'terms', 'doc'] as const;
    // In one order, or two hosts that write the same entries could deadlock.
    rows.sort((a, b) => (a.id < b.id ? -1 : 1));
    for (let at = 0; at < rows.length; at += ROWS_PER_INSERT) {
      await this.database.db
        .insertInto('memories')
        .values(rows.slice(at, at + ROWS_PER_INSERT))
        .onConflict((conflict) =>
          conflict
            .column('id')
            .doUpdateSet((row) =>
              Object.fromEntries(changing.map((name) => [name, row.ref(`excluded.${name}`)])),
            ),
        )
        .execute();
    }
  }

  async get(repository: string, id: string): Promise<Entry | undefined> {
    const query = this.database.db.selectFrom('memories').select(['doc', 'repository']).where('id', '=', id);
    const row = await query.executeTakeFirst();
    return row?.repository === repository ? parseDoc(row) : undefined;
  }

  async bySeq(seqs: number[]): Promise<Map<number, Entry>> {
    if (seqs.length === 0) return new Map();
    const query = this.database.db.selectFrom('memories').select(['seq', 'doc']).where('seq', 'in', seqs);
    return new Map((await query.execute()).map(({ seq, doc }) => [seq, JSON.parse(doc) as Entry]));
  }

  /** For each list of terms, the `seq` of up to `limit` of the owner's entries that hold them all. */
  holding(repository: string, owner: Owner, lists: string[][], limit: number): Promise<number[][]> {
    const qualify = qualifier(repository, owner);
    return rowsHolding(
      this.database,
      lists.map((terms) => terms.map(qualify)),
      limit,
    );
  }

  /** The newest, or the most important, that `notFrom` did not retain. */
  async first(repository: string, owner: Owner, by: 'time' | 'importance', limit: number, notFrom?: string) {
    let query = this.current(repository, owner).select('doc');
    if (notFrom) query = query.where((is) => is.or([is('run_id', 'is', null), is('run_id', '<>', notFrom)]));
    if (by === 'importance') query = query.orderBy('importance', 'desc');
    return parseDocs<Entry>(await query.orderBy('updated_at', 'desc').limit(limit).execute());
  }

  async ofRun(runId: string): Promise<Entry[]> {
    const query = this.database.db.selectFrom('memories').select('doc').where('run_id', '=', runId);
    return parseDocs(await query.execute());
  }

  /** When a person last told the loop's runs something. */
  async lastAddedByHand(repository: string, loop: string): Promise<number | undefined> {
    const query = this.database.db
      .selectFrom('memories')
      .select(({ fn }) => fn.max('updated_at').as('at'))
      .where('repository', '=', repository)
      .where('loop', 'in', ['', loop])
      .where('run_id', 'is', null);
    return (await query.executeTakeFirst())?.at ?? undefined;
  }

  async owners(repository: string): Promise<Owner[]> {
    const query = this.database.db.selectFrom('memories').select('loop').where('repository', '=', repository);
    return (await query.distinct().execute()).map(({ loop }) => loop || null);
  }

  async count(repository: string, owner: Owner): Promise<number> {
    const query = this.current(repository, owner).select(({ fn }) => fn.countAll().as('count'));
    return Number((await query.executeTakeFirstOrThrow()).count);
  }

  async remove(id: string): Promise<void> {
    await this.database.db.deleteFrom('memories').where('id', '=', id).execute();
  }

  async removeAll(repository: string, owner: Owner): Promise<void> {
    const query = this.database.db.deleteFrom('memories').where('repository', '=', repository);
    await query.where('loop', '=', owner ?? '').execute();
  }

  async removeExpired(): Promise<void> {
    await this.database.db.deleteFrom('memories').where('expires_at', '<=', Date.now()).execute();
  }

  private current(repository: string, owner: Owner) {
    return this.database.db
      .selectFrom('memories')
      .where('repository', '=', repository)
      .where('loop', '=', owner ?? '')
      .where((is) => is.or([is('expires_at', 'is', null), is('expires_at', '>', Date.now())]));
  }
}

/** Each owner has terms of its own in the index, so a search neither meets nor pays for another's entries. */
function qualifier(repository: string, owner: Owner): (term: string) => string {
  const prefix = createHash('sha256')
    .update(JSON.stringify([repository, owner]))
    .digest('hex')
    .slice(0, 12);
  return (term) => prefix + term;
}
