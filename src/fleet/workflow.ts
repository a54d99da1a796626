/**
 * The part that runs inside the workflow. A run's activities go to the task queue of the host that
 * has its worktree. The store says which that is. The answer is kept until a call fails, and is
 * then asked for again.
 */
import { ActivityFailure, type ActivityOptions, TimeoutFailure, workflowInfo } from '@temporalio/workflow';

/** Only a fleet's workflows have a task queue of this form. */
export type FleetQueue = `pawl-fleet-${string}`;

/** The argument of `placeRun`, the activity that gives the task queue of the run's host. */
export interface PlaceOrder {
  /** The run has only to end, which needs no runtime or label. */
  ending: boolean;
  /** A task queue whose worker takes nothing from it, whatever it reports. */
  unanswered?: string;
}

/** After this many calls running that it did not pick up, a host's own reports count for nothing. */
const MOST_UNANSWERED = 3;

export function inFleet(): boolean {
  return workflowInfo().taskQueue.startsWith('pawl-fleet-' satisfies FleetQueue);
}

export class Placement {
  private host?: string;

  constructor(private readonly place: (order: PlaceOrder) => Promise<string>) {}

  async onHost<T>(ending: boolean, send: (options: ActivityOptions) => Promise<T>): Promise<T> {
    for (let missed = { queue: '', times: 0 }; ; ) {
      const unanswered = missed.times >= MOST_UNANSWERED ? missed.queue : undefined;
      const taskQueue = this.host ?? (await this.place({ ending, unanswered }));
      this.host = taskQueue;
      try {
        return await send({ taskQueue, scheduleToStartTimeout: taskQueue === unanswered ? '1m' : '10s' });
      } catch (error) {
        this.host = undefined;
        if (!wasNotPickedUp(error)) throw error;
        missed = { queue: taskQueue, times: taskQueue === missed.queue ? missed.times + 1 : 1 };
      }
    }
  }
}

function wasNotPickedUp(error: unknown): boolean {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  return cause instanceof TimeoutFailure && cause.timeoutType === 'SCHEDULE_TO_START';
}
