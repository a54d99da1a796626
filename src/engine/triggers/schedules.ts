/** A loop's Temporal Schedules: one for its ticks, and one for its polls. */
import { randomUUID } from 'node:crypto';
import {
  encodeScheduleOverlapPolicy,
  ScheduleAlreadyRunning,
  type ScheduleDescription,
  type ScheduleHandle,
  ScheduleNotFoundError,
  type ScheduleOptions,
  type WorkflowService,
} from '@temporalio/client';
import { msToTs } from '@temporalio/common';
import { digestOf } from '../../protocol/digest.ts';
import { POLL_WORKFLOW, runIdOf, workflowType } from '../../protocol/names.ts';
import type { RunOrder, RunStart } from '../../protocol/workflow.ts';
import type { Plan, TriggerPlan } from '../../spec/plan.ts';
import { calendarsOf } from '../../spec/schedule/calendars.ts';
import { longestGap } from '../../spec/schedule/cron.ts';
import type { LoopRecord } from '../../store/loops.ts';
import type { EngineContext } from '../context.ts';
import { summaryOf } from '../start.ts';

type Purpose = 'ticks' | 'polls';
type Named = { name: string };
type Patch = Parameters<WorkflowService['patchSchedule']>[0]['patch'];
type Wanted = Pick<ScheduleOptions, 'spec' | 'action' | 'policies'>;

const PATIENCE_MS = 1000;
const PURPOSES: Purpose[] = ['ticks', 'polls'];
const OVERLAP = { skip: 'SKIP', queue: 'BUFFER_ALL', replace: 'CANCEL_OTHER', allow: 'ALLOW_ALL' } as const;

/** The task queue keeps apart the loops of homes that share a namespace. */
function scheduleOf({ temporal, hosting: { taskQueue } }: EngineContext, loop: string, purpose: Purpose) {
  return temporal.schedule.getHandle(`${loop}@${taskQueue}${purpose === 'polls' ? '.poll' : ''}`);
}

export function describeSchedule(
  context: EngineContext,
  loop: string,
  purpose: Purpose,
): Promise<ScheduleDescription | undefined> {
  return scheduleOf(context, loop, purpose).describe().catch(unlessMissing);
}

/** The loops of this home or fleet that Temporal lists a schedule for. The list lags behind. */
export async function scheduledLoops({ temporal, hosting: { taskQueue } }: EngineContext): Promise<string[]> {
  const loops = new Set<string>();
  for await (const { scheduleId } of temporal.schedule.list()) {
    const id = scheduleId.replace(/\.poll$/, '');
    if (id.endsWith(`@${taskQueue}`)) loops.add(id.slice(0, -taskQueue.length - 1));
  }
  return [...loops].sort();
}

/** Why the loop is paused, or null. */
export async function pauseOf(context: EngineContext, loop: LoopRecord): Promise<string | null> {
  return pauseIn(loop, await (await mainSchedule(context, loop))?.describe().catch(unlessMissing));
}

/** The one whose pause is the loop's. */
async function mainSchedule(context: EngineContext, loop: LoopRecord): Promise<ScheduleHandle | undefined> {
  const { trigger } = await context.store.blobs.plan(loop.plan);
  const purpose = trigger?.schedule ? 'ticks' : trigger?.poll && 'polls';
  return purpose && scheduleOf(context, loop.name, purpose);
}

/**
 * By loop, the schedules that only Temporal has paused, as far as it tells within a moment. Its list
 * is one call for all loops, but lags behind, so those that it calls paused are asked themselves.
 */
export async function pausedInTemporal(context: EngineContext, loops: LoopRecord[]) {
  const { temporal, log } = context;
  const names = new Map<string, string>();
  for (const loop of loops) {
    const handle = loop.paused === null && (await mainSchedule(context, loop));
    if (handle) names.set(handle.scheduleId, loop.name);
  }
  const paused = new Map<string, ScheduleDescription>();
  const ask = async () => {
    for await (const { scheduleId, state } of temporal.schedule.list()) {
      const name = names.get(scheduleId);
      if (name === undefined || !state.paused) continue;
      const found = await temporal.schedule.getHandle(scheduleId).describe().catch(unlessMissing);
      if (found?.state.paused) paused.set(name, found);
    }
  };
  if (names.size > 0)
    await temporal
      .withDeadline(Date.now() + PATIENCE_MS, ask)
      .catch((err) => log.debug({ err }, 'could not list the paused schedules'));
  return paused;
}

