import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import Database from 'libsql';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Unreachable } from '../../src/protocol/errors.ts';
import { NO_USAGE } from '../../src/protocol/outcomes.ts';
import { newRun } from '../../src/run/record.ts';
import { dayTotals } from '../../src/store/history.ts';
import { configOf } from '../../src/store/postgres/connections.ts';
import { Pool } from '../../src/store/postgres/pool.ts';
import { LeaseLost, Store } from '../../src/store/store.ts';
import { systemProgram } from '../support/environment.js';
import { freePort } from '../support/ports.js';
import { PASSWORD, POSTGRES, query, useDatabases } from '../support/postgres.js';
import { scratchDir } from '../support/project.js';
import { BARE_PLAN as plan, setFields } from '../support/records.js';

const notice = { level: 'info', message: 'hello' };
const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);
const databases = useDatabases();

async function open(place) {
  const store = await databases.open(place);
  await store.runs.create(newRun('run', 'digest', plan, {}));
  return store;
}

const nextTurn = (store) => setFields(store, 'run', ({ turn }) => ({ turn: turn + 1 }));

/** Returns once the first read has found nothing, so only a change can end the wait. */
async function waitingForTurn(store, turn) {
  let reads = 0;
  const read = async () => {
    const run = await store.runs.get('run');
    reads++;
    return run.turn === turn ? turn : undefined;
  };
  const reached = store.until('run', read, new AbortController().signal);
  await expect.poll(() => reads).toBeGreaterThan(0);
  return { reached };
}

