import type { Attempt } from '../attempt/attempt.ts';

/** Runs `work` once fewer than `PAWL_MAX_AGENTS` agents are running. The wait is no working time. */
export async function inAgentSlot<T>(attempt: Attempt, work: () => Promise<T>): Promise<T> {
  const { agents } = attempt.services;
  const waits = agents.isFull;
  const say = (reason: string) => attempt.journal.write({ kind: 'doing', reason });
  if (waits) {
    say(`Waiting for one of ${agents.size} agents to finish (PAWL_MAX_AGENTS)`);
    attempt.journal.emit('loop.waiting', {
      reason: `Waiting for a free agent (PAWL_MAX_AGENTS is ${agents.size})`,
      until: Date.now(),
    });
  }
  await attempt.clock.pausedFor(agents.take(attempt.signal));
  try {
    if (waits) say(attempt.run.reason);
    await attempt.readCaps();
    return await work();
  } finally {
    agents.release();
  }
}