/** Temporal's UI can pause a schedule too, but cannot lift a pause of Pawl's. */
export function pauseIn(loop: LoopRecord, schedule: ScheduleDescription | undefined): string | null {
  return loop.paused ?? (schedule?.state.paused ? schedule.state.note || 'Paused in Temporal.' : null);
}

let lastPatch: Promise<unknown> = Promise.resolve();

/** Of two patches that reach a schedule together, Temporal keeps one. So they go singly, each read back before the next. */
function patchSchedule(
  context: EngineContext,
  loop: string,
  purpose: Purpose,
  send: (handle: ScheduleHandle) => Promise<unknown>,
): Promise<ScheduleDescription | undefined> {
  const handle = scheduleOf(context, loop, purpose);
  const patched = lastPatch.then(() => send(handle)).then(() => handle.describe());
  lastPatch = patched.catch(() => {});
  return patched.catch(unlessMissing);
}

/** Starts a run as a tick would, or `behind` the one that is going. It is named by `time`, which the SDK's own `trigger` cannot do. */
export function tickNow(context: EngineContext, loop: string, time: number, how?: 'behind') {
  const overlapPolicy = how && encodeScheduleOverlapPolicy('BUFFER_ONE');
  return patchTicks(context, loop, { triggerImmediately: { scheduledTime: msToTs(time), overlapPolicy } });
}

/** Any patch makes a schedule look at the time. */
export function wakeTicks(context: EngineContext, loop: string) {
  return patchTicks(context, loop, {});
}

function patchTicks(context: EngineContext, loop: string, patch: Patch) {
  const { workflowService, options } = context.temporal;
  return patchSchedule(context, loop, 'ticks', ({ scheduleId }) =>
    workflowService.patchSchedule({
      namespace: options.namespace,
      scheduleId,
      identity: options.identity,
      requestId: randomUUID(),
      patch,
    }),
  );
}

export async function pollNow(context: EngineContext, loop: string) {
  await context.store.loops.notePoll(loop, { asked: true });
  return patchSchedule(context, loop, 'polls', (handle) => handle.trigger('BUFFER_ONE'));
}

/** The id that Temporal gives the schedule's run of that second. */
export function runIdAt({ hosting: { taskQueue } }: EngineContext, loop: Named, time: number): string {
  return `${idOf(loop, taskQueue)}-${new Date(time).toISOString().slice(0, 19)}Z`;
}

export function pollIdAt(context: EngineContext, loop: Named, time: number): string {
  return `poll-${runIdAt(context, loop, time)}`;
}

export async function pauseSchedules(
  context: EngineContext,
  loop: string,
  reason: string | null,
): Promise<void> {
  const send = (handle: ScheduleHandle) =>
    reason === null ? handle.unpause('Resumed.') : handle.pause(reason);
  for (const purpose of PURPOSES) {
    const patched = await patchSchedule(context, loop, purpose, send);
    // Another host's patch can still take its place.
    if (patched && patched.state.paused !== (reason !== null))
      await patchSchedule(context, loop, purpose, send);
  }
}

export async function removeSchedules(context: EngineContext, loop: string): Promise<void> {
  for (const purpose of PURPOSES) await scheduleOf(context, loop, purpose).delete().catch(unlessMissing);
}

