/** How far a loop has got: the `lastSuccess` of its next run. */
import type { RunRecord } from '../../run/record.ts';
import type { LoopKey } from '../../store/history.ts';
import type { Records } from '../../store/store.ts';

/** How many successes are searched for one whose work stands. */
const LOOK_BACK = 200;

/**
 * A run covers the commits since its own `lastSuccess`. So work that was closed unmerged leaves a
 * gap, which each run that began from it has too, even if that run's work was merged.
 */
export async function lastSuccessOf(
  { history, pulls }: Records,
  key: LoopKey,
): Promise<RunRecord['lastSuccess']> {
  const closed = await pulls.list({ loop: key.loop, state: 'closed' });
  const newest = await history.lastSuccess(key);
  if (!newest || (closed.length === 0 && !newest.continues)) return newest && markOf(newest);

  const rejected = new Set(closed.flatMap(({ url, parent }) => [url, parent]));
  const runs = (await history.successes(key, LOOK_BACK)).sort((a, b) => beganAt(a) - beganAt(b));
  const gaps = new Set<string | undefined>();
  // Oldest first. A run and those that continue it have one mark.
  for (const run of runs) {
    const isRejected = rejected.has(run.id) || run.deliveries.some(({ url }) => url && rejected.has(url));
    if (isRejected || (run.lastSuccess && gaps.has(run.lastSuccess.at))) gaps.add(markOf(run)?.at);
  }
  return runs.map(markOf).findLast((mark) => !gaps.has(mark?.at)) ?? runs[0]?.lastSuccess;
}

function beganAt({ continues, startedAt }: RunRecord): number {
  return continues?.since ?? startedAt;
}

function markOf(run: RunRecord): RunRecord['lastSuccess'] {
  const { workspace } = run;
  return workspace
    ? { at: new Date(beganAt(run)).toISOString(), commit: (workspace.original ?? workspace).base }
    : undefined;
}
