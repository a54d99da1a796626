/** What someone can do who has Temporal's whole API, and neither a token nor the home. */
import { join } from 'node:path';
import { Client, Connection, defaultPayloadConverter } from '@temporalio/client';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Store } from '../../src/store/store.ts';
import { Project, pauseAt } from '../support/project.js';
import { setFields } from '../support/records.js';

/** One service for the file, and not the shared one, since these tests take tasks from its queue. */
function newProject() {
  const project = new Project();
  project.home = `${project.home}-on-loopback`;
  project.env.PAWL_HOME = project.home;
  return project;
}

let first;
let temporal;

beforeAll(async () => {
  first = newProject();
  const { temporalAddress: address } = await first.json('up');
  temporal = new Client({ connection: await Connection.connect({ address }) });
});

afterAll(async () => {
  await temporal?.connection.close();
  await first.pawl('down');
});

const NOT_BORNE_OUT = expect.stringContaining("is not what Pawl's own record says");
const workflow = ({ id }) => temporal.workflow.getHandle(id);
const decode = ({ payloads }) => defaultPayloadConverter.fromPayload(payloads[0]);
const encode = (value) => ({ payloads: [defaultPayloadConverter.toPayload(value)] });

/** Each turn and each delivery leaves a line, under whatever environment the run has. */
function counted(project, more) {
  return {
    env: { OUT: project.outDir },
    agent: 'echo "$PAWL_TURN" >> "$OUT/turns"; echo "$PAWL_TURN" > turn.txt',
    deliver: [{ run: 'echo done >> "$OUT/delivered"' }],
    confirm: 'off',
    ...more,
  };
}

/** What the history gives away. */
async function readHistory(run) {
  const { events } = await workflow(run).fetchHistory();
  const { input, taskQueue, workflowType } = events[0].workflowExecutionStartedEventAttributes;
  const opened = decode(
    events.find((each) => each.activityTaskCompletedEventAttributes).activityTaskCompletedEventAttributes
      .result,
  );
  const { state } = await workflow(run).query('standing');
  return { start: decode(input), taskQueue: taskQueue.name, type: workflowType.name, opened, state };
}

/** Once its workflow waits too. */
async function asked(project, run, turns = 1) {
  const { approval } = await project.until(run, { state: 'waiting', turns });
  await expect
    .poll(async () => (await workflow(run).query('standing')).state.next.approvalId)
    .toBe(approval.id);
  return { approvalId: approval.id, checkpoint: approval.checkpoint, decision: 'approved', by: 'the owner' };
}

/** Why a workflow failed. */
function failureOf(handle) {
  return handle.result().then(
    () => 'It completed.',
    ({ cause }) => (cause.cause ?? cause).message,
  );
}

test('an answer counts only if the API took it, for that question of that run', async () => {
  const project = newProject();
  const spec = counted(project, { verification: [{ approval: 'Good?' }] });
  const [run, other] = [await project.start(spec), await project.start(spec)];
  const forge = async (target, answer, times) => {
    await workflow(target).executeUpdate('answer', { args: [answer] });
    await expect
      .poll(async () => (await project.notices(target)).match(/counts for nothing/g))
      .toHaveLength(times);
    expect(await project.client.status(target.id)).toMatchObject({ state: 'waiting' });
  };
  const copied = await asked(project, run);
  await forge(run, copied, 1);
  expect(await project.json('reject', run.id, '-m', 'No.')).toMatchObject({ decision: 'rejected' });

  const later = await asked(project, run, 2);
  await expect(workflow(run).executeUpdate('answer', { args: [copied] })).rejects.toThrow();
  await forge(run, later, 2);
  expect(project.lines('delivered')).toEqual([]);
  await project.json('approve', run.id);
  expect(await project.client.wait(run.id)).toMatchObject({ state: 'success', turns: 2 });

  await forge(other, await asked(project, other), 1);
  await project.client.cancel(other.id);
  expect(await project.client.wait(other.id)).toMatchObject({ state: 'cancelled' });
  expect(project.lines('delivered')).toEqual(['done']);
  expect(JSON.stringify(await project.client.evidence(run.id))).not.toContain('the owner');
});

