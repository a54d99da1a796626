/** The activities as Temporal sees them. Only this file knows its context, heartbeats and failures. */
import { ApplicationFailure, CancelledFailure, Context } from '@temporalio/activity';
import { messageOf, PawlError } from '../protocol/errors.ts';
import type { Activities, Result, RunState, Setback } from '../protocol/workflow.ts';
import { LeaseLost } from '../store/store.ts';
import { GitKilled } from '../system/git/git.ts';
import { runAgent } from './agent/step.ts';
import type { Attempt } from './attempt.ts';
import { finishRun } from './finish.ts';
import { runGate } from './gate.ts';
import { openRun } from './open.ts';
import { performAttempt } from './perform.ts';
import type { Call, Services } from './services.ts';
import { setUpWorkspace } from './setup.ts';
import { Evicted } from './tenancy.ts';
import { recordWait } from './wait.ts';

const INTERRUPTED: Setback = 'Interrupted';
const LOST: Setback = 'Lost';

/** A cancellation arrives as the answer to a heartbeat, so this is how long one can take to arrive. */
export const HEARTBEAT_MS = 1000;

export function createActivities(services: Services): Activities {
  const step = (body: (attempt: Attempt) => Promise<Result>) => (state: RunState) =>
    serve(services, (call) => performAttempt(services, call, state, body));
  return {
    openRun: (start) => serve(services, (call) => openRun(services, call, start)),
    setUpWorkspace: step(setUpWorkspace),
    runAgent: step(runAgent),
    runGate: step(runGate),
    recordWait: (wait) => serve(services, ({ runId }) => recordWait(services, runId, wait)),
    finishRun: (finish) => serve(services, ({ runId }) => finishRun(services, runId, finish)),
  };
}

async function serve<T>({ tenancy, log }: Services, work: (call: Call) => Promise<T>): Promise<T> {
  const context = Context.current();
  const { cancellationSignal, info } = context;
  if (!info.workflowExecution)
    throw ApplicationFailure.nonRetryable("Pawl's activities run only in its workflow.");
  const { workflowId: runId, runId: execution } = info.workflowExecution;
  const heartbeat = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
  try {
    return await tenancy.take(runId, cancellationSignal, (signal) => work({ runId, execution, signal }));
  } catch (error) {
    if (context.cancellationDetails?.cancelRequested) throw new CancelledFailure('The run was cancelled.');
    if (cancellationSignal.aborted || error instanceof Evicted || error instanceof LeaseLost) {
      throw ApplicationFailure.nonRetryable(
        'The worker stopped this attempt; it will be made again.',
        INTERRUPTED,
      );
    }
    if (error instanceof GitKilled) throw ApplicationFailure.nonRetryable(error.message, LOST);
    log.error({ runId, activity: info.activityType, err: error }, 'activity failed');
    const message = error instanceof PawlError ? error.message : `Pawl could not go on: ${messageOf(error)}`;
    throw ApplicationFailure.nonRetryable(message);
  } finally {
    clearInterval(heartbeat);
  }
}
