/**
 * Ticks that came while the service was down or asleep. Without a `catchUp`, Temporal's window is
 * wide enough to hold the latest, and may hold others. Those are passed over here.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import type { TriggerPlan } from '../../spec/plan.ts';
import { lastTime, nextTimes } from '../../spec/schedule/cron.ts';
import { DAY_MS } from '../../spec/schedule/zones.ts';
import type { LoopRecord } from '../../store/loops.ts';
import type { EngineContext } from '../context.ts';
import { changeLoop } from './loops.ts';
import { renewTicks, tickNow, wakeTicks } from './schedules.ts';

const LOOK_MS = 2000;
/** A tick that no worker has seen for this long was missed. */
const MISSED_MS = 10_000;
/** A queue can hold the ticks of several absences. */
const MOST_ABSENCES = 20;

/** Until `signal` aborts. */
export async function watchTicks(context: EngineContext, signal: AbortSignal): Promise<void> {
  const renewedAt = new Map<string, number>();
  const look = async (loop: LoopRecord) => {
    const { trigger } = await context.store.blobs.plan(loop.plan);
    if (!trigger?.schedule) return;
    // Temporal's timers stand still in a suspend, and would ring late.
    if (await noteSeen(context, loop, trigger)) await wakeTicks(context, loop.name);
    if (Date.now() - (renewedAt.get(loop.name) ?? 0) < DAY_MS) return;
    await renewTicks(context, loop.name);
    renewedAt.set(loop.name, Date.now());
  };
  const warn = (err: unknown) => context.log.warn({ err }, 'could not look after a schedule');
  while (!signal.aborted) {
    for (const loop of (await context.store.loops.list().catch(warn)) ?? []) await look(loop).catch(warn);
    await sleep(LOOK_MS, undefined, { signal }).catch(() => {});
  }
}

/** Records that a worker is awake, if a tick has come since one last was. True if that tick was missed. */
async function noteSeen(context: EngineContext, known: LoopRecord, trigger: TriggerPlan): Promise<boolean> {
  const firstUnseen = ({ seenAt = 0, resumedAt }: LoopRecord) =>
    Number(nextTimes(trigger, 1, Math.max(seenAt, resumedAt))[0]);
  if (known.paused !== null || firstUnseen(known) > Date.now()) return false;
  return changeLoop(context, known.name, async ({ loops }) => {
    const loop = await loops.get(known.name);
    if (!loop) return false;
    const [from, to] = [firstUnseen(loop), Date.now()];
    const missed = to - from > MISSED_MS;
    const absence = missed ? [{ from, to }] : [];
    await loops.save({
      ...loop,
      seenAt: to,
      absences: [...(loop.absences ?? []), ...absence].slice(-MOST_ABSENCES),
    });
    return missed;
  });
}

/** Whether the tick at `time` gives way to a later one of the same absence. Call while its workflow is running. */
export async function givesWay(context: EngineContext, loop: LoopRecord, time: number): Promise<boolean> {
  const { store } = context;
  const { trigger } = await store.blobs.plan(loop.plan);
  if (!trigger?.schedule || trigger.catchUpMs !== undefined) return false;
  const next = Number(nextTimes(trigger, 1, time)[0]);
  if (next > Date.now()) return false;
  await noteSeen(context, loop, trigger);
  const { absences = [] } = (await store.loops.get(loop.name)) ?? {};
  if (!absences.some(({ from, to }) => from <= time && next <= to)) return false;
  // Temporal has dropped the later ones, as this one was going. The latest is started behind it.
  if ((trigger.overlap ?? 'skip') === 'skip')
    await tickNow(
      context,
      loop.name,
      lastTime({ ...trigger, schedule: trigger.schedule }, Date.now()),
      'behind',
    );
  return true;
}
