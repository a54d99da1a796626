/** The store's format, as numbered steps. A released step never changes; a new one is added. */

import { readFileSync } from 'node:fs';
import { sql } from 'kysely';
import { PawlError, unlessThrown } from '../protocol/errors.ts';
import { isAmong, type RunRecord, type Steering } from '../run/record.ts';
import { decodeText } from '../spec/encoding.ts';
import type { Plan } from '../spec/plan.ts';
import { Blobs } from './blobs.ts';
import { listedColumns, RUN_INDEX } from './listing.ts';
import { LooseEnds } from './loose-ends.ts';
import { MEMORY_TABLES } from './memory-index.ts';
import type { Database, Db, Dialect } from './tables.ts';

/** Plain text serves both databases. Times and sizes are `bigint`, and fractions `double precision`. */
type Statement = string | Partial<Record<Dialect, string>> | ((db: Db) => Promise<void>);

const MIGRATIONS: Statement[][] = [
  [
    'create table blobs (digest text primary key, content text not null)',
    `create table runs (id text primary key, loop text not null, state text not null,
       parent text, repository text,
       started_at bigint not null, ended_at bigint, removed integer not null, doc text not null)`,
    'create index runs_by_start on runs (started_at)',
    'create index runs_by_state on runs (state)',
    'create index runs_by_loop on runs (loop, parent, started_at)',
    'create index runs_by_parent on runs (parent, started_at)',
    `create table items (run_id text not null, place integer not null, status text not null, doc text not null,
       primary key (run_id, place))`,
    'create index items_by_status on items (run_id, status, place)',
    'create table loops (name text primary key, problem text, doc text not null)',
    `create table inbox (loop text not null, id text not null, key text not null, arrival bigint not null,
       state text not null, run_id text not null, run_order text not null, primary key (loop, id))`,
    'create index inbox_by_state on inbox (state, loop, arrival)',
    'create index inbox_by_run on inbox (run_id)',
    `create table steps (run_id text not null, lease integer not null, serial integer not null,
       turn integer not null, superseded integer not null, tree text, fingerprint text, doc text not null, primary key (run_id, lease))`,
    'create index steps_by_serial on steps (run_id, serial)',
    'create index steps_by_turn on steps (run_id, turn)',
    'create index steps_by_tree on steps (run_id, tree, serial)',
    'create index steps_by_fingerprint on steps (run_id, fingerprint)',
    'create table sessions (id text primary key, run_id text not null, doc text not null)',
    'create index sessions_by_run on sessions (run_id)',
    `create table events (run_id text not null, id integer not null, session_id text not null, seq integer not null,
       ts bigint not null, type text not null, data text not null, primary key (run_id, id))`,
    'create unique index events_by_session on events (session_id, seq)',
    'create index events_by_type on events (type, ts)',
    { postgres: 'create table workers (id text primary key, seen_at bigint not null, doc text not null)' },
    { postgres: 'create table placements (run_id text primary key, worker text not null)' },
    { postgres: 'create table facts (name text primary key, value text not null)' },
    'create table approvals (run_id text not null, id text not null, doc text not null, primary key (run_id, id))',
    'create table receipts (run_id text not null, id text not null, doc text not null, primary key (run_id, id))',
    ...MEMORY_TABLES,
  ],
  [
    'alter table loops add column hold text',
    'create table locks (name text primary key, run_id text not null, lease integer not null)',
  ],
  [
    // PostgreSQL's JSON functions refuse a NUL or half a character, which stored output may hold.
    'alter table steps add column waited integer not null default 0',
    `update steps set waited = 1
       where doc like '%"outcome":{"kind":"pending"%' or doc like '%"outcome":{"kind":"delegated","children":[]%'`,
    'alter table receipts add column of_gate integer not null default 0',
    `update receipts set of_gate = 1 where doc like '%"tool":"gate"%'`,
    moveBaselineTests,
  ],
  [
    'create table starts (run_id text primary key, start text not null, opening text)',
    'create table sign_ins (id text primary key, expires_at bigint not null)',
    'alter table loops add column last_tick bigint',
    'alter table loops add column last_poll text',
    vouchForWhatIsUnderWay,
    dropOldTriggerDefaults,
  ],
  [
    `create table pull_requests (id text primary key, loop text not null, branch text not null, state text not null,
       watched integer not null, opened_at bigint not null, doc text not null)`,
    'create index pull_requests_by_branch on pull_requests (branch)',
    'create index pull_requests_by_loop on pull_requests (loop, state)',
    'create index pull_requests_by_watched on pull_requests (watched)',
  ],
  [
    "alter table runs add column terms text not null default ''",
    'alter table runs add column cost_usd double precision',
    `create table loose_ends (run_id text primary key, kind text not null, task text not null, item text not null,
       at bigint not null, dismissed integer not null)`,
    'create index loose_ends_by_kind on loose_ends (kind, dismissed, task, item, at)',
    'create index loose_ends_by_task on loose_ends (task, item, at)',
    'create table marks (name text primary key, at bigint not null)',
    listStoredRuns,
    ...RUN_INDEX,
    'drop index runs_by_state',
    'create index runs_by_state on runs (state, parent, started_at)',
    'create index runs_by_loop_state on runs (loop, parent, state, started_at)',
    'create index runs_by_end on runs (ended_at)',
    'create index pull_requests_by_state on pull_requests (state, opened_at)',
  ],
];

