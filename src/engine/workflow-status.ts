import { WorkflowNotFoundError } from '@temporalio/client';
import type { EngineContext } from './context.ts';

/** `open` too if Temporal does not answer. */
export function workflowStatus(
  { temporal }: EngineContext,
  id: string,
  execution?: string,
): Promise<'open' | 'closed' | 'missing'> {
  return temporal.workflow
    .getHandle(id, execution)
    .describe()
    .then(
      ({ status }) => (['RUNNING', 'CONTINUED_AS_NEW'].includes(status.name) ? 'open' : 'closed'),
      (error) => (error instanceof WorkflowNotFoundError ? 'missing' : 'open'),
    );
}

/** Undefined if Temporal has no such workflow. Throws if it does not answer. */
export function describeWorkflow({ temporal }: EngineContext, id: string) {
  return temporal.workflow
    .getHandle(id)
    .describe()
    .catch((error) => {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
    });
}
