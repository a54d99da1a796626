/** What activities ask of the engine, which has the Temporal client that they lack. */

import { WorkflowNotFoundError } from '@temporalio/client';
import { messageOf, Unreachable } from '../protocol/errors.ts';
import type { LoopRecord } from '../store/loops.ts';
import { MESSAGES } from '../workflows/messages.ts';
import type { EngineContext } from './context.ts';
import { unlessEnded } from './control.ts';
import { setPaused } from './triggers/loops.ts';
import { admitPoll, admitTick } from './triggers/ticks.ts';

type Execution = { runId: string; execution: string };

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
    hasClosed: async (id: string, execution?: string) =>
      (await workflowStatus(context(), id, execution)) === 'closed',
    pauseLoop: (name: string, reason: string) =>
      setPaused(context(), name, reason).catch(warn('pause a loop')),
    descendsFrom: (call: Execution, earlier: string) => descendsFrom(context(), call, earlier),
    admitTick: (call: Execution) => admitTick(context(), call),
    admitPoll: (call: Execution, loop: LoopRecord) => admitPoll(context(), call, loop),
    dispatch: () => context().dispatch(),
  };
}

/** Continue-as-new and a Reset keep a workflow's first execution. A new workflow under the same id has its own. */
async function descendsFrom({ temporal }: EngineContext, { runId, execution }: Execution, earlier: string) {
  const firstOf = (id: string) =>
    temporal.workflow
      .getHandle(runId, id)
      .describe()
      .then(
        ({ raw }) => raw.workflowExecutionInfo?.firstRunId,
        (error) => {
          if (error instanceof WorkflowNotFoundError) return id;
          throw new Unreachable(`Temporal does not answer: ${messageOf(error)}`);
        },
      );
  return earlier !== '' && (await firstOf(execution)) === (await firstOf(earlier));
}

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
