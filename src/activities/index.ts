/** The activities as Temporal sees them. Only this file knows its context, heartbeats and failures. */

import { ApplicationFailure, CancelledFailure, Context } from '@temporalio/activity';
import { isDiskFull, messageOf, PawlError, Unreachable } from '../protocol/errors.ts';
import type { Activities, Heartbeat, Result, RunState, Setback, Work } from '../protocol/workflow.ts';
import type { Change } from '../run/apply.ts';
import { LeaseLost } from '../store/store.ts';
import { GitKilled } from '../system/git/git.ts';
import type { Attempt } from './attempt/attempt.ts';
import { performAttempt } from './attempt/perform.ts';
import { Blocked } from './blocked.ts';
import { confirmPass } from './confirm/confirm.ts';
import { catchUpFirst } from './delivery/catch-up.ts';
import { deliver } from './delivery/index.ts';
import { followPullRequest } from './follow/index.ts';
import { runGate } from './gates/gate.ts';
import { Replaced } from './locks.ts';
import { maskError } from './masked-error.ts';
import { advanceRace } from './race/race.ts';
import { finishRun } from './run/finish.ts';
import { openRun } from './run/open.ts';
import type { Call, Services } from './services.ts';
import { runStep } from './steps/index.ts';
import { pollLoop } from './triggers/poll.ts';
import { unlessUnanswered } from './triggers/unanswered.ts';
import { type Caller, UnderWay } from './under-way.ts';
import { advanceItems } from './worklist/advance.ts';
import { withOtherItems } from './worklist/continued.ts';
import { setUpWorkspace } from './workspace/setup.ts';
import { WorktreeGone } from './workspace/workspace.ts';

const INTERRUPTED: Setback = 'Interrupted';
const LOST: Setback = 'Lost';

/** A cancellation arrives as the answer to a heartbeat, so this is how long one can take to arrive. */
export const HEARTBEAT_MS = 1000;

const underWay = new UnderWay();

export function createActivities(services: Services): Activities {
  const step = (kind: Work['kind'], body: (attempt: Attempt) => Promise<Result>) => (state: RunState) =>
    serve(services, (call) => performAttempt(services, call, { kind, state }, body), state);
  const record = (change: (execution: string) => Change) =>
    serve(
      services,
      async ({ runId, execution }) => void (await services.store.apply(runId, change(execution))),
    );
  return {
    openRun: () => serve(services, (call) => openRun(services, call)),
    setUpWorkspace: step('setup', (attempt) =>
      attempt.run.continues && attempt.state.serial === 0 ? catchUpFirst(attempt) : setUpWorkspace(attempt),
    ),
    runStep: step('step', runStep),
    advanceItems: step('items', advanceItems),
    advanceRace: step('race', advanceRace),
    deliver: step('deliver', deliver),
    pollLoop: (loop) => serve(services, (call) => pollLoop(services, call, loop)),
    lookAtPullRequest: () => serve(services, ({ runId }) => followPullRequest(services, runId, false)),
    actOnPullRequest: () => serve(services, ({ runId }) => followPullRequest(services, runId, true)),
    runGate: step('gate', async (attempt) =>
      unlessUnanswered(attempt, await runGate(attempt, withOtherItems)),
    ),
    confirmPass: step('confirm', confirmPass),
    recordWait: ({ why, reason, until }) =>
      record((execution) => ({ kind: 'waited', execution, why, reason, until })),
    recordPause: () => record((execution) => ({ kind: 'paused', execution })),
    finishRun: (finish) => serve(services, (call) => finishRun(services, call, finish)),
  };
}

/** `from` tells a step from others of its kind. */
async function serve<T>(services: Services, work: (call: Call) => Promise<T>, from?: RunState): Promise<T> {
  const { activityLock, lateSpend, log, admit, engine, hosting } = services;
  const context = Context.current();
  const { cancellationSignal, info } = context;
  if (!info.workflowExecution)
    throw ApplicationFailure.nonRetryable("Pawl's activities run only in its workflow.");
  const { workflowId: runId, runId: execution } = info.workflowExecution;
  let details: Heartbeat | undefined;
  const heartbeat = setInterval(() => context.heartbeat(details), HEARTBEAT_MS);
  const caller: Omit<Caller, 'key'> = {
    signal: cancellationSignal,
    isGivenUp() {
      const { notFound, timedOut, cancelRequested, workerShutdown } = context.cancellationDetails ?? {};
      // In a fleet the next call may go to another host, so this one must stop at once.
      return Boolean(notFound || timedOut) && !cancelRequested && !workerShutdown && !hosting.shared;
    },
    isOver: () => engine.hasClosed(runId, execution),
    onCarryOn() {
      details = 'CarriedOn';
      context.heartbeat(details);
    },
  };
  try {
    const run = await services.store.runs.get(runId);
    await checkExecution(services, { runId, execution }, run?.execution);
    // A call that Temporal has given up on hears of no interruption, so the next must not take its work up.
    const key = JSON.stringify([runId, execution, info.activityType, from, run?.interrupted]);
    return await underWay.serve({ ...caller, key }, (stopped) =>
      activityLock.take(runId, stopped, async (signal) => {
        await lateSpend.pay(runId);
        await admit?.();
        return work({ runId, execution, signal });
      }),
    );
  } catch (error) {
    if (context.cancellationDetails?.cancelRequested) throw new CancelledFailure('The step was stopped.');
    if (cancellationSignal.aborted || error instanceof Replaced || error instanceof LeaseLost) {
      throw ApplicationFailure.nonRetryable(
        'The worker stopped this attempt; it will be made again.',
        INTERRUPTED,
      );
    }
    await maskError(services, runId, error);
    if (error instanceof GitKilled || error instanceof WorktreeGone)
      throw ApplicationFailure.nonRetryable(error.message, LOST);
    if (error instanceof Blocked)
      throw ApplicationFailure.nonRetryable(error.message, 'Blocked' satisfies Setback);
    if (error instanceof Unreachable)
      throw ApplicationFailure.nonRetryable(error.message, 'Unreachable' satisfies Setback);
    log.error({ runId, activity: info.activityType, err: error }, 'activity failed');
    throw ApplicationFailure.nonRetryable(explain(error, runId));
  } finally {
    clearInterval(heartbeat);
  }
}

/** Anyone can start a new workflow under the id of a run that has ended. */
async function checkExecution(
  { engine }: Services,
  call: Omit<Call, 'signal'>,
  execution = call.execution,
): Promise<void> {
  if (execution !== call.execution && !(await engine.descendsFrom(call, execution)))
    throw new PawlError(
      'forbidden',
      `Pawl did not start this workflow, which only has the id of its run ${call.runId}.`,
    );
}

function explain(error: unknown, runId: string): string {
  if (isDiskFull(error)) {
    return `The disk is full. Free some space (\`pawl gc\` may help), then run \`pawl rerun ${runId}\`.\n${messageOf(error)}`;
  }
  return error instanceof PawlError ? error.message : `Pawl could not go on: ${messageOf(error)}`;
}
