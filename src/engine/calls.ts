/** What activities ask of the engine, which has the Temporal client that they lack. */

import { WorkflowNotFoundError } from '@temporalio/client';
import { MESSAGES } from '../workflows/messages.ts';
import type { EngineContext } from './context.ts';
import { unlessEnded } from './control.ts';
import { setPaused } from './triggers/loops.ts';

export function engineCalls(context: () => EngineContext) {
  const workflow = (id: string) => context().temporal.workflow.getHandle(id);
  // Neither the end of a run nor its result may hang on another workflow's hearing of it.
  const warn = (what: string) => (err: unknown) => context().log.warn({ err }, `could not ${what}`);
  return {
    tellParent: (id: string) =>
      workflow(id).signal(MESSAGES.childEnded).catch(unlessEnded).catch(warn('signal a parent')),
    cancel: (id: string) =>
      workflow(id)
        .cancel()
        .then(() => {}, unlessEnded)
        .catch(warn('cancel a child')),
    hasClosed: async (id: string) => (await workflowStatus(context(), id)) === 'closed',
    pauseLoop: (name: string, reason: string) =>
      setPaused(context(), name, reason).catch(warn('pause a loop')),
    dispatch: () => context().dispatch(),
  };
}

/** `open` too if Temporal does not answer. */
export function workflowStatus(
  { temporal }: EngineContext,
  id: string,
): Promise<'open' | 'closed' | 'missing'> {
  return temporal.workflow
    .getHandle(id)
    .describe()
    .then(
      ({ status }) => (['RUNNING', 'CONTINUED_AS_NEW'].includes(status.name) ? 'open' : 'closed'),
      (error) => (error instanceof WorkflowNotFoundError ? 'missing' : 'open'),
    );
}
