/** What a run keeps of a host that has lost it: only what that host spent. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Unreachable } from '../../protocol/errors.ts';
import { subtractUsage, sumUsage, type Usage } from '../../protocol/outcomes.ts';
import type { RunChange, Store } from '../../store/store.ts';
import { REPORT_MS } from '../../store/workers.ts';

/** Call in the transaction that gives the run another host. Whatever the last one still does is refused from here on. */
export async function cutOff({ run, steps }: RunChange): Promise<void> {
  const step = await steps.get(run.id, run.lease);
  // An agent that had finished must work again, since its files are in the old host's worktree.
  if (step && !step.outcome)
    await steps.save(run.id, { ...step, agentDone: undefined, usageWhenCutOff: run.usage });
  run.lease += 1;
}

/**
 * The one write that an old host may make, once it reaches the store again. `usage` is the run's as the
 * attempt knew it at its end. Without a takeover nothing is added: the conversation goes on, and a
 * runtime that reports running totals would have the same tokens counted twice.
 */
export async function countLateSpend(
  store: Store,
  runId: string,
  lease: number,
  usage: Usage,
): Promise<void> {
  const count = async (change: RunChange) => {
    const step = await change.steps.get(runId, lease);
    if (!step?.usageWhenCutOff) return;
    const more = subtractUsage(usage, step.usageWhenCutOff);
    await change.spend(more);
    await change.steps.save(runId, { ...step, usageWhenCutOff: sumUsage([step.usageWhenCutOff, more]) });
  };
  for (; ; await sleep(REPORT_MS)) {
    try {
      return await store.change(runId, count);
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
    }
  }
}
