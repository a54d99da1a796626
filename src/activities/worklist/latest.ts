/** Which run holds an item's work, when a rerun takes the item up again. */

import type { RunRecord } from '../../run/record.ts';
import type { ItemRecord } from '../../store/items.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { childRun } from '../run/children.ts';

export async function latestWork(attempt: Attempt, item: ItemRecord): Promise<RunRecord | undefined> {
  const run = await lastToWork(attempt, item);
  return run && ((await mendedByHand(attempt, run)) ?? run);
}

/** A run that was stopped before its first step has only the steps of the one before it, which may have had another base. */
async function lastToWork(
  attempt: Attempt,
  { runId, continues }: ItemRecord,
): Promise<RunRecord | undefined> {
  if (runId === undefined) return undefined;
  const before = continues === undefined ? undefined : await childRun(attempt, continues);
  const step = await attempt.services.store.steps.latest(runId);
  return before && (step?.lease ?? 0) <= before.lease ? before : childRun(attempt, runId);
}

/** A person's own rerun of the item, if it succeeded. */
async function mendedByHand(attempt: Attempt, run: RunRecord): Promise<RunRecord | undefined> {
  if (run.state === 'success') return run;
  for (const id of run.reruns.toReversed()) {
    const rerun = await childRun(attempt, id);
    const mended = rerun?.spec === run.spec && (await mendedByHand(attempt, rerun));
    if (mended) return mended;
  }
  return undefined;
}