describe.each(databases.dialects)('on %s', (dialect) => {
  const create = () => databases.create(dialect);

  test("the triggers' queue takes an event once, gives the oldest whose key is free, and only moves forwards", async () => {
    const { arrivals } = await databases.open(await create());
    const add = (id, key) => arrivals.add('loop', { id, key, order: id });
    const [a, b] = [await add('a', 'one'), await add('b', 'one')];
    const racing = await Promise.all([add('c'), add('c')]);
    expect(racing.map(({ fresh }) => fresh).sort()).toEqual([false, true]);
    expect(await add('a')).toEqual({ runId: a.runId, fresh: false });
    expect(await arrivals.loopsWithQueue()).toEqual(['loop']);

    await arrivals.mark(a.runId, 'started');
    expect(await arrivals.next('loop', { alone: true })).toMatchObject({ run_order: 'c' });
    expect(await arrivals.next('loop', { alone: false })).toMatchObject({ run_order: 'b' });
    expect(await arrivals.overlapping('loop')).toMatchObject([{ run_id: b.runId }]);
    for (const state of ['done', 'started']) await arrivals.mark(b.runId, state);
    expect(await arrivals.started()).toMatchObject([{ run_id: a.runId }]);
    expect(await arrivals.count('loop', 'queued')).toBe(1);
    await arrivals.dropQueue('loop');
    expect(await Promise.all(['a', 'b', 'c'].map((id) => arrivals.has('loop', id)))).toEqual([
      true,
      true,
      false,
    ]);
  });

  test("a loop's history counts its own runs, and the day leaves out old, idle and refused ones", async () => {
    const store = await databases.open(await create());
    const { history } = store;
    const hoursAgo = (hours) => Date.now() - hours * 3_600_000;
    const add = async (id, hours, state, more) => {
      const run = newRun(id, 'digest', plan, {});
      const times = { startedAt: hoursAgo(hours), endedAt: state === 'running' ? null : hoursAgo(hours) };
      const usage = { ...run.usage, costUsd: 0.1 };
      const whole = { ...run, ...times, state, usage, workspace: { repository: 'here' }, ...more };
      await store.runs.create(whole);
      await setFields(store, id, whole);
      return times.startedAt;
    };
    await add('old', 30, 'success');
    await add('failed', 9, 'failed');
    await add('refused', 8, 'exhausted', { refused: true });
    await add('child', 7, 'success', { parent: 'failed' });
    await add('elsewhere', 6, 'success', { workspace: { repository: 'there' } });
    const since = await add('idle', 5, 'no-op');
    await add('still-idle', 4, 'no-op');
    await add('live', 3, 'running', { workspace: null });

    const key = { loop: 'loop', repository: 'here' };
    expect(await history.lastSuccess(key)).toMatchObject({ id: 'old' });
    expect(await history.latest(key, 2)).toMatchObject([{ id: 'live' }, { id: 'still-idle' }]);
    expect(await history.idle(key)).toEqual({ runs: 2, since });
    expect(dayTotals(await history.ofDay(key))).toMatchObject({ runs: 2, usage: { costUsd: 0.2 } });
    // The run of last night's tick has spent within the day, and leaves tonight's its place.
    await add('last-night', 23.999, 'success', { endedAt: hoursAgo(23), usage: { costUsd: 0.8 } });
    expect(dayTotals(await history.ofDay(key))).toMatchObject({ runs: 2, usage: { costUsd: 1 } });

    // An agent that finds nothing to do has been paid for it, also in an item of a worklist.
    await add('found-nothing', 2, 'no-op', { turn: 1, usage: { costUsd: 2 } });
    await store.sessions.save({ id: 'talk', runId: 'found-nothing' });
    await add('paid-list', 2, 'no-op', { usage: { costUsd: 4 } });
    await add('paid-item', 2, 'no-op', { parent: 'paid-list', usage: { costUsd: 4 } });
    await add('idle-list', 2, 'no-op', { usage: NO_USAGE });
    await add('idle-item', 2, 'no-op', { parent: 'idle-list', usage: NO_USAGE });
    expect(dayTotals(await history.ofDay(key))).toMatchObject({ runs: 4, usage: { costUsd: 7 } });
  });

  test('a run that is forgotten leaves no row in any table, unless it has moved on', async () => {
    const store = await open(await create());
    await store.runs.create(newRun('other', 'digest', plan, {}));
    const tables = (await store.db.introspection.getTables())
      .filter(({ columns }) => columns.some(({ name }) => name === 'run_id'))
      // An event's key must start no second run, and memory outlives its run.
      .filter(({ name }) => name !== 'inbox' && name !== 'memories');
    expect(tables.map(({ name }) => name)).toContain('loose_ends');
    for (const { name, columns } of tables)
      for (const id of ['run', 'other']) {
        const row = columns.map(({ name, dataType }) => [name, /int/i.test(dataType) ? 1 : id]);
        await store.db.insertInto(name).values(Object.fromEntries(row)).execute();
      }
    const read = await store.runs.get('run');

    expect(await store.forget([await store.runs.get('other'), { ...read, lease: 7 }])).toBe('run');
    expect(await store.forget([read])).toBeUndefined();
    expect(await store.runs.ids()).toEqual(['other']);
    for (const { name } of tables)
      expect(await store.db.selectFrom(name).select('run_id').execute(), name).toEqual([{ run_id: 'other' }]);
  });

  test('seq rises by one in each session, under concurrent writers and across restarts', async () => {
    const place = await create();
    for (const _ of ['first', 'second']) {
      const store = await open(place);
      const write = (index) =>
        store.change('run', (change) => change.emit('loop.notice', notice, `session ${index % 2}`));
      await Promise.all(upTo(10).map(write));
    }
    const events = await (await open(place)).events.ofRun('run', 0, 100);
    expect(events.map(({ id }) => id)).toEqual(upTo(20));
    expect(events.filter(({ sessionId }) => sessionId === 'session 1').map(({ seq }) => seq)).toEqual(
      upTo(10),
    );
  });

  test('a write under an old lease is refused whole', async () => {
    const store = await open(await create());
    await setFields(store, 'run', { lease: 2 });
    await expect(store.change('run', (change) => change.emit('loop.notice', notice), 1)).rejects.toThrow(
      LeaseLost,
    );
    await expect(store.checkLease('run', 1)).rejects.toThrow(LeaseLost);
    expect(await store.events.ofRun('run', 0, 100)).toEqual([]);
  });

  test('any text comes back as it went in, and times as numbers', async () => {
    const store = await open(await create());
    const message = 'nul \0, half a pair \ud83d, 😀, \\ and %';
    const before = Date.now();
    await store.change('run', (change) => change.emit('loop.notice', { ...notice, message }));
    const [event] = await store.events.ofTypes(['loop.notice'], before, 10);
    expect(event).toMatchObject({ ts: expect.any(Number), data: { message } });
    expect(await store.blobs.get(await store.blobs.put({ message }))).toEqual({ message });
    expect(await store.runs.get('r\0')).toBeUndefined();
    expect(await store.runs.list({ prefix: 'r%' })).toEqual([]);
    expect(await store.runs.list({ prefix: 'ru', loop: 'loop', live: true, limit: 1 })).toHaveLength(1);
  });

  test('any number can be asked for, however large or fine', async () => {
    const store = await open(await create());
    await store.change('run', (change) => change.emit('loop.notice', notice));
    const far = Number.MAX_SAFE_INTEGER;
    expect(await store.events.ofRun('run', far, far)).toEqual([]);
    expect(await store.events.page({ runId: 'run', sessionId: 'run' }, far, 1, 1)).toEqual([]);
    expect(await store.steps.since('run', 1e30)).toEqual([]);
    expect(await store.runs.startedSince(0.5)).toHaveLength(1);
  });

  test('a repeat supersedes later steps, and a rerun copies the rest with their receipts', async () => {
    const { steps, events } = await open(await create());
    const step = (lease, serial) => ({ lease, state: { serial, turn: 1, position: { tree: 'tree' } } });
    for (const [lease, serial] of [
      [1, 1],
      [2, 2],
      [3, 3],
      [4, 2],
    ])
      await steps.begin('run', step(lease, serial));
    await steps.save('run', { ...step(4, 2), evidence: { fingerprint: 'print' } });
    await steps.copy('run', 'rerun', 9, { gates: true });
    expect((await steps.since('rerun', 1)).map(({ lease }) => lease)).toEqual([1, 4]);
    expect(await steps.checksOf('rerun', 'tree')).toMatchObject([{ lease: 4 }]);
    expect(await steps.hasFingerprint('rerun', 'print')).toBe(true);

    for (const tool of ['gate', 'shell']) await events.saveReceipt('run', { executionId: tool, tool });
    await events.copyGateReceipts('run', 'rerun');
    await events.removeOutput('run');
    for (const id of ['run', 'rerun'])
      expect([...(await events.receipts(id, ['gate', 'shell'])).keys()]).toEqual(['gate']);
  });

  test('a change wakes those who wait on the run', async () => {
    const store = await open(await create());
    const { reached } = await waitingForTurn(store, 1);
    await nextTurn(store);
    expect(await reached).toBe(1);
  });

  test("a newer Pawl's store is refused", async () => {
    const place = await create();
    await open(place);
    const newer = 'insert into migrations values (999)';
    await (place.url ? query(place.url, newer) : new Database(place).exec(newer));
    await expect(Store.open(place)).rejects.toThrow(/newer Pawl.*Upgrade/);
  });
});

