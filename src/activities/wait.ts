import type { Activities } from '../protocol/workflow.ts';
import { markRunning } from './attempt.ts';
import type { Services } from './services.ts';

/** Says why a run is about to sleep. The timer itself is Temporal's. */
export function recordWait(
  { store }: Services,
  runId: string,
  wait: Parameters<Activities['recordWait']>[0],
) {
  const { state, reason, until } = wait;
  return store.change(runId, (change) => {
    markRunning(change, reason);
    change.run.state = state;
    change.emit('loop.waiting', { reason, until });
  });
}
