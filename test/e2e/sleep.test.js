import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { expect, onTestFinished, test } from 'vitest';
import { Store } from '../../src/store/store.ts';
import { Project, pauseAt } from '../support/project.js';

/** Past the heartbeat timeout, and each timeout below. */
const SLEEP_MS = 21_000;
const timeout = '20s';

/** Stops the service and all that it has started, as a sleep would. Temporal wakes first, for `meanwhile`. */
async function asleep(project, meanwhile) {
  const pids = new Set();
  const send = (pid, signal) => {
    try {
      process.kill(pid, signal);
    } catch {}
  };
  try {
    for (let found = [project.service.pid]; found.length > 0; ) {
      for (const pid of found) if (pids.add(pid)) send(pid, 'SIGSTOP');
      const table = execFileSync('ps', ['-A', '-o', 'pid=,ppid=']).toString().trim().split('\n');
      const rows = table.map((line) => line.trim().split(/ +/).map(Number));
      found = rows.filter(([pid, parent]) => pids.has(parent) && !pids.has(pid)).map(([pid]) => pid);
    }
    await sleep(SLEEP_MS);
    send(project.processes().temporal, 'SIGCONT');
    await meanwhile();
  } finally {
    for (const pid of pids) send(pid, 'SIGCONT');
  }
}

test('an agent, a step and gates carry on after a sleep, which is neither work nor against a timeout', async () => {
  const project = new Project(undefined, { ownService: true });
  const work = (name) => `echo ${name} >> "$OUT/starts"; ${pauseAt(name)}`;
  const passes = 'test -e done.txt';
  const agent = 'touch done.txt';
  const specs = {
    agent: { agent: { runtime: 'command', run: `${work('agent')}; ${agent}`, timeout }, gate: passes },
    step: { steps: [{ name: 'make', run: `${work('step')}; ${agent}`, timeout }], gate: passes },
    gate: { agent, verification: [{ name: 'slow', run: `${passes} && { ${work('gate')}; }`, timeout }] },
    wait: {
      agent,
      baseline: 'work',
      verification: [
        {
          name: 'ci',
          wait: 'echo >> "$OUT/at-wait"; [ -e "$OUT/go-wait" ] || exit 75',
          every: '1s',
          timeout,
        },
      ],
    },
    cancelled: { agent: work('cancelled'), gate: passes },
    steered: { agent: `grep -q 'Turn back' || { ${work('steered')}; }; ${agent}`, gate: passes },
  };
  await project.pawl('up');
  const started = await Promise.all(
    Object.entries(specs).map(async ([name, spec]) => {
      const file = project.spec({ ...spec, confirm: 'off', memory: 'off' }, `${name}.yaml`);
      return [name, await project.json('run', file, '--detach')];
    }),
  );
  const { cancelled, ...runs } = Object.fromEntries(started);
  expect(started.filter(([, { code }]) => code !== 0)).toEqual([]);
  for (const name of Object.keys(specs)) await project.reached(name);

  // With no signal: one that comes after Temporal has given up on the call has nothing to cancel.
  const store = await Store.open(join(project.home, 'store.db'));
  await store.apply(runs.steered.id, { kind: 'steered', by: 'test', text: 'Turn back.', interrupts: true });
  await store.close();

  const connection = await Connection.connect({ address: project.service.temporalAddress });
  onTestFinished(() => connection.close());
  const { workflow } = new Client({ connection });
  const held = ['agent', 'step', 'gate'];
  const calls = () =>
    Promise.all(
      held.map(async (name) => (await workflow.getHandle(runs[name].id).describe()).raw.pendingActivities),
    );
  await asleep(project, () => expect.poll(calls, { interval: 250 }).toEqual([[], [], []]));

  const polls = project.out('at-wait').length;
  const beats = async () => (await calls()).map(([call]) => `${call?.heartbeatDetails?.payloads[0]?.data}`);
  await expect.poll(beats, { interval: 250 }).toEqual(held.map(() => '"CarriedOn"'));
  for (const name of held) project.release(name);
  await expect.poll(() => project.out('at-wait').length).toBeGreaterThan(polls + 1);
  project.release('wait');
  await project.client.cancel(cancelled.id);
  await project.until(cancelled, { state: 'cancelled' });
  await project.until(runs.steered, { state: 'success' });

  for (const run of Object.values(runs)) {
    const ended = await project.client.wait(run.id);
    expect(ended).toMatchObject({ state: 'success', turns: 1 });
    expect(Date.parse(ended.endedAt) - Date.parse(ended.startedAt) - ended.workedMs).toBeGreaterThan(
      SLEEP_MS,
    );
  }
  expect(project.lines('starts').sort()).toEqual(['agent', 'cancelled', 'gate', 'steered', 'step']);
});
