/** Placement and takeover on a real PostgreSQL, with the workers' reports written by the test. */

import { Client, Connection } from '@temporalio/client';
import { MockActivityEnvironment } from '@temporalio/testing';
import { DefaultLogger } from '@temporalio/worker';
import { describe, expect, onTestFinished, test } from 'vitest';
import { LateSpend } from '../../src/activities/attempt/late-spend.ts';
import { openPullRequests } from '../../src/activities/delivery/max-open.ts';
import { unsavedWork } from '../../src/activities/housekeeping/worktrees.ts';
import { inherit } from '../../src/activities/run/rerun.ts';
import { sharedActivities } from '../../src/fleet/activities.ts';
import { chooseHost } from '../../src/fleet/placement.ts';
import { Member, Workers } from '../../src/fleet/workers.ts';
import { Home } from '../../src/protocol/home.ts';
import { NO_USAGE } from '../../src/protocol/outcomes.ts';
import { oneMachine } from '../../src/run/hosting.ts';
import { newRun } from '../../src/run/record.ts';
import { initialState } from '../../src/workflows/state.ts';
import { GATES, GOAL, planOf, SMALLEST } from '../spec/helpers.js';
import { addRemote, startGitHub } from '../support/github.js';
import { POSTGRES, query, useDatabases } from '../support/postgres.js';
import { Project, scratchDir } from '../support/project.js';
import { setFields } from '../support/records.js';

const databases = useDatabases();
const judge = { id: 'judge', canJudge: true };
const dollars = (costUsd) => ({ ...NO_USAGE, costUsd });

async function fleetWith(plan = planOf(SMALLEST)) {
  const { url } = await databases.create('postgres');
  const store = await databases.open({ url });
  await store.runs.create(newRun('run', await store.blobs.put(plan), plan, {}));
  return {
    store,
    report: (id, more) =>
      new Workers(store.db).report({ id, name: id, state: 'up', runtimes: ['claude'], labels: [], ...more }),
    silence: (id, ms = 60_000) =>
      query(url, `update workers set seen_at = seen_at - ${ms} where id = '${id}'`),
    place: () => store.change('run', (change) => chooseHost(change, judge, { ending: false })),
    run: () => store.runs.get('run'),
  };
}