test("a signal lifts no person's pause, and ends no child", async () => {
  const project = newProject();
  project.spec({ agent: pauseAt('child'), gate: 'false', stop: { maxTurns: 1 } }, 'inner.yaml');
  const steps = [{ name: 'inner', loop: 'inner.yaml' }];
  const run = await project.start(
    counted(project, { agent: undefined, steps, gate: 'true', baseline: 'work' }),
  );
  await project.reached('child');
  const looks = () => project.history(run).labels.filter((label) => label === 'turn 1: inner').length;
  await workflow(run).signal('childEnded');
  await expect.poll(looks).toBe(2);
  await expect.poll(async () => (await workflow(run).query('standing')).state.next.kind).toBe('delegate');

  await project.json('pause', run.id);
  project.release('child');
  await project.until(run, { state: 'paused' });
  await workflow(run).signal('resume');
  await expect
    .poll(async () => (await workflow(run).describe()).raw.pendingActivities[0]?.lastHeartbeatTime)
    .toBeTruthy();
  expect(await project.client.status(run.id)).toMatchObject({ state: 'paused' });
  await project.json('resume', run.id);
  expect(await project.client.wait(run.id)).toMatchObject({ state: 'exhausted' });
  expect(project.lines('delivered')).toEqual([]);
});

test('a workflow that Pawl did not start runs nothing, under a new id or that of a run', async () => {
  const project = newProject();
  const run = await project.run(counted(project, { gate: 'grep -x 2 turn.txt', stop: { maxTurns: 1 } }));
  const { start, taskQueue, type, opened, state } = await readHistory(run);
  const rerun = await project.json('rerun', run.id, '--max-turns', '2');
  expect([run.state, rerun.state]).toEqual(['exhausted', 'success']);
  const before = await project.client.list({});
  const carrying = (next) => ({ ...start, carried: { opened, state: { ...state, passed: 'Yes.', next } } });
  const starts = [
    start,
    (await readHistory(rerun)).start,
    carrying({ kind: 'deliver', index: 0 }),
    carrying({ kind: 'step', index: 0 }),
    carrying({ kind: 'end', state: 'success', reason: 'Yes.' }),
  ];
  const failures = [];
  for (const workflowId of ['a-stranger', run.id, rerun.id])
    for (const each of starts)
      failures.push(
        await failureOf(await temporal.workflow.start(type, { workflowId, taskQueue, args: [each] })),
      );

  expect(failures.slice(0, 2)).toEqual(Array(2).fill(expect.stringContaining('Pawl did not ask for it')));
  expect(failures.slice(5)).toEqual(
    Array(10).fill(expect.stringContaining('Pawl did not start this workflow')),
  );
  expect(await project.client.list({})).toEqual(before);
  expect([project.lines('turns'), project.lines('delivered')]).toEqual([['1', '2'], ['done']]);
});

test('an activity that is completed from outside passes no gate', async () => {
  const project = newProject();
  const gate = `[ "$PAWL_TURN" = 0 ] || { ${pauseAt('gate')}; }; false`;
  const run = await project.start(counted(project, { gate }));
  await project.reached('gate');
  const { position, spent, now } = (await readHistory(run)).state;
  const [{ activityId }] = (await workflow(run).describe()).raw.pendingActivities;
  const verdict = { gate: 0, status: 'passed', commit: position.commit, digest: '', seen: false, lease: 1 };
  await temporal.activity.complete(
    { workflowId: run.id, activityId },
    { kind: 'checked', verdict, position, spent, now },
  );
  const ended = await project.client.wait(run.id);
  expect(ended).toMatchObject({ state: 'failed', reason: NOT_BORNE_OUT, checkpoint: position.commit });
  expect(ended.gates[0].status).not.toBe('passed');
  expect(project.lines('delivered')).toEqual([]);
});

