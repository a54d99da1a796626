/** The workers of a fleet: their tables, which only PostgreSQL has, and this worker's reports to them. */

import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from 'kysely';
import type { Logger } from 'pino';
import { PawlError } from '../protocol/errors.ts';
import type { FleetWorker } from '../protocol/fleet.ts';
import type { Environment } from '../protocol/home.ts';
import { LIVE_STATES } from '../protocol/outcomes.ts';
import { CAPABILITIES } from '../spec/capabilities.ts';
import type { Db } from '../store/tables.ts';
import { findOnPath } from '../system/files.ts';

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

/** After an outage of the database every worker looks lost, until each has had time to report. */
const GRACE_MS = 3 * REPORT_MS;

export class Member {
  private reportedAt = Number.NEGATIVE_INFINITY;
  private steadySince = Number.POSITIVE_INFINITY;

  constructor(
    private readonly workers: Workers,
    private readonly env: Environment,
    private readonly self: Pick<Advert, 'id' | 'name' | 'labels' | 'version'>,
  ) {}

  get id(): string {
    return this.self.id;
  }

  get inTouch(): boolean {
    return performance.now() - this.reportedAt < GRACE_MS;
  }

  /** Whether it has been in touch long enough to tell a lost worker from a lost database. */
  get canJudge(): boolean {
    return this.inTouch && performance.now() - this.steadySince > GRACE_MS;
  }

  async join(): Promise<void> {
    const twin = await this.liveTwin();
    if (twin)
      throw new PawlError(
        'conflict',
        `The worker ${twin.name} is up with a copy of this home. Give each worker a PAWL_HOME of its own, which starts empty.`,
      );
    await this.report('up');
  }

  async reportUntil(signal: AbortSignal, log: Logger): Promise<void> {
    while (!signal.aborted) {
      await this.report('up').catch((err) => log.warn({ err }, 'could not report to the fleet'));
      await sleep(REPORT_MS, undefined, { signal }).catch(() => {});
    }
    await this.report('stopping').catch(() => {});
  }

  private async report(state: 'up' | 'stopping'): Promise<void> {
    const runtimes = Object.entries(CAPABILITIES)
      .filter(([, { program }]) => program === null || findOnPath(program, this.env.PATH))
      .map(([runtime]) => runtime);
    await this.workers.report({ ...this.self, state, runtimes, machine: hostname() });
    if (!this.inTouch) this.steadySince = performance.now();
    this.reportedAt = performance.now();
  }

  /** A container comes back with its home under another host name, so only a new report shows a second machine. */
  private async liveTwin(): Promise<{ name: string } | undefined> {
    for (let silentMs = 0; ; await sleep(REPORT_MS / 10)) {
      const twin = (await this.workers.list()).find(({ id }) => id === this.id);
      if (twin?.state !== 'up' || twin.machine === hostname() || twin.silentMs > GRACE_MS) return undefined;
      if (twin.silentMs < silentMs) return twin;
      silentMs = twin.silentMs;
    }
  }
}
