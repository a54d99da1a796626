import type { RunChange } from '../../store/store.ts';

/**
 * Call in the transaction that gives the run another host. Whatever the last one still does is refused
 * from here on, and the run keeps only what it spent.
 */
export async function cutOff({ run, steps }: RunChange): Promise<void> {
  const step = await steps.get(run.id, run.lease);
  // An agent that had finished must work again, since its files are in the old host's worktree.
  if (step && !step.outcome)
    await steps.save(run.id, { ...step, agentDone: undefined, usageWhenCutOff: run.usage });
  run.lease += 1;
}