/** Makes Temporal's schedules what the loop's plan says, and leaves alone those that are. */
export async function syncSchedules(context: EngineContext, loop: LoopRecord, plan: Plan): Promise<void> {
  for (const purpose of PURPOSES) {
    const handle = scheduleOf(context, loop.name, purpose);
    const wanted = await (purpose === 'ticks' ? ticks(context, loop, plan) : polls(context, plan));
    const found = await describeSchedule(context, loop.name, purpose);
    if (!wanted) {
      if (found) await handle.delete().catch(unlessMissing);
      continue;
    }
    if (!found) {
      // The first poll takes the backlog, and need not wait for its interval.
      const state = {
        paused: loop.paused !== null,
        note: loop.paused ?? undefined,
        triggerImmediately: purpose === 'polls' && loop.paused === null,
      };
      if (state.triggerImmediately) await context.store.loops.notePoll(loop.name, { asked: true });
      await context.temporal.schedule
        .create({ ...stamped(wanted), scheduleId: handle.scheduleId, state })
        .catch((error) => {
          if (!(error instanceof ScheduleAlreadyRunning)) throw error;
        });
    } else await update(handle, found, wanted);
  }
}

/** Calendars in a zone reach only some years ahead, and its rules can change. */
export async function renewTicks(context: EngineContext, name: string): Promise<void> {
  const { loops, blobs } = context.store;
  // Again if it has been applied meanwhile, since this may have undone that.
  for (let loop = await loops.get(name), done = ''; loop; loop = await loops.get(name)) {
    const wanted = await ticks(context, loop, await blobs.plan(loop.plan));
    if (!wanted || done === JSON.stringify(wanted)) return;
    done = JSON.stringify(wanted);
    const found = await describeSchedule(context, name, 'ticks');
    if (found) await update(scheduleOf(context, name, 'ticks'), found, wanted);
  }
}

function stamped(wanted: Wanted) {
  return { ...wanted, action: { ...wanted.action, memo: { applied: digestOf(JSON.stringify(wanted)) } } };
}

async function update(handle: ScheduleHandle, found: ScheduleDescription, wanted: Wanted): Promise<void> {
  const options = stamped(wanted);
  if (found.action.memo?.applied !== options.action.memo.applied)
    await handle.update(({ state }) => ({ ...options, state }));
}

/** How late a tick may start. By default the latest one always can, and missed.ts passes over the others. */
export function catchUpOf({ schedule, timezone, catchUpMs }: TriggerPlan): number {
  return catchUpMs ?? (schedule ? longestGap({ schedule, timezone }) : 0);
}

async function ticks(
  { store, hosting: { taskQueue } }: EngineContext,
  loop: LoopRecord,
  plan: Plan,
): Promise<Wanted | undefined> {
  if (!plan.trigger?.schedule) return undefined;
  const { schedule, timezone, overlap = 'skip' } = plan.trigger;
  const order: RunOrder = { trigger: { kind: 'schedule' }, branch: loop.branch };
  const start: RunStart = { plan: loop.plan, inputs: {}, order: await store.blobs.put(order) };
  return {
    spec:
      'cron' in schedule
        ? { calendars: calendarsOf(schedule.cron, timezone) }
        : { intervals: [{ every: schedule.everyMs }] },
    policies: { overlap: OVERLAP[overlap], catchupWindow: catchUpOf(plan.trigger) },
    action: {
      type: 'startWorkflow',
      workflowType: workflowType(plan.name),
      workflowId: idOf(plan, taskQueue),
      taskQueue,
      args: [start],
      staticSummary: summaryOf(plan),
    },
  };
}

function polls({ hosting: { taskQueue } }: EngineContext, plan: Plan): Wanted | undefined {
  const poll = plan.trigger?.poll;
  return (
    poll && {
      spec: { intervals: [{ every: poll.everyMs }] },
      policies: { overlap: 'SKIP', catchupWindow: poll.everyMs },
      action: {
        type: 'startWorkflow',
        workflowType: POLL_WORKFLOW,
        workflowId: `poll-${idOf(plan, taskQueue)}`,
        taskQueue,
        args: [plan.name],
      },
    }
  );
}

/** Temporal adds the tick's time. Two names may have one slug. */
function idOf({ name }: Named, taskQueue: string): string {
  return runIdOf(name, digestOf(`${name} ${taskQueue}`).slice(-4));
}

function unlessMissing(error: unknown): undefined {
  if (!(error instanceof ScheduleNotFoundError)) throw error;
}
