/**
 * Whoever reaches Temporal can make, edit, unpause, trigger or backfill a schedule, or start a
 * workflow under a tick's name. So a tick or a poll counts only if the stored loop is due one.
 */
import type { RunOrder, RunStart } from '../../protocol/workflow.ts';
import type { Plan } from '../../spec/plan.ts';
import { nextTimes } from '../../spec/schedule/cron.ts';
import type { LoopRecord } from '../../store/loops.ts';
import type { EngineContext } from '../context.ts';
import { changeLoop } from './loops.ts';
import { givesWay } from './missed.ts';
import { catchUpOf, pollIdAt, runIdAt } from './schedules.ts';

/** For Temporal's clock, and for a schedule that acts late. */
const MARGIN_MS = 30_000;
/** The end of the id of a schedule's workflow. */
const TIME_LENGTH = '2000-01-01T00:00:00Z'.length;

type Execution = { runId: string; execution: string };

/** Stores the start of this workflow if it is a tick of a registered loop. Otherwise gives the reason. */
export async function admitTick(
  context: EngineContext,
  { runId, execution }: Execution,
): Promise<string | undefined> {
  const { store, temporal } = context;
  const time = timeIn(runId);
  const loops = Number.isNaN(time) ? [] : await store.loops.list();
  const loop = loops.find((each) => runIdAt(context, each, time) === runId);
  if (!loop) return 'Pawl did not ask for it';
  const plan = await store.blobs.plan(loop.plan);
  const { startTime } = await temporal.workflow.getHandle(runId, execution).describe();
  const order: RunOrder = { trigger: { kind: 'schedule' }, branch: loop.branch };
  const start: RunStart = { plan: loop.plan, inputs: {}, order: await store.blobs.put(order) };

  for (;;) {
    const last = await store.loops.lastTick(loop.name);
    const why = notDue(loop, plan, time, Number(startTime)) ?? (await outOfTurn(context, plan, time, last));
    if (why) return why;
    if (await givesWay(context, loop, time)) return 'a later tick was missed too, and runs in its place';
    const isFirst = await changeLoop(context, loop.name, async ({ loops, starts }) => {
      if ((await loops.lastTick(loop.name)) !== last) return false;
      await loops.noteTick(loop.name, Math.max(time, last ?? 0));
      await starts.add(runId, start);
      return true;
    });
    if (isFirst) return undefined;
  }
}

function notDue(loop: LoopRecord, { trigger }: Plan, time: number, startedAt: number): string | undefined {
  if (loop.paused !== null) return 'its loop is paused';
  if (!trigger || Number(nextTimes(trigger, 1, time - 1)[0]) !== time) return 'its loop has no tick then';
  // The margin is for clocks, and would otherwise hold many ticks of a fast schedule.
  const [next] = nextTimes(trigger, 1);
  if (time > Math.min(Date.now() + MARGIN_MS, Number(next))) return 'that tick is yet to come';
  if (time < loop.resumedAt) return 'that tick is from before its loop was applied or resumed';
  // A queue keeps a tick for as long as the runs before it take.
  if (trigger.overlap !== 'queue' && time < startedAt - catchUpOf(trigger) - MARGIN_MS)
    return 'that tick is too old to catch up on';
  return undefined;
}

/** Unless runs may overlap, ticks come in order and one at a time. */
async function outOfTurn(context: EngineContext, plan: Plan, time: number, last: number | null) {
  const overlap = plan.trigger?.overlap ?? 'skip';
  if (overlap === 'allow' || last === null) return undefined;
  if (time <= last) return 'a later tick has had its run';
  const id = runIdAt(context, plan, last);
  const endedAt = (await context.store.runs.get(id))?.endedAt ?? null;
  const overlaps =
    endedAt === null ? await isRunning(context, id) : overlap === 'skip' && time < endedAt - MARGIN_MS;
  return overlaps ? `it would overlap ${id}` : undefined;
}

/** A loop polls once in each interval, and once more for each time that it is asked to. Otherwise gives the reason. */
export async function admitPoll(
  context: EngineContext,
  { runId, execution }: Execution,
  { name, plan: digest, paused }: LoopRecord,
): Promise<string | undefined> {
  const everyMs = (await context.store.blobs.plan(digest)).trigger?.poll?.everyMs;
  const time = timeIn(runId);
  if (!everyMs || Number.isNaN(time) || pollIdAt(context, { name }, time) !== runId)
    return 'Pawl did not ask for it';
  const interval = Math.floor(Date.now() / everyMs) * everyMs;
  return changeLoop(context, name, async ({ loops }) => {
    const last = await loops.lastPoll(name);
    // It is made again after a lost worker.
    if (last.execution === execution) return undefined;
    const isDue = paused === null && interval > (last.interval ?? 0);
    if (!isDue && !last.asked) return paused === null ? 'no poll is due' : 'its loop is paused';
    await loops.notePoll(name, { execution, interval });
    return undefined;
  });
}

function isRunning({ temporal }: EngineContext, id: string): Promise<boolean> {
  return temporal.workflow
    .getHandle(id)
    .describe()
    .then(
      ({ status }) => status.name === 'RUNNING',
      () => false,
    );
}

function timeIn(workflowId: string): number {
  return Date.parse(workflowId.slice(-TIME_LENGTH));
}
