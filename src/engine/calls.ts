/** What activities ask of the engine, which has the Temporal client that they lack. */

import { WorkflowNotFoundError } from '@temporalio/client';
import { messageOf, Unreachable } from '../protocol/errors.ts';
import type { Environment } from '../protocol/home.ts';
import type { RoundOrder } from '../run/pull-request.ts';
import type { LoopRecord } from '../store/loops.ts';
import { MESSAGES } from '../workflows/messages.ts';
import type { EngineContext } from './context.ts';
import { continueRun } from './continue.ts';
import { cancelRun, unlessEnded } from './control.ts';
import { wakeFollower } from './following.ts';
import { isStarting } from './rerun.ts';
import { notePolled, setPaused } from './triggers/loops.ts';
import { pauseOf } from './triggers/schedules.ts';
import { admitPoll, admitTick } from './triggers/ticks.ts';
import { workflowStatus } from './workflow-status.ts';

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
    isStarting: (successor: { id: string; at: number }) => isStarting(context(), successor),
    pauseLoop: (name: string, reason: string) =>
      setPaused(context(), name, reason).catch(warn('pause a loop')),
    descendsFrom: (call: Execution, earlier: string) => descendsFrom(context(), call, earlier),
    admitTick: (call: Execution) => admitTick(context(), call),
    admitPoll: (call: Execution, loop: LoopRecord) => admitPoll(context(), call, loop),
    notePolled: (name: string, found: { items: number; fresh: number }) => notePolled(context(), name, found),
    async isPaused(name: string) {
      const loop = await context().store.loops.get(name);
      return loop !== undefined && (await pauseOf(context(), loop)) !== null;
    },
    wakeFollower: (id: string) => wakeFollower(context(), id).catch(warn("wake a pull request's workflow")),
    startRound: (id: string, { of, ...order }: RoundOrder, env: Environment | undefined) =>
      continueRun(context(), of, { ...order, id, env, by: 'Pawl' }),
    async cancelRound(id: string, by: string) {
      const run = await context().store.runs.get(id);
      if (run && !run.cancelled) await cancelRun(context(), id, by);
      else if (run) await workflow(id).cancel().catch(unlessEnded);
      return run !== undefined || (await workflowStatus(context(), id)) === 'open';
    },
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
