/** Looking at registered loops, and managing them. */

import { PawlError } from '../../protocol/errors.ts';
import type { Loop } from '../../protocol/loops.ts';
import { oneLine, shellWord } from '../../protocol/text.ts';
import type { PullRecord } from '../../run/pull-request.ts';
import type { Plan } from '../../spec/plan.ts';
import { triggerPhrases } from '../../spec/schedule/trigger-words.ts';
import { didYouMean } from '../../spec/suggest.ts';
import type { LoopRecord } from '../../store/loops.ts';
import type { Records } from '../../store/store.ts';
import type { EngineContext } from '../context.ts';
import { describeSchedule, pauseIn, pauseSchedules, removeSchedules, scheduledLoops } from './schedules.ts';
import { secretOf } from './webhook.ts';

const RECENT_RUNS = 10;
const NEXT_RUNS = 5;

const iso = (time: number | Date) => new Date(time).toISOString();

export async function listLoops(context: EngineContext): Promise<Loop[]> {
  const [loops, orphaned] = await Promise.all([context.store.loops.list(), orphanedLoops(context)]);
  return [...(await Promise.all(loops.map((loop) => viewOf(context, loop)))), ...orphaned.map(orphanView)];
}

/** Those that Temporal still has a schedule for, and the store no record of. */
export async function orphanedLoops(context: EngineContext): Promise<string[]> {
  const orphaned: string[] = [];
  for (const name of await scheduledLoops(context)) if (await isOrphaned(context, name)) orphaned.push(name);
  return orphaned;
}

/** A loop is stored before its schedules are made, and they are deleted before it is. */
async function isOrphaned(context: EngineContext, name: string): Promise<boolean> {
  if (await context.store.loops.get(name)) return false;
  return Boolean(
    (await describeSchedule(context, name, 'ticks')) ?? (await describeSchedule(context, name, 'polls')),
  );
}

function orphanView(name: string): Loop {
  return {
    name,
    orphaned: true,
    description: null,
    spec: '',
    triggers: [],
    paused: false,
    pausedReason: null,
    nextRuns: [],
    poll: null,
    inputs: [],
    recent: [],
    lastSuccessAt: null,
    idle: null,
    heldBy: [],
    skippedTicks: 0,
    missedTicks: 0,
    queued: 0,
    hookUrl: null,
    problem: `Temporal has its schedule, but the store has lost the loop, so every tick fails. Apply its spec again, or run \`pawl loops remove ${shellWord(name)}\`.`,
    temporalUrl: null,
  };
}

/** With a null `reason` it resumes. Live runs go on either way, and events keep their place in the queue. */
export async function setPaused(context: EngineContext, name: string, reason: string | null): Promise<Loop> {
  const loop = await changeLoop(context, name, async ({ loops }) => {
    const found = await findLoop({ store: { loops } }, name);
    const changed = { ...found, paused: reason, resumedAt: reason === null ? Date.now() : found.resumedAt };
    await loops.save(changed);
    return changed;
  });
  await pauseSchedules(context, name, reason);
  context.dispatch();
  return viewOf(context, loop);
}

export function notePolled(context: EngineContext, name: string, found: { items: number; fresh: number }) {
  return changeLoop(context, name, async ({ loops }) => {
    const loop = await loops.get(name);
    if (loop) await loops.save({ ...loop, polled: { ...found, at: Date.now() } });
  });
}

export async function removeLoop(context: EngineContext, name: string): Promise<Loop> {
  const view = (await isOrphaned(context, name))
    ? orphanView(name)
    : await viewOf(context, await findLoop(context, name));
  await unregister(context, name);
  return { ...view, nextRuns: [], poll: view.poll && { ...view.poll, nextAt: null } };
}

export async function unregister(context: EngineContext, name: string): Promise<void> {
  await removeSchedules(context, name);
  await context.store.arrivals.dropQueue(name);
  await changeLoop(context, name, ({ loops }) => loops.remove(name));
}

/** A loop's record is read and written whole, so an apply, a pause and a removal take turns at it. */
export function changeLoop<T>(
  { store }: EngineContext,
  name: string,
  change: (records: Records) => Promise<T>,
) {
  return store.exclusively(`loop:${name}`, change);
}

