/** Each older format is made by taking the newer ones back. */
import { join } from 'node:path';
import Database from 'libsql';
import { describe, expect, test } from 'vitest';
import { newRun } from '../../src/run/record.ts';
import { query, useDatabases } from '../support/postgres.js';
import { scratchDir, writeFiles } from '../support/project.js';

const plan = { name: 'loop', steps: [], gates: [], deliver: [], stop: {} };
const UNDO = {
  6: (dialect) =>
    [
      dialect === 'sqlite'
        ? 'drop trigger run_added; drop trigger run_changed; drop trigger run_removed; drop table run_index; alter table runs drop column seq'
        : 'alter table runs drop column lexemes',
      'alter table runs drop column terms; alter table runs drop column cost_usd; drop table loose_ends; drop table marks',
      'drop index runs_by_loop_state; drop index runs_by_end; drop index if exists pull_requests_by_state',
    ].join('; '),
  5: 'drop table pull_requests',
  4: 'drop table starts; drop table sign_ins; alter table loops drop column last_tick; alter table loops drop column last_poll',
  3: 'alter table steps drop column waited; alter table receipts drop column of_gate',
  2: 'drop table locks; alter table loops drop column hold',
};
const databases = useDatabases();

describe.each(databases.dialects)('on %s', (dialect) => {
  async function upgradedFrom(format, fill) {
    const place = await databases.create(dialect);
    await fill(await databases.open(place));
    const undo = Object.entries(UNDO).flatMap(([version, sql]) => (version > format ? sql : []));
    const sql = [
      ...undo.map((each) => (typeof each === 'string' ? each : each(dialect))),
      `delete from migrations where version > ${format}`,
    ].join('; ');
    await (place.url ? query(place.url, sql) : new Database(place).exec(sql));
    return databases.open(place);
  }

  test('a store of format 1 keeps its loops, and gains holds and locks', async () => {
    const { loops, locks } = await upgradedFrom(1, (store) => store.loops.save({ name: 'loop' }));
    await loops.noteHold('loop', 'Full.');
    expect(await loops.notes('loop')).toEqual({ problem: null, hold: 'Full.' });
    expect(await locks.take('x', { id: 'a', lease: 0 })).toBe(true);
  });

  test("a store of format 2 still tells polls from steps and gates' receipts from others, and keeps a baseline's tests", async () => {
    const outcomes = [
      { kind: 'checked' },
      { kind: 'pending' },
      { kind: 'delegated', children: [] },
      { kind: 'delegated', children: [{ id: 'child', start: { plan: 'of the child' } }] },
    ];
    const { steps, events, runs } = await upgradedFrom(2, async ({ steps, events, runs }) => {
      await runs.create({
        ...newRun('run', '', plan, {}),
        baselineTests: [{ gate: 'tests', digest: 'seen' }],
      });
      for (const [lease, outcome] of outcomes.entries()) {
        const state = { serial: lease, turn: Math.min(lease, 1), position: { tree: 'tree' } };
        const step = { lease, name: 'tests', state, outcome, evidence: { fingerprint: 'print' } };
        await steps.begin('run', step);
        await steps.save('run', step);
      }
      for (const tool of ['gate', 'Bash'])
        await events.saveReceipt('run', { executionId: tool, tool, output: 'a NUL \0 and half \ud83d' });
    });
    expect((await steps.since('run', 0)).map(({ lease, evidence }) => [lease, evidence.tests])).toEqual([
      [0, 'seen'],
      [3, undefined],
    ]);
    expect(await runs.get('run')).not.toHaveProperty('baselineTests');
    await events.removeOutput('run');
    expect([...(await events.receipts('run', ['gate', 'Bash'])).keys()]).toEqual(['gate']);
  });

  test('a store of format 3 vouches for the runs that were about to start, and keeps a pause', async () => {
    const events = {};
    const { starts, runs } = await upgradedFrom(3, async ({ runs, steps, items, loops, arrivals }) => {
      await runs.create({ ...newRun('run', '', plan, {}), state: 'paused' });
      await runs.create({ ...newRun('open', '', plan, {}), workspace: {} });
      const child = (id) => ({ id, start: { plan: id } });
      const outcome = { kind: 'delegated', children: [child('child'), child('open')] };
      await steps.begin('run', { lease: 1, state: { serial: 1, turn: 1 }, outcome });
      await items.save('run', [{ index: 0, status: 'running', start: child('item') }]);
      await loops.save({ name: 'loop', plan: 'event' });
      for (const id of ['started', 'queued'])
        events[id] = (await arrivals.add('loop', { id, order: id })).runId;
      await arrivals.mark(events.started, 'started');
    });
    const ids = ['child', 'item', events.started, events.queued, 'open'];
    expect(await Promise.all(ids.map((id) => starts.get(id)))).toEqual([
      { plan: 'child' },
      { plan: 'item' },
      { plan: 'event', inputs: {}, order: 'started' },
      undefined,
      undefined,
    ]);
    expect([(await runs.get('run')).held, (await runs.get('open')).held]).toEqual([true, undefined]);
  });

  test("a store of format 5 can be searched, has its inbox, and counts a merge delivery's run as accepted", async () => {
    const { listing, looseEnds, runs } = await upgradedFrom(5, async ({ runs, blobs }) => {
      const digest = await blobs.put({ ...plan, deliver: [{ kind: 'merge' }] });
      const add = (id, at, fields) =>
        runs.create({
          ...newRun(id, digest, plan, {}),
          startedAt: at,
          endedAt: at,
          workspace: {},
          ...fields,
        });
      const success = { state: 'success', reason: 'Passed.', position: { tree: 'new' } };
      await add('asks', 4, { state: 'blocked', reason: 'Which?' });
      await add('past', 1, { state: 'blocked', reason: 'Which?' });
      await add('kept', 2, success);
      await add('answered', 3, { loop: 'other', state: 'blocked', reruns: ['failed'] });
      await add('merged', 3, { ...success, deliveries: [{ name: 'merge', status: 'done' }] });
    });
    await runs.create({ ...newRun('new', '', plan, {}), state: 'failed', reason: 'Which?' });
    const ids = (found) => found.map(({ id }) => id);
    const open = async (kind) => (await looseEnds.folds(kind, 9, 9)).folds.flatMap(({ runs }) => ids(runs));
    expect(ids(await listing.runs({ search: 'which' }))).toEqual(['new', 'asks', 'past']);
    expect([await open('blocked'), await open('success')]).toEqual([['asks'], ['kept']]);
    expect(await runs.get('merged')).toMatchObject({ acceptedAt: 3, acceptedHow: 'merge' });
  });

  test("a worklist of format 5 has been heard in what its items' prompts had", async () => {
    const [heard, late] = ['heard', 'late'].map((text) => ({ text, by: 'me' }));
    const { runs } = await upgradedFrom(5, async ({ runs, steps }) => {
      await runs.create({ ...newRun('list', '', plan, {}), steering: [heard, late] });
      await runs.create({ ...newRun('item', '', plan, {}), parent: 'list' });
      await steps.begin('item', { lease: 1, state: { serial: 1, turn: 1 }, steering: [heard] });
    });
    expect((await runs.get('list')).steering).toEqual([{ ...heard, stage: 'carried' }, late]);
  });

  test('a loop of format 3 loses the old defaults of its trigger, and keeps what its spec says', async () => {
    const dir = scratchDir();
    writeFiles(dir, {
      silent: 'trigger: { every: 1d }',
      overlap: 'trigger:\n  overlap: skip',
      both: '{ "trigger": { "overlap": "skip", "catchUp": "1h" } }',
      edited: 'trigger: { every: 1d }',
    });
    const old = { overlap: 'skip', catchUpMs: 3_600_000 };
    const own = { overlap: 'queue', catchUpMs: 60_000 };
    const names = ['silent', 'overlap', 'both', 'gone', 'edited'];
    const { loops, blobs } = await upgradedFrom(3, async ({ loops, blobs }) => {
      for (const name of names) {
        const digest = await blobs.put({ ...plan, trigger: name === 'edited' ? own : old });
        await loops.save({ name, spec: join(dir, name), plan: digest });
      }
    });
    const triggerOf = async (name) => (await blobs.plan((await loops.get(name)).plan)).trigger;
    expect(await Promise.all(names.map(triggerOf))).toEqual([{}, { overlap: 'skip' }, old, old, own]);
  });
});