describe("whoever polls the task queue, and decides in the workflow's place,", () => {
  /** In Temporal's API. */
  const COMMANDS = { scheduleActivity: 1, continueAsNew: 10 };

  /** Races the worker for one of the run's workflow tasks, and answers it with `command`. */
  async function decideFor(run, taskQueue, command) {
    const { workflowService: service } = temporal;
    const namespace = 'default';
    let task;
    const polled = (async () => {
      while (task?.workflowExecution?.workflowId !== run.id)
        task = await temporal.withDeadline(Date.now() + 70_000, () =>
          service.pollWorkflowTaskQueue({ namespace, taskQueue: { name: taskQueue } }),
        );
    })();
    await expect
      .poll(async () => {
        if (task?.workflowExecution?.workflowId === run.id) return true;
        // A signal that came while this test held the task would void its answer.
        if ((await workflow(run).describe()).raw.pendingWorkflowTask) return false;
        await service.resetStickyTaskQueue({ namespace, execution: { workflowId: run.id } });
        return workflow(run).signal('childEnded');
      })
      .toBe(true);
    await polled;
    await service.respondWorkflowTaskCompleted({ namespace, taskToken: task.taskToken, commands: [command] });
  }

  const carrying = (next, more) => (history) => {
    const { start, opened, state } = history;
    const carried = { opened, state: { ...state, passed: 'Yes.', next, ...more } };
    return {
      commandType: COMMANDS.continueAsNew,
      continueAsNewWorkflowExecutionCommandAttributes: { input: encode({ ...start, carried }) },
    };
  };

  test.each([
    ['makes no delivery', carrying({ kind: 'deliver', index: 0 })],
    ['makes no success', carrying({ kind: 'end', state: 'success', reason: 'Yes.' })],
    ['makes no no-op', carrying({ kind: 'end', state: 'no-op', reason: 'Yes.' })],
    ['gets no turn beyond the limit', carrying({ kind: 'step', index: 0 }, { turn: 2 })],
  ])('%s', async (_, command) => {
    const project = newProject();
    const spec = { verification: [{ approval: 'Good?' }], stop: { maxTurns: 1 } };
    const run = await project.start(counted(project, spec));
    const { checkpoint } = await asked(project, run);
    const history = await readHistory(run);
    await decideFor(run, history.taskQueue, command(history));
    expect(await project.client.wait(run.id)).toMatchObject({
      state: 'failed',
      reason: NOT_BORNE_OUT,
      checkpoint,
    });
    expect([project.lines('turns'), project.lines('delivered')]).toEqual([['1'], []]);
  });

  test("cannot have a delivery made from a gate's true state", async () => {
    const project = newProject();
    const run = await project.start(counted(project, { verification: [{ approval: 'Good?' }] }));
    await asked(project, run);
    const { taskQueue, state } = await readHistory(run);
    await decideFor(run, taskQueue, {
      commandType: COMMANDS.scheduleActivity,
      scheduleActivityTaskCommandAttributes: {
        activityId: 'forged',
        activityType: { name: 'deliver' },
        taskQueue: { name: taskQueue },
        input: encode({ ...state, serial: state.serial + 1, next: state.next.resume }),
        startToCloseTimeout: { seconds: 60 },
      },
    });
    await expect.poll(async () => JSON.stringify(await workflow(run).fetchHistory())).toEqual(NOT_BORNE_OUT);
    await workflow(run).terminate();
    expect(await project.client.wait(run.id)).toMatchObject({ state: 'cancelled' });
    expect(project.lines('delivered')).toEqual([]);
  });
});

