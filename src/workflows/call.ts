/** Calls an activity, and sees it through restarts of the worker. */
import {
  ActivityCancellationType,
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  scheduleActivity,
  TimeoutFailure,
} from '@temporalio/workflow';
import type { Activities, Setback } from '../protocol/workflow.ts';

/** How often one step may lose its worker. The bound ends a step that itself crashes the worker. */
const LOST_WORKER_ALLOWANCE = 10;

/**
 * Temporal retries nothing here. Expected failures come back as outcomes, for `decide` to count.
 * A lost or stopped worker is no failure of the step, so the same call is made again, and the
 * activity returns its stored result if it had finished.
 */
export async function call<Name extends keyof Activities>(
  name: Name,
  argument: Parameters<Activities[Name]>[0],
  options: { summary: string; taskQueue?: string },
): Promise<Awaited<ReturnType<Activities[Name]>>> {
  for (let lost = 0; ; ) {
    try {
      return await scheduleActivity<Awaited<ReturnType<Activities[Name]>>>(name, [argument], {
        ...options,
        // Each activity enforces the plan's own timeouts; the heartbeat finds a dead worker.
        startToCloseTimeout: '365 days',
        heartbeatTimeout: '10s',
        retry: { maximumAttempts: 1 },
        cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
      });
    } catch (error) {
      const cause = error instanceof ActivityFailure ? error.cause : undefined;
      if (CancellationScope.current().consideredCancelled) throw new CancelledFailure(options.summary);
      const is = (setback: Setback) => cause instanceof ApplicationFailure && cause.type === setback;
      if (is('Interrupted')) continue;
      if (!is('Lost') && !(cause instanceof TimeoutFailure)) throw error;
      if (++lost > LOST_WORKER_ALLOWANCE) {
        throw ApplicationFailure.nonRetryable(
          `The worker was lost ${lost} times during "${options.summary}".`,
        );
      }
    }
  }
}
