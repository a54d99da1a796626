import type { Activities } from '../protocol/workflow.ts';
import { markLive } from './perform.ts';
import type { Services } from './services.ts';

/** Says why a run is about to sleep. The timer itself is Temporal's. */
export function recordWait(
  { store }: Services,
  runId: string,
  wait: Parameters<Activities['recordWait']>[0],
) {
  const { why, reason, until } = wait;
  return store.change(runId, (change) => {
    if (why === 'retry') markLive(change, 'running', reason);
    else markLive(change, 'waiting', `${reason}, until ${new Date(until).toISOString()}`);
    change.emit('loop.waiting', { reason, until });
  });
}
