/** `pawl loops trigger`: starts a registered loop's run, or its poll, now. */

import { setTimeout as sleep } from 'node:timers/promises';
import type { ScheduleDescription } from '@temporalio/client';
import type { Run } from '../../protocol/api.ts';
import { PawlError } from '../../protocol/errors.ts';
import type { RunOrder, RunStart } from '../../protocol/workflow.ts';
import type { Inputs, Plan } from '../../spec/plan.ts';
import type { LoopRecord } from '../../store/loops.ts';
import { sealInputs } from '../../system/run-secrets.ts';
import type { EngineContext } from '../context.ts';
import { inputsFor, launch, openedRun } from '../start.ts';
import { findLoop } from './loops.ts';
import { describeSchedule, pollNow, runIdAt, tickNow } from './schedules.ts';

const PATIENCE_MS = 15_000;
const SECOND_MS = 1000;
const MINUTE_MS = 60_000;

/** Null when no run has started yet: the loop polls, or the run waits behind another. */
export async function triggerLoop(context: EngineContext, name: string, given: Inputs): Promise<Run | null> {
  const { store } = context;
  const loop = await findLoop(context, name);
  const plan = await store.blobs.plan(loop.plan);
  const inputs = inputsFor(plan, given);
  const order: RunOrder = { trigger: { kind: 'manual' }, branch: loop.branch };
  if (Object.keys(given).length === 0) {
    const ticks = plan.trigger?.schedule && (await describeSchedule(context, name, 'ticks'));
    if (ticks) return runAmongTicks(context, loop, plan, ticks, await store.blobs.put(order));
    if (plan.trigger?.poll) return (await pollNow(context, name)) ? null : gone(name);
  }
  const sealed = sealInputs(context, plan, inputs, undefined);
  const stored = await store.blobs.put({ ...order, inputs: sealed.inputs });
  return launch(context, plan, { inputs: {}, order: stored }, sealed.env);
}

function gone(name: string): never {
  throw new PawlError('conflict', `The schedule of ${name} is gone from Temporal. Apply the loop again.`);
}

/** Through the schedule, so that `overlap` holds between this run and the ticks. */
async function runAmongTicks(
  context: EngineContext,
  { name, plan: digest }: LoopRecord,
  plan: Plan,
  before: ScheduleDescription,
  order: string,
): Promise<Run | null> {
  const { time, id } = await claimSecond(context, plan, before, { plan: digest, inputs: {}, order });
  await sleep(Math.max(0, time - Date.now()));
  let now = await tickNow(context, name, time);
  for (const deadline = Date.now() + PATIENCE_MS; ; now = await describeSchedule(context, name, 'ticks')) {
    const { info, raw } = now ?? gone(name);
    if (info.recentActions.some(({ action }) => action.workflow.workflowId === id))
      return openedRun(context, id);
    const going = info.runningActions[0]?.workflow.workflowId;
    if (info.numActionsSkippedOverlap > before.info.numActionsSkippedOverlap) {
      await context.store.starts.remove(id);
      throw new PawlError(
        'conflict',
        `${going ?? name} is still going, and the loop's overlap is skip. Wait for it, or cancel it.`,
      );
    }
    const late = Date.now() > deadline;
    if (Number(raw.info?.bufferSize) > 0 && (late || (going && plan.trigger?.overlap === 'queue')))
      return null;
    if (late)
      throw new PawlError(
        'unavailable',
        `Temporal has not started ${id}. Look at \`pawl list --loop ${name}\` before you trigger it again.`,
      );
    await sleep(100);
  }
}

/** Temporal names a schedule's run by the second, so this one needs a second that no tick and no other run has. */
async function claimSecond(
  context: EngineContext,
  plan: Plan,
  { info }: ScheduleDescription,
  start: RunStart,
): Promise<{ time: number; id: string }> {
  const { store } = context;
  const schedule = plan.trigger?.schedule;
  const period = schedule && 'everyMs' in schedule ? schedule.everyMs : MINUTE_MS;
  // Where every second has a tick, only those before the schedule was made are free.
  const crowded = period === SECOND_MS;
  const [from, step] = crowded ? [Number(info.createdAt) - SECOND_MS, -SECOND_MS] : [Date.now(), SECOND_MS];
  for (let time = from - (from % SECOND_MS); ; time += step) {
    const id = runIdAt(context, plan, time);
    const taken = (!crowded && time % period === 0) || (await store.runs.get(id));
    if (!taken && (await store.starts.add(id, start))) return { time, id };
  }
}