describe.skipIf(!POSTGRES)('hosts that share PostgreSQL', () => {
  test.each(['read committed', 'serializable'])(
    'start at once, and lose none of one another’s changes, where the default is %s',
    async (level) => {
      const place = await databases.create('postgres');
      const name = place.url.split('/').at(-1);
      await query(place.url, `alter database ${name} set default_transaction_isolation = '${level}'`);
      const stores = await Promise.all(upTo(4).map(() => open(place)));
      await Promise.all(stores.flatMap((store) => upTo(10).map(() => nextTurn(store))));
      expect((await stores[0].runs.get('run')).turn).toBe(40);
    },
  );

  test('wake one another, also for a change made while the connection was lost', async () => {
    const place = await databases.create('postgres');
    const [reader, writer] = [await open(place), await open(place)];
    const first = await waitingForTurn(reader, 1);
    await nextTurn(writer);
    expect(await first.reached).toBe(1);

    const second = await waitingForTurn(reader, 2);
    const server = await databases.server();
    await server.down();
    const written = nextTurn(writer);
    await server.up();
    await written;
    expect(await second.reached).toBe(2);
  });

  test('take a primary that has become read-only for an outage', async () => {
    const store = await open(await databases.create('postgres'));
    const server = await databases.server();
    await server.set('default_transaction_read_only', 'on');
    try {
      await expect(nextTurn(store)).rejects.toThrow(Unreachable);
    } finally {
      await server.set('default_transaction_read_only', 'off');
    }
    expect(await nextTurn(store)).toMatchObject({ turn: 1 });
  });

  test.skipIf(!systemProgram('openssl'))(
    'use TLS for every connection, and refuse a certificate that they cannot verify',
    async () => {
      const ca = await (await databases.server()).offerTls();
      const { url } = await databases.create('postgres');
      const secure = `${url}?sslmode=verify-full`;
      await expect(Store.open({ url: secure })).rejects.toThrow(/self.signed certificate.*sslrootcert/);
      await expect(Store.open({ url: `${secure}&sslrootcert=/no/ca` })).rejects.toThrow(
        /PAWL_DATABASE_URL.*\/no\/ca/,
      );

      await nextTurn(await open({ url: `${secure}&sslrootcert=${ca}` }));
      const own = `select ssl, query like 'listen%' or query = 'select 1' as listens from pg_stat_ssl join pg_stat_activity using (pid)
      where datname = current_database() and application_name = 'pawl' group by 1, 2 order by 2`;
      expect(await query(url, own)).toEqual([false, true].map((listens) => ({ ssl: true, listens })));
    },
  );

  test('a database that cannot be used is explained, without the password', async () => {
    const server = await databases.server();
    const url = server.url('postgres');
    const cases = [
      [url.replace(PASSWORD, `not-${PASSWORD}`), /password authentication failed/],
      [server.url('missing'), /"missing" does not exist/],
      [url.replace(server.port, await freePort()), /at 127.0.0.1:\d+ as pawl: .*ECONNREFUSED/],
      [url.replace(PASSWORD, `${PASSWORD}/#`), /percent-encode/],
      [url.replace('postgres:', 'mysql:'), /not a PostgreSQL URL/],
      [await server.createDatabase("encoding 'SQL_ASCII' locale 'C' template template0"), /needs UTF8/],
    ];
    for (const [url, words] of cases) {
      const { message } = await Store.open({ url }).catch((error) => error);
      expect(message).toMatch(words);
      expect(message).toContain('PAWL_DATABASE_URL');
      expect(message).not.toContain(PASSWORD);
    }
  });
});

test('a PostgreSQL that stays away is waited for once, and later queries make one try each', async () => {
  let tries = 0;
  const server = createServer((socket) => {
    tries++;
    socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  const pool = new Pool(configOf(`postgres://pawl@127.0.0.1:${server.address().port}/pawl`), 300);
  await expect(pool.connect()).rejects.toThrow(Unreachable);
  tries = 0;
  await expect(pool.connect()).rejects.toThrow(Unreachable);
  expect(tries).toBe(1);
});

test('on SQLite a transaction holds the right to write from its start', async () => {
  const file = join(scratchDir(), 'store.db');
  const store = await Store.open(file);
  const other = new Database(file, { timeout: 0 });
  onTestFinished(() => Promise.all([other.close(), store.close()]));
  await store.exclusively('locks', async () => expect(() => other.exec('begin immediate')).toThrow(/locked/));
});
