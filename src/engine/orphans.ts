/** A terminated workflow runs no clean-up, so the store can call a run live that Temporal has ended. */
import { WorkflowNotFoundError } from '@temporalio/client';
import type { Ending } from '../protocol/workflow.ts';
import type { EngineContext } from './context.ts';

export async function findOrphans(context: EngineContext): Promise<{ runId: string; ending: Ending }[]> {
  const { store, temporal, taskQueue } = context;
  const doubtful = new Set((await store.runs.list({ live: true })).map(({ id }) => id));
  if (doubtful.size === 0) return [];
  const query = `TaskQueue = '${taskQueue}' AND ExecutionStatus = 'Running'`;
  for await (const { workflowId } of temporal.workflow.list({ query })) doubtful.delete(workflowId);

  // The list lags behind, so only the workflow's own answer ends a run.
  const orphans = [];
  for (const runId of doubtful) {
    const ending = endingFor(await statusOf(context, runId));
    if (ending) orphans.push({ runId, ending });
  }
  return orphans;
}

async function statusOf({ temporal }: EngineContext, runId: string): Promise<string> {
  try {
    return (await temporal.workflow.getHandle(runId).describe()).status.name;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return 'MISSING';
    throw error;
  }
}

function endingFor(status: string): Ending | undefined {
  switch (status) {
    case 'TERMINATED':
    case 'CANCELLED':
      return { kind: 'end', state: 'cancelled', reason: `The run was ${status.toLowerCase()} in Temporal.` };
    case 'FAILED':
    case 'TIMED_OUT':
    case 'COMPLETED':
      return {
        kind: 'end',
        state: 'failed',
        reason: 'The workflow ended before Pawl could record a result.',
      };
    case 'MISSING':
      return { kind: 'end', state: 'failed', reason: 'Temporal no longer has this run.' };
    default:
      return undefined;
  }
}