export async function findLoop(
  { store }: { store: Pick<Records, 'loops'> },
  name: string,
): Promise<LoopRecord> {
  const loop = await store.loops.get(name);
  if (loop) return loop;
  const advice =
    didYouMean(
      name,
      (await store.loops.list()).map((each) => each.name),
    ) ?? '`pawl loops` lists them, and `pawl apply` adds them.';
  throw new PawlError('not-found', `No registered loop is named "${oneLine(name, 120)}". ${advice}`);
}

/** Those of `open` that keep the loop from starting work. */
export function pullsHolding({ name, repository }: LoopRecord, plan: Plan, open: PullRecord[]): PullRecord[] {
  const maxOpen = plan.deliver.find((each) => each.kind === 'pullRequest')?.maxOpen;
  const own = open.filter((pull) => pull.loop === name && pull.repository === repository);
  return maxOpen !== undefined && own.length >= maxOpen ? own : [];
}

async function viewOf(context: EngineContext, loop: LoopRecord): Promise<Loop> {
  const { store, temporal, temporalUiUrl } = context;
  const { name, spec, repository, polled } = loop;
  const plan = await store.blobs.plan(loop.plan);
  const { trigger } = plan;
  const key = { loop: name, repository };
  const [ticks, polls] = await Promise.all([
    trigger?.schedule && describeSchedule(context, name, 'ticks'),
    trigger?.poll && describeSchedule(context, name, 'polls'),
  ]);
  const paused = pauseIn(loop, trigger?.schedule ? ticks : polls);
  const [success, idle, queued, notes] = [
    await store.history.lastSuccess(key),
    await store.history.idle(key),
    await store.arrivals.count(name, 'queued'),
    await store.loops.notes(name),
  ];
  const recent = await store.history.latest(key, RECENT_RUNS);
  const lastIdle = recent.find(({ state }) => state === 'no-op');
  const refusal = lastIdle?.refused ? oneLine(lastIdle.reason, 600) : undefined;
  const open = await store.pulls.list({ loop: name, state: 'open' });
  const secret = trigger?.webhook && secretOf(context, plan);
  const problem =
    (((trigger?.schedule && !ticks) || (trigger?.poll && !polls)) &&
      'Its schedule is gone from Temporal. Apply it again.') ||
    (paused === null && polls?.state.paused && 'Its polls are paused in Temporal. Resume the loop.') ||
    (secret && 'problem' in secret && secret.problem) ||
    [notes.problem, queued > 0 && paused === null && notes.hold].filter(Boolean).join(' ') ||
    null;
  const nextPoll = paused === null && !polls?.state.paused && polls?.info.nextActionTimes[0];
  const path =
    ticks &&
    `/namespaces/${encodeURIComponent(temporal.options.namespace)}/schedules/${encodeURIComponent(ticks.scheduleId)}`;
  return {
    name,
    orphaned: false,
    description: plan.description ?? null,
    spec,
    triggers: triggerPhrases(trigger),
    paused: paused !== null,
    pausedReason: paused,
    nextRuns: paused === null && ticks ? ticks.info.nextActionTimes.slice(0, NEXT_RUNS).map(iso) : [],
    poll: trigger?.poll
      ? {
          nextAt: nextPoll ? iso(nextPoll) : null,
          last: polled ? { ...polled, at: iso(polled.at) } : null,
          onDemand: !ticks,
        }
      : null,
    inputs: Object.entries(plan.inputs).map(([name, input]) => ({
      name,
      type: input.type,
      required: input.default === undefined,
      description: input.description ?? null,
    })),
    recent: recent.map(({ id, state, reason, startedAt }) => ({
      id,
      state,
      reason,
      startedAt: iso(startedAt),
    })),
    lastSuccessAt: success ? iso(success.startedAt) : null,
    idle: idle ? { runs: idle.runs, since: iso(idle.since), refusal } : null,
    heldBy: pullsHolding(loop, plan, open).map(({ url }) => url),
    skippedTicks: (ticks?.info.numActionsSkippedOverlap ?? 0) + (await store.arrivals.count(name, 'skipped')),
    missedTicks: ticks?.info.numActionsMissedCatchupWindow ?? 0,
    queued: queued + Number(ticks?.raw.info?.bufferSize ?? 0),
    hookUrl: trigger?.webhook ? `${context.url}/hooks/${encodeURIComponent(name)}` : null,
    problem,
    temporalUrl: temporalUiUrl && path ? temporalUiUrl + path : null,
  };
}
