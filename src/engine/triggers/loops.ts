/** Looking at registered loops, and managing them. */

import { setTimeout as sleep } from 'node:timers/promises';
import type { Run } from '../../protocol/api.ts';
import { PawlError } from '../../protocol/errors.ts';
import type { Loop } from '../../protocol/loops.ts';
import { oneLine } from '../../protocol/text.ts';
import type { RunOrder } from '../../protocol/workflow.ts';
import type { Inputs } from '../../spec/plan.ts';
import { triggerPhrases } from '../../spec/schedule/trigger-words.ts';
import { didYouMean } from '../../spec/suggest.ts';
import type { LoopRecord } from '../../store/loops.ts';
import { sealInputs } from '../../system/run-secrets.ts';
import type { EngineContext } from '../context.ts';
import { inputsFor, launch, openedRun } from '../start.ts';
import { dayIsSpent } from './dispatcher.ts';
import { describeSchedule, pauseOf, pauseSchedules, removeSchedules, scheduleOf } from './schedules.ts';
import { secretOf } from './webhook.ts';

const RECENT_RUNS = 10;
const NEXT_RUNS = 5;
const TRIGGER_PATIENCE_MS = 15_000;
/** Temporal stamps a trigger when it arrives, which may be this much later. */
const TRAVEL_MS = 500;

const iso = (time: number | Date) => new Date(time).toISOString();

export async function listLoops(context: EngineContext): Promise<Loop[]> {
  return Promise.all((await context.store.loops.list()).map((loop) => viewOf(context, loop)));
}

/** With a null `reason` it resumes. Live runs go on either way, and events keep their place in the queue. */
export async function setPaused(context: EngineContext, name: string, reason: string | null): Promise<Loop> {
  const found = await findLoop(context, name);
  const loop = { ...found, paused: reason, resumedAt: reason === null ? Date.now() : found.resumedAt };
  await context.store.loops.save(loop);
  await pauseSchedules(context, name, reason);
  context.dispatch();
  return viewOf(context, loop);
}

export async function removeLoop(context: EngineContext, name: string): Promise<Loop> {
  const view = await viewOf(context, await findLoop(context, name));
  await unregister(context, name);
  return { ...view, nextRuns: [] };
}

export async function unregister(context: EngineContext, name: string): Promise<void> {
  await removeSchedules(context, name);
  await context.store.inbox.dropQueue(name);
  await context.store.loops.remove(name);
}

/** Null when no run has started yet: the loop polls, or the tick waits behind a run. */
export async function triggerLoop(context: EngineContext, name: string, given: Inputs): Promise<Run | null> {
  const loop = await findLoop(context, name);
  const plan = await context.store.blobs.plan(loop.plan);
  const inputs = inputsFor(plan, given);
  const plain = Object.keys(given).length === 0;
  const ticks = plain && plan.trigger?.schedule && (await describeSchedule(context, name, 'ticks'));
  if (plain && !ticks && plan.trigger?.poll)
    return scheduleOf(context, name, 'polls')
      .trigger('BUFFER_ONE')
      .then(() => null);
  if (!ticks) {
    const sealed = sealInputs(context, plan, inputs, undefined);
    const order: RunOrder = { trigger: { kind: 'manual' }, inputs: sealed.inputs, branch: loop.branch };
    return launch(context, plan, { inputs: {}, order: await context.store.blobs.put(order) }, sealed.env);
  }

  // Through the schedule, so that `overlap` holds between this run and the ticks.
  await sleep(untilFreeSecond(name, ticks.info.recentActions.at(-1)?.scheduledAt));
  await scheduleOf(context, name, 'ticks').trigger(ticks.policies.overlap);
  for (const deadline = Date.now() + TRIGGER_PATIENCE_MS; Date.now() < deadline; await sleep(100)) {
    const { info } = (await describeSchedule(context, name, 'ticks')) ?? ticks;
    const started = info.recentActions.at(-1)?.action.workflow.workflowId;
    if (started && info.numActionsTaken > ticks.info.numActionsTaken) return openedRun(context, started);
    const going = info.runningActions[0]?.workflow.workflowId;
    if (info.numActionsSkippedOverlap > ticks.info.numActionsSkippedOverlap)
      throw new PawlError(
        'conflict',
        `${going ?? name} is still going, and the loop's overlap is skip. Wait for it, or cancel it.`,
      );
    if (going && plan.trigger?.overlap === 'queue') break;
  }
  return null;
}