describe('a schedule', () => {
  const DAY_MS = 86_400_000;

  async function applied(project, name, trigger) {
    await project.json('apply', project.spec(counted(project, { name, trigger, gate: 'test -e turn.txt' })));
    const { taskQueue } = await readHistory(await project.run({ agent: 'true', gate: 'true' }));
    return temporal.schedule.getHandle(`${name}@${taskQueue}${trigger.poll ? '.poll' : ''}`);
  }

  /** How the next workflow of the schedule ends, after `act`. */
  async function nextAfter(schedule, act) {
    const latest = async () => (await schedule.describe()).info.recentActions.at(-1)?.action.workflow;
    const before = await latest();
    await act();
    await expect.poll(latest).not.toEqual(before);
    const { workflowId, firstExecutionRunId } = await latest();
    return failureOf(temporal.workflow.getHandle(workflowId, firstExecutionRunId));
  }

  test('starts no run when it is triggered, backfilled, copied, edited or unpaused in Temporal', async () => {
    const project = newProject();
    const schedule = await applied(project, 'yearly', { every: '365d' });
    const { action, info } = await schedule.describe();
    const next = Number(info.nextActionTimes[0]);
    const backfill = (time) => () =>
      schedule.backfill({ start: new Date(time - 1000), end: new Date(time + 1000), overlap: 'ALLOW_ALL' });
    expect(await nextAfter(schedule, () => schedule.trigger())).toContain('its loop has no tick then');
    expect(await nextAfter(schedule, backfill(next))).toContain('that tick is yet to come');
    expect(await nextAfter(schedule, backfill(next - 365 * DAY_MS))).toContain('before its loop was applied');

    const copy = await temporal.schedule.create({
      scheduleId: 'a copy',
      spec: {},
      action: { ...action, workflowId: 'copy' },
    });
    expect(await nextAfter(copy, () => copy.trigger())).toContain('Pawl did not ask for it');

    const often = (given) => ({ ...given, spec: { intervals: [{ every: 1000 }] } });
    expect(await nextAfter(schedule, () => schedule.update(often))).toContain('its loop has no tick then');
    await project.json('loops', 'pause', 'yearly');
    expect(await nextAfter(schedule, () => schedule.unpause())).toContain('its loop is paused');
    expect(await project.json('loops')).toContainEqual(
      expect.objectContaining({ name: 'yearly', paused: true }),
    );
    await project.json('loops', 'remove', 'yearly');
    expect([await project.client.list({ loop: 'yearly' }), project.lines('turns')]).toEqual([[], []]);
  });

  test('gives a tick that overlap skipped no run afterwards, and runs only the stored plan', async () => {
    const project = newProject();
    const other = await readHistory(await project.run(counted(project, { gate: 'test -e turn.txt' })));
    const spec = { name: 'often', trigger: { every: '1s' }, env: { OUT: project.outDir } };
    await project.json(
      'apply',
      project.spec({ ...spec, agent: `${pauseAt('tick')}; touch a`, gate: 'test -e a' }),
    );
    await project.reached('tick');
    const schedule = temporal.schedule.getHandle(`often@${other.taskQueue}`);
    await expect
      .poll(async () => (await schedule.describe()).info.numActionsSkippedOverlap)
      .toBeGreaterThan(1);
    const [run] = await project.client.list({ loop: 'often' });
    const skipped = new Date(Date.parse(run.id.slice(-20)) + 1000);
    const backfill = () =>
      schedule.backfill({ start: new Date(skipped - 500), end: skipped, overlap: 'ALLOW_ALL' });
    expect(await nextAfter(schedule, backfill)).toContain(`it would overlap ${run.id}`);

    await schedule.update((given) => ({ ...given, action: { ...given.action, args: [other.start] } }));
    project.release('tick');
    await expect.poll(async () => (await project.client.list({ loop: 'often' })).length).toBeGreaterThan(1);
    await project.json('loops', 'remove', 'often');
    for (const { id } of await project.client.list({ loop: 'often' })) await project.client.wait(id);
    expect(project.lines('turns')).toEqual(['1']);
  });

  test('polls only when a poll is due, or a person asks', async () => {
    const project = newProject();
    const poll = { run: 'echo poll >> "$OUT/polls"; echo []', every: '365d' };
    const schedule = await applied(project, 'polling', { poll });
    await expect.poll(() => project.lines('polls')).toHaveLength(1);
    expect(await nextAfter(schedule, () => schedule.trigger('BUFFER_ALL'))).toContain('no poll is due');
    expect(await nextAfter(schedule, () => project.json('loops', 'trigger', 'polling'))).toBe(
      'It completed.',
    );
    expect(project.lines('polls')).toHaveLength(2);
  });
});