/** Fills in what lists and the inbox read, in the order that the runs ended. A merge delivery has accepted its run. */
async function listStoredRuns(db: Db): Promise<void> {
  const [blobs, looseEnds] = [new Blobs(db), new LooseEnds(db)];
  for (const { id } of await db.selectFrom('runs').select('id').orderBy('ended_at').execute()) {
    const row = await db.selectFrom('runs').select('doc').where('id', '=', id).executeTakeFirstOrThrow();
    let run: RunRecord = JSON.parse(row.doc);
    const done = run.deliveries.flatMap(({ status }, index) => (status === 'done' ? index : []));
    const plan = done.length > 0 && run.acceptedAt === undefined ? await blobs.plan(run.plan) : undefined;
    if (done.some((index) => plan?.deliver[index]?.kind === 'merge'))
      run = { ...run, acceptedAt: run.endedAt ?? run.startedAt, acceptedHow: 'merge' };
    if (run.steering.length > 0) run = { ...run, steering: await withCarried(db, run) };
    const columns = { ...listedColumns(run), doc: JSON.stringify(run) };
    await db.updateTable('runs').set(columns).where('id', '=', id).execute();
    // Older records name their reruns, and no successor.
    const rerun = run.reruns.at(-1);
    await looseEnds.note({ ...(rerun && { successor: { id: rerun, at: 0 } }), ...run });
  }
}

/** Its steering, marked where a prompt has had it: its own, or that of a run below it or below one that it reruns. */
async function withCarried(db: Db, { id, lineage, steering }: RunRecord): Promise<Steering[]> {
  const ids = [id, ...lineage.map((each) => each.id)];
  const told: Steering[] = [];
  for (const each of ids) {
    const children = await db.selectFrom('runs').select('id').where('parent', '=', each).execute();
    ids.push(...children.map((child) => child.id));
    const steps = db.selectFrom('steps').select('doc').where('run_id', '=', each);
    for (const { doc } of await steps.where('doc', 'like', '%"steering":[%').execute())
      told.push(...(JSON.parse(doc).steering ?? []));
  }
  return steering.map((each) => (!each.stage && isAmong(told, each) ? { ...each, stage: 'carried' } : each));
}

/** From a list in the run to the evidence of each gate's baseline. */
async function moveBaselineTests(db: Db): Promise<void> {
  const runs = db.selectFrom('runs').select(['id', 'doc']).where('doc', 'like', '%"baselineTests":[{%');
  for (const { id, doc } of await runs.execute()) {
    const { baselineTests = [], ...run } = JSON.parse(doc);
    await db
      .updateTable('runs')
      .set({ doc: JSON.stringify(run) })
      .where('id', '=', id)
      .execute();
    const baseline = db
      .selectFrom('steps')
      .select(['lease', 'doc'])
      .where('run_id', '=', id)
      .where('turn', '=', 0);
    for (const { lease, doc } of await baseline.execute()) {
      const step = JSON.parse(doc);
      const tests = baselineTests.find(({ gate }: { gate: string }) => gate === step.name)?.digest;
      if (!tests || !step.evidence) continue;
      const moved = { doc: JSON.stringify({ ...step, evidence: { ...step.evidence, tests } }) };
      await db.updateTable('steps').set(moved).where('run_id', '=', id).where('lease', '=', lease).execute();
    }
  }
}

