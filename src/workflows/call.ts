/** Calls an activity, and sees it through restarts of the worker and the loss of its host. */
import {
  ActivityCancellationType,
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  scheduleActivity,
  sleep,
  TimeoutFailure,
} from '@temporalio/workflow';
import { inFleet, Placement, type PlaceOrder } from '../fleet/workflow.ts';
import type { Activities, Heartbeat, Setback } from '../protocol/workflow.ts';

/** How often one step may lose its worker. The bound ends a step that itself crashes the worker. */
const LOST_WORKER_ALLOWANCE = 10;
/** How long to wait after each time that one step finds the database or the remote away. About 30 minutes in all. */
const OUTAGE_WAITS_S = [1, 5, 15, 30, 60, 120, 300, 300, 300, 300, 300];

const placement = new Placement((order: PlaceOrder) =>
  persist('find a worker', () =>
    schedule<string>('placeRun', order, { summary: 'find a worker', heartbeatTimeout: '5s' }),
  ),
);

/** With a `taskQueue`, the activity works on the run, so in a fleet it goes to the run's host. */
export function call<Name extends keyof Activities>(
  name: Name,
  argument: Parameters<Activities[Name]>[0],
  options: { summary: string; taskQueue?: string },
): Promise<Awaited<ReturnType<Activities[Name]>>> {
  const send = (more?: ActivityOptions) =>
    schedule<Awaited<ReturnType<Activities[Name]>>>(name, argument, { ...options, ...more });
  return persist(options.summary, () =>
    options.taskQueue && inFleet() ? placement.onHost(name === 'finishRun', send) : send(),
  );
}

function schedule<T>(name: string, argument: unknown, options: ActivityOptions): Promise<T> {
  return scheduleActivity<T>(name, [argument], {
    // Each activity enforces the plan's own timeouts; the heartbeat finds a dead worker.
    startToCloseTimeout: '365 days',
    heartbeatTimeout: '10s',
    retry: { maximumAttempts: 1 },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    ...options,
  });
}

/**
 * Temporal retries nothing here. Expected failures come back as outcomes, for `decide` to count.
 * A lost or stopped worker is no failure of the step, so the same call is made again, and the
 * activity returns its stored result if it had finished.
 */
async function persist<T>(summary: string, attempt: () => Promise<T>): Promise<T> {
  for (let lost = 0, outages = 0; ; ) {
    try {
      return await attempt();
    } catch (error) {
      const cause = error instanceof ActivityFailure ? error.cause : undefined;
      if (CancellationScope.current().consideredCancelled) throw new CancelledFailure(summary);
      const is = (setback: Setback) => cause instanceof ApplicationFailure && cause.type === setback;
      if (is('Interrupted')) continue;
      if (is('Unreachable')) {
        const seconds = OUTAGE_WAITS_S[outages++];
        if (seconds === undefined) throw ApplicationFailure.nonRetryable(cause?.message);
        await sleep(seconds * 1000, { summary: 'wait for the database or the remote' });
        continue;
      }
      if (!is('Lost') && !(cause instanceof TimeoutFailure)) throw error;
      if (cause instanceof TimeoutFailure && cause.lastHeartbeatDetails === ('CarriedOn' satisfies Heartbeat))
        continue;
      if (++lost > LOST_WORKER_ALLOWANCE)
        throw ApplicationFailure.nonRetryable(`The worker was lost ${lost} times during "${summary}".`);
    }
  }
}
