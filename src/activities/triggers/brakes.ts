/** What stops a run before it has spent anything, and a loop that keeps failing. */

import { usedOf, usedOfLimit } from '../../protocol/limits.ts';
import { type FinalState, isFinal } from '../../protocol/outcomes.ts';
import { plural } from '../../protocol/text.ts';
import type { Ending, Refusal } from '../../protocol/workflow.ts';
import { isStarted, isTriggered, limitsOfRun, type RunRecord, type StartedRun } from '../../run/record.ts';
import type { Plan } from '../../spec/plan.ts';
import { dayTotals, limitReached } from '../../store/history.ts';
import { pullRequestRefusal } from '../delivery/max-open.ts';
import { baseRefusal } from '../delivery/published-base.ts';
import { missingBranch } from '../delivery/shipment.ts';
import type { Services } from '../services.ts';
import { onlyRepeatsQuestions, unansweredRefusal } from './unanswered.ts';

const FAILURES: FinalState[] = ['failed', 'blocked', 'stalled', 'exhausted'];
/** How many runs beyond the streak are read, for those that do not count. */
const LOOK_BACK = 200;

export async function refusalOf(
  services: Services,
  run: StartedRun,
  plan: Plan,
): Promise<Ending | undefined> {
  const parent = run.parent === null ? undefined : await services.store.runs.get(run.parent);
  const isOrphan = parent && isFinal(parent.state);
  const unanswered = isOrphan ? undefined : await unansweredRefusal(services, run, plan);
  const refusal = unanswered ?? (await findRefusal(services, run, plan, parent));
  if (!refusal) return undefined;
  // A missing token is a failure like any other, which a person must hear of.
  if (unanswered || refusal.state !== 'blocked') await services.store.apply(run.id, { kind: 'refused' });
  return { kind: 'end', ...refusal };
}

async function findRefusal(
  services: Services,
  run: StartedRun,
  plan: Plan,
  parent: RunRecord | undefined,
): Promise<Refusal | undefined> {
  if (parent && isFinal(parent.state))
    return { state: 'cancelled', reason: `Its parent, ${parent.id}, has ended.` };
  const isRound = run.continues && run.lineage.length === 0;
  if (isRound && run.pushed) return dayRefusal(services, run, plan);
  // A rerun has work to finish, whatever else has happened since.
  if (run.restart !== undefined && !isRound) return undefined;
  const key = parent ? undefined : missingBranch(run, plan);
  if (key)
    return {
      state: 'blocked',
      reason: `The run does not start from a branch, so its work would have nowhere to go. Give ${key}. No agent ran.`,
    };
  return (
    (parent ? undefined : await dayRefusal(services, run, plan)) ??
    (await baseRefusal(services, run, plan)) ??
    pullRequestRefusal(services, run, plan)
  );
}

/** Runs that start together ask one at a time, so neither their hosts' clocks nor the order of their records decides. */
async function dayRefusal({ store }: Services, run: StartedRun, plan: Plan): Promise<Refusal | undefined> {
  const limits = limitsOfRun(run, plan);
  const maxRuns = run.continues ? undefined : plan.stop.perDay?.maxRuns;
  if (maxRuns === undefined && !limits.some(({ over }) => over === 'day')) return undefined;
  return store.change(run.id, async (tx) => {
    if (tx.run.admitted) return undefined;
    await tx.lock(`day:${run.loop}`);
    const day = await tx.history.ofDay({ loop: run.loop, repository: run.workspace.repository });
    // One that has taken a step was let in, whether or not it had to ask.
    const wasLetIn = (each: RunRecord) => each.admitted || (isStarted(each) && each.lease > 0);
    const totals = dayTotals(day.filter((each) => each.id !== run.id && wasLetIn(each)));
    const limit = limitReached(limits, maxRuns, totals);
    if (!limit) return void tx.apply({ kind: 'admitted' });
    const spent =
      limit === 'maxRuns'
        ? `has had ${plural(totals.runs, 'run')}`
        : `has spent ${usedOfLimit(usedOf(totals.usage, limit.of), limit)}`;
    return { state: 'exhausted', reason: `The loop ${spent} in 24 hours (stop.perDay), so no agent ran.` };
  });
}

/** Once the day is spent every further tick is refused, and only the first is news. Nor is a question that stands. */
export async function isRefusedAgain(
  services: Services,
  run: RunRecord,
  state: FinalState,
): Promise<boolean> {
  const { store } = services;
  if (state === 'blocked') return run.refused || onlyRepeatsQuestions(services, run);
  if (!run.refused || state !== 'exhausted' || run.trigger.kind !== 'schedule') return false;
  const latest = await store.history.latest({ loop: run.loop, repository: run.workspace?.repository }, 2);
  return latest.some((each) => each.id !== run.id && each.refused && each.state === state);
}

/** Pauses the loop if `run`, which is ending in `state`, makes one failure too many. Gives the reason if so. */
export async function brakeLoop(
  services: Services,
  run: RunRecord,
  plan: Plan,
  state: FinalState,
): Promise<string | undefined> {
  const { store, engine } = services;
  const counts = async (each: RunRecord) =>
    isTriggered(each) &&
    each.parent === null &&
    !each.refused &&
    !(each.state === 'blocked' && (await onlyRepeatsQuestions(services, each)));
  const isFailure = FAILURES.includes(state) && (await counts({ ...run, state }));
  const loop = isFailure ? await store.loops.get(run.loop) : undefined;
  if (!loop) return undefined;
  const { pauseAfterFailures } = plan.stop;
  const key = { loop: loop.name, repository: loop.repository };
  let streak = 1;
  for (const each of await store.history.latest(key, pauseAfterFailures + LOOK_BACK)) {
    if (streak >= pauseAfterFailures) break;
    if (each.id === run.id || (each.endedAt ?? 0) <= loop.resumedAt || !(await counts(each))) continue;
    if (!isFinal(each.state) || !FAILURES.includes(each.state)) break;
    streak++;
  }
  if (streak < pauseAfterFailures) return undefined;
  const reason = `${plural(pauseAfterFailures, 'run')} in a row ended badly (stop.pauseAfterFailures), the last being ${run.id}.`;
  await engine.pauseLoop(loop.name, reason);
  return `The loop is now paused: ${reason} \`pawl loops resume ${loop.name}\` starts it again.`;
}