/** Stores the starts of runs that were asked for and are not open yet, and keeps paused runs paused. */
async function vouchForWhatIsUnderWay(db: Db): Promise<void> {
  const asked: { id: string; start: unknown }[] = [];
  const live = db.selectFrom('runs').select(['id', 'doc']).where('ended_at', 'is', null);
  for (const { id, doc } of await live.execute()) {
    const run = JSON.parse(doc);
    const held = { doc: JSON.stringify({ ...run, held: true }) };
    if (run.pausing || run.state === 'paused')
      await db.updateTable('runs').set(held).where('id', '=', id).execute();
    const steps = db.selectFrom('steps').select('doc').where('run_id', '=', id);
    for (const step of await steps.orderBy('lease', 'desc').limit(1).execute())
      asked.push(...(JSON.parse(step.doc).outcome?.children ?? []));
    const items = db.selectFrom('items').select('doc').where('run_id', '=', id);
    for (const item of await items.where('status', '=', 'running').execute())
      asked.push(...[JSON.parse(item.doc).start].filter(Boolean));
  }
  // An event, or what `pawl loops trigger` left for a schedule to start under a tick's name.
  const events = db
    .selectFrom('inbox')
    .innerJoin('loops', 'loops.name', 'inbox.loop')
    .select(['run_id', 'run_order', 'loops.doc'])
    .where((row) => row.or([row('state', '=', 'started'), row('run_id', 'like', '%:%')]));
  for (const { run_id: id, run_order: order, doc } of await events.execute())
    asked.push({ id, start: { plan: JSON.parse(doc).plan, inputs: {}, order } });

  for (const { id, start } of asked) {
    const run = await db.selectFrom('runs').select('doc').where('id', '=', id).executeTakeFirst();
    if (run && JSON.parse(run.doc).workspace) continue;
    await db
      .insertInto('starts')
      .values({ run_id: id, start: JSON.stringify(start) })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}

/**
 * Plans had `overlap: skip` and `catchUp: 1h` filled in, which lose events and ticks. Only the spec tells
 * whether the user wrote them, so a loop keeps each that its file mentions, and both if that is away.
 */
async function dropOldTriggerDefaults(db: Db): Promise<void> {
  const blobs = new Blobs(db);
  for (const { name, doc } of await db.selectFrom('loops').select(['name', 'doc']).execute()) {
    const loop = JSON.parse(doc);
    const text = unlessThrown(() => decodeText(readFileSync(loop.spec)));
    if (!text) continue;
    const plan = await blobs.get<Plan>(loop.plan);
    if (plan.trigger?.overlap === 'skip' && !/overlap["']?\s*:/.test(text)) delete plan.trigger.overlap;
    if (plan.trigger?.catchUpMs === 3_600_000 && !/catchUp["']?\s*:/.test(text))
      delete plan.trigger.catchUpMs;
    const changed = { doc: JSON.stringify({ ...loop, plan: await blobs.put(plan) }) };
    await db.updateTable('loops').set(changed).where('name', '=', name).execute();
  }
}

export async function migrate(database: Database): Promise<void> {
  const { dialect } = database;
  await database.exclusively('migrations', async (tx) => {
    await sql`create table if not exists migrations (version integer primary key)`.execute(tx);
    const { rows } = await sql<{
      version: number | null;
    }>`select max(version) as version from migrations`.execute(tx);
    const version = rows[0]?.version ?? 0;
    if (version > MIGRATIONS.length) {
      const [what, other] =
        dialect === 'sqlite'
          ? ['home', 'PAWL_HOME to another folder']
          : ['database', 'PAWL_DATABASE_URL to another'];
      throw new PawlError(
        'conflict',
        `This ${what} was written by a newer Pawl (store format ${version}; this one reads up to ${MIGRATIONS.length}). ` +
          `Upgrade Pawl, or set ${other}. Nothing was changed.`,
      );
    }
    for (const [offset, statements] of MIGRATIONS.slice(version).entries()) {
      for (const statement of statements) {
        const step = typeof statement === 'object' ? statement[dialect] : statement;
        if (step) await (typeof step === 'string' ? sql.raw(step).execute(tx) : step(tx));
      }
      await sql`insert into migrations values (${version + offset + 1})`.execute(tx);
    }
  });
}
