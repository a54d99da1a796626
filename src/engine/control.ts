import { WorkflowNotFoundError } from '@temporalio/client';
import type { Run } from '../protocol/api.ts';
import { isFinal } from '../protocol/outcomes.ts';
import type { EngineContext } from './context.ts';
import { findRun, getRun } from './runs.ts';

/** Asks, and returns at once. Cancelling a run that has ended changes nothing. */
export async function cancelRun(context: EngineContext, ref: string, by: string): Promise<Run> {
  const { id } = await findRun(context, ref);
  const live = await context.store.change(id, (change) => {
    if (isFinal(change.run.state)) return false;
    change.emit('control.cancel', { by });
    change.emit('run.state', { state: 'cancelling' });
    return true;
  });
  try {
    if (live) await context.temporal.workflow.getHandle(id).cancel();
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
  return getRun(context, id);
}