describe.skipIf(!POSTGRES)('in a fleet', () => {
  test('a takeover has a finished agent work again, and counts once what the old host reports later', async () => {
    const { store, report, silence, place, run } = await fleetWith();
    await store.runs.create({ ...(await run()), id: 'parent' });
    await report('a');
    await place();
    await setFields(store, 'run', { lease: 1, parent: 'parent' });
    await store.change('run', async (change) => {
      await change.steps.begin('run', { lease: 1, state: { serial: 1, turn: 1 }, agentDone: {} });
      await change.spend(dollars(1));
    });
    const spent = async () => [(await run()).usage.costUsd, (await store.runs.get('parent')).usage.costUsd];
    const tellLate = (costUsd) =>
      new LateSpend(new Home(scratchDir()), store).owe({
        runId: 'run',
        lease: 1,
        usage: dollars(costUsd),
        sessions: [],
      });
    for (const _ of ['first', 'repeat']) await tellLate(2);
    expect(await spent()).toEqual([2, 2]);

    await Promise.all([report('b'), silence('a')]);
    expect(await place()).toBe('b');
    expect(await store.steps.get('run', 1)).not.toHaveProperty('agentDone');
    await store.change('run', (change) => change.spend(dollars(10)));
    for (const _ of ['first', 'repeat']) await tellLate(3);
    expect(await spent()).toEqual([13, 13]);
  });

  test("a run's child loops may need different workers, and it waits until each has one", async () => {
    const steps = 'steps:\n  - { name: one, loop: gpu.yaml }\n  - { name: two, loop: mac.yaml }\n';
    const files = { 'gpu.yaml': `${SMALLEST}runsOn: [gpu]`, 'mac.yaml': `${SMALLEST}runsOn: [mac]` };
    const { report, place, run } = await fleetWith(planOf(GOAL + steps + GATES, { files }));
    await report('a', { labels: ['gpu'] });
    expect(await place()).toBeUndefined();
    expect((await run()).reason).toBe('No worker can take the loop mac: a lacks the label mac.');
    await report('b', { labels: ['mac'] });
    expect(await place()).toMatch(/^[ab]$/);
  });

  test('a home may come back under another host name, but not while its first worker reports', async () => {
    const { store, report, silence } = await fleetWith();
    const member = new Member(new Workers(store.db), {}, { id: 'home', name: 'copy' });
    const first = () => report('home', { name: 'first', machine: 'another' });
    await first();
    await silence('home', 3000);
    let settled = false;
    const joining = member
      .join()
      .catch(({ message }) => message)
      .finally(() => {
        settled = true;
      });
    await expect.poll(() => first().then(() => settled)).toBe(true);
    expect(await joining).toContain('first is up with a copy of this home');

    await silence('home', 10_000);
    await member.join();
    expect(await new Workers(store.db).list()).toMatchObject([{ name: 'copy', state: 'up' }]);
  });

  test('a rerun does a turn again whose work only another host has, and is told where that is', async () => {
    const { store, run } = await fleetWith();
    await store.runs.create({ ...(await run()), id: 'rerun' });
    const position = { commit: 'base', tree: 'tree', files: null };
    const state = { ...initialState(position, {}), turn: 1, next: { kind: 'step', index: 0 } };
    await store.steps.begin('run', { lease: 0, name: 'work', state, agentDone: {} });
    const host = { id: 'a', name: 'build-1', worktree: '/its/worktree' };
    await setFields(store, 'run', { host, position, uncommitted: true });
    const restart = await store.change('rerun', (change) => inherit(change, { of: 'run', lease: 0 }));
    expect(restart).toMatchObject({ outcome: undefined, state: { next: state.next } });
    expect(await unsavedWork({ store, hosting: oneMachine('b') }, 'run')).toContain(
      '/its/worktree on the worker build-1',
    );
  });

  test('a call on the shared queue changes nothing once Temporal has given up on it', async () => {
    const { store, report, silence, run } = await fleetWith();
    const { client, workflow, taskToken } = await startedActivity();
    const info = { taskToken, workflowExecution: { workflowId: 'run', runId: 'execution' } };
    const { placeRun } = sharedActivities({ store }, judge);
    const call = () =>
      new MockActivityEnvironment(info, { client, logger: new DefaultLogger('ERROR') }).run(placeRun, {
        ending: false,
      });
    await report('a');
    expect(await call()).toBe('pawl-a');

    await Promise.all([workflow.terminate(), report('b'), silence('a')]);
    await expect(call()).rejects.toMatchObject({ type: 'Interrupted' });
    expect((await run()).host.id).toBe('a');
  });
});

/** The test plays the worker, on a queue of its own. */
async function startedActivity() {
  const connection = await Connection.connect({
    address: new Project({}, { git: false }).service.temporalAddress,
  });
  onTestFinished(() => connection.close());
  const client = new Client({ connection });
  const { workflowService: service } = connection;
  const name = `fence-${crypto.randomUUID()}`;
  const poll = async (method) => {
    const request = { namespace: 'default', taskQueue: { name } };
    return (await connection.withDeadline(Date.now() + 60_000, () => service[method](request))).taskToken;
  };
  const workflow = await client.workflow.start('fence', { workflowId: name, taskQueue: name });
  const activity = {
    activityId: '1',
    activityType: { name },
    taskQueue: { name },
    startToCloseTimeout: { seconds: 600 },
  };
  await service.respondWorkflowTaskCompleted({
    namespace: 'default',
    taskToken: await poll('pollWorkflowTaskQueue'),
    commands: [{ commandType: 1, scheduleActivityTaskCommandAttributes: activity }],
  });
  return { client, workflow, taskToken: await poll('pollActivityTaskQueue') };
}

test('a worker that cannot count the open pull requests leaves an event to the others, unless it is alone', async () => {
  const project = new Project();
  const github = await startGitHub(addRemote(project));
  github.interfere = () => [401, { message: 'Bad credentials' }];
  const plan = planOf(`${SMALLEST}workspace: { repo: '${project.repo}' }\ndeliver: [pullRequest]`);
  const services = { home: new Home(project.dir), workerEnv: { ...project.env, ...github.env } };
  const count = (shared) => openPullRequests({ ...services, hosting: { shared } }, plan, {});
  await expect(count(true)).rejects.toThrow(/token/);
  // The run then meets the fault, and tells a person.
  expect(await count(false)).toEqual([]);
});