const triggeredAt = new Map<string, number>();

/** Temporal names a schedule's run by the second, so a second run within it would take the first one's id. */
function untilFreeSecond(name: string, lastAction: Date | undefined): number {
  const last = Math.max(Number(lastAction ?? 0), triggeredAt.get(name) ?? 0);
  const at = Math.max(Date.now(), (Math.floor((last + TRAVEL_MS) / 1000) + 1) * 1000);
  triggeredAt.set(name, at);
  return Math.max(0, at - Date.now());
}

async function findLoop({ store }: EngineContext, name: string): Promise<LoopRecord> {
  const loop = await store.loops.get(name);
  if (loop) return loop;
  const advice =
    didYouMean(
      name,
      (await store.loops.list()).map((each) => each.name),
    ) ?? '`pawl loops` lists them, and `pawl apply` adds them.';
  throw new PawlError('not-found', `No registered loop is named "${oneLine(name, 120)}". ${advice}`);
}

async function viewOf(context: EngineContext, loop: LoopRecord): Promise<Loop> {
  const { store, temporal, temporalUiUrl } = context;
  const { name, spec, repository } = loop;
  const plan = await store.blobs.plan(loop.plan);
  const { trigger } = plan;
  const key = { loop: name, repository };
  const [paused, ticks, polls] = await Promise.all([
    pauseOf(context, loop),
    trigger?.schedule && describeSchedule(context, name, 'ticks'),
    trigger?.poll && describeSchedule(context, name, 'polls'),
  ]);
  const [success, idle, queued] = [
    await store.history.lastSuccess(key),
    await store.history.idle(key),
    await store.inbox.count(name, 'queued'),
  ];
  const secret = trigger?.webhook && secretOf(context, plan);
  const problem =
    (((trigger?.schedule && !ticks) || (trigger?.poll && !polls)) &&
      'Its schedule is gone from Temporal. Apply it again.') ||
    (paused === null && polls?.state.paused && 'Its polls are paused in Temporal. Resume the loop.') ||
    (secret && 'problem' in secret && secret.problem) ||
    (queued > 0 &&
      (await dayIsSpent(context, loop, plan, [])) &&
      'Its events wait until stop.perDay allows another run.') ||
    (await store.loops.problem(name));
  const path =
    ticks &&
    `/namespaces/${encodeURIComponent(temporal.options.namespace)}/schedules/${encodeURIComponent(ticks.scheduleId)}`;
  return {
    name,
    description: plan.description ?? null,
    spec,
    triggers: triggerPhrases(trigger),
    paused: paused !== null,
    pausedReason: paused,
    nextRuns: paused === null && ticks ? ticks.info.nextActionTimes.slice(0, NEXT_RUNS).map(iso) : [],
    recent: (await store.history.latest(key, RECENT_RUNS)).map(({ id, state, reason, startedAt }) => ({
      id,
      state,
      reason,
      startedAt: iso(startedAt),
    })),
    lastSuccessAt: success ? iso(success.startedAt) : null,
    idle: idle ? { runs: idle.runs, since: iso(idle.since) } : null,
    skippedTicks: (ticks?.info.numActionsSkippedOverlap ?? 0) + (await store.inbox.count(name, 'skipped')),
    missedTicks: ticks?.info.numActionsMissedCatchupWindow ?? 0,
    queued: queued + Number(ticks?.raw.info?.bufferSize ?? 0),
    hookUrl: trigger?.webhook ? `${context.url}/hooks/${encodeURIComponent(name)}` : null,
    problem,
    temporalUrl: temporalUiUrl && path ? temporalUiUrl + path : null,
  };
}