describe('a Reset waits for `pawl resume`', () => {
  async function waitsAfter(project, run, label, why) {
    const turns = project.lines('turns');
    project.reset(run, label);
    await project.until(run, { state: 'paused', reason: expect.stringContaining(why) });
    expect(project.lines('turns')).toEqual(turns);
  }

  test('past a rejection', async () => {
    const project = newProject();
    const spec = { verification: [{ approval: 'Good?' }], stop: { maxTurns: 1 } };
    const run = await project.start(counted(project, spec));
    await asked(project, run);
    await project.client.reject(run.id, { by: 'ann' });
    await project.client.wait(run.id);
    await waitsAfter(project, run, 'turn 1: work', 'would undo a rejection by ann in turn 1');
    await project.json('resume', run.id);
    await asked(project, run);
    await project.client.approve(run.id);
    expect(await project.client.wait(run.id)).toMatchObject({ state: 'success' });
  });

  test.each([
    ["Pawl's cancel", (project, run) => project.client.cancel(run.id)],
    ["Temporal's Terminate", (_, run) => workflow(run).terminate()],
  ])('past %s, and past a delivery', async (_, stop) => {
    const project = newProject();
    const gate = `test -e turn.txt && { ${pauseAt('gate')}; }`;
    const run = await project.start(counted(project, { gate }));
    await project.reached('gate');
    await stop(project, run);
    expect(await project.client.wait(run.id)).toMatchObject({ state: 'cancelled' });
    project.release('gate');
    project.reset(run, 'turn 1: gate', '--reapply-exclude', 'All');
    await project.until(run, { state: 'paused', reason: expect.stringContaining('it had been cancelled') });
    expect(project.lines('delivered')).toEqual([]);
    await project.json('resume', run.id);
    expect(await project.client.wait(run.id)).toMatchObject({ state: 'success' });

    await waitsAfter(project, run, 'turn 1: work', 'would undo the delivery');
    await project.client.cancel(run.id);
    await project.client.wait(run.id);
    expect(project.lines('delivered')).toEqual(['done']);
  });

  test('of a run that ended long ago, or that has a rerun', async () => {
    const project = newProject();
    const run = await project.run(counted(project, { gate: 'grep -x 2 turn.txt', stop: { maxTurns: 1 } }));
    const store = await Store.open(join(project.home, 'store.db'));
    await setFields(store, run.id, { endedAt: Date.now() - 7_200_000 }).finally(() => store.close());
    await waitsAfter(project, run, 'turn 1: gate', 'ended over an hour ago');
    await project.json('resume', run.id);
    expect(await project.client.wait(run.id)).toMatchObject({ state: 'exhausted' });

    const rerun = await project.json('rerun', run.id, '--max-turns', '2');
    await waitsAfter(project, run, 'turn 1: gate', `the rerun ${rerun.id} has taken its work over`);
  });

  test('once the turns that it discards would pass the limit', async () => {
    const project = newProject();
    const spec = { gate: 'test -e turn.txt', deliver: undefined, stop: { maxTurns: 2 } };
    const run = await project.run(counted(project, spec));
    project.reset(run, 'turn 1: work');
    await expect.poll(() => project.events(run, 'loop.finished')).toHaveLength(2);
    await waitsAfter(project, run, 'turn 1: work', 'would pass stop.maxTurns');
    await project.json('resume', run.id);
    expect(await project.client.wait(run.id)).toMatchObject({ state: 'success' });
    expect(project.lines('turns')).toEqual(['1', '1', '1']);
  });
});
