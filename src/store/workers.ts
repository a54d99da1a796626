/** The workers of a fleet, and which runs they have. Only PostgreSQL has these tables. */
import { sql } from 'kysely';
import type { FleetWorker } from '../protocol/fleet.ts';
import { LIVE_STATES } from '../protocol/outcomes.ts';
import type { Db } from './tables.ts';

export const REPORT_MS = 2000;
/** Long enough for a worker to restart and keep its runs. */
const LOST_AFTER_MS = 20_000;
const LISTED_MS = 24 * 3_600_000;

/** The database's clock is the only one that all hosts share. */
const NOW = sql<number>`(extract(epoch from clock_timestamp()) * 1000)::bigint`;

export interface Advert extends Omit<FleetWorker, 'runs' | 'silentMs'> {
  /** Tells apart two machines that were given copies of one home. */
  machine: string;
}

export class Workers {
  constructor(private readonly db: Db) {}

  async report(advert: Advert): Promise<void> {
    const row = { seen_at: NOW, doc: JSON.stringify(advert) };
    await this.db
      .insertInto('workers')
      .values({ id: advert.id, ...row })
      .onConflict((conflict) => conflict.column('id').doUpdateSet(row))
      .execute();
  }

  /** Those heard from in the last day, by name. `working` counts the runs that are not waiting. */
  async list(): Promise<(FleetWorker & Advert & { working: number })[]> {
    const [rows, placed] = await Promise.all([
      this.db
        .selectFrom('workers')
        .select(['doc', sql<number>`${NOW} - seen_at`.as('silentMs')])
        .where('seen_at', '>', sql<number>`${NOW} - ${LISTED_MS}`)
        .execute(),
      this.db
        .selectFrom('runs')
        .innerJoin('placements', 'placements.run_id', 'runs.id')
        .select([
          'worker',
          sql<number>`count(*)`.as('runs'),
          sql<number>`count(*) filter (where state = 'running')`.as('working'),
        ])
        .where('state', 'in', LIVE_STATES)
        .groupBy('worker')
        .execute(),
    ]);
    const workers = rows.map(({ doc, silentMs }) => {
      const advert = JSON.parse(doc) as Advert;
      const away: FleetWorker['state'] = advert.state === 'stopping' ? 'stopped' : 'lost';
      const { runs = 0, working = 0 } = placed.find(({ worker }) => worker === advert.id) ?? {};
      return {
        ...advert,
        state: silentMs > LOST_AFTER_MS ? away : advert.state,
        runs,
        working,
        silentMs,
      };
    });
    return workers.sort((a, b) => a.name.localeCompare(b.name));
  }

  /** Call in a transaction, before reading the loads: runs that start together would otherwise all pick one worker. */
  async lockPlacements(): Promise<void> {
    await sql`select pg_advisory_xact_lock(hashtextextended('placements', 0))`.execute(this.db);
  }

  async place(runId: string, worker: string): Promise<void> {
    await this.db
      .insertInto('placements')
      .values({ run_id: runId, worker })
      .onConflict((conflict) => conflict.column('run_id').doUpdateSet({ worker }))
      .execute();
  }

  /** The stored value, which is `proposed` if there was none. */
  async agreeOn(name: 'fleet' | 'temporal', proposed: string, { replace = false } = {}): Promise<string> {
    const { value } = await this.db
      .insertInto('facts')
      .values({ name, value: proposed })
      .onConflict((conflict) => conflict.column('name').doUpdateSet(replace ? { value: proposed } : { name }))
      .returning('value')
      .executeTakeFirstOrThrow();
    return value;
  }
}
