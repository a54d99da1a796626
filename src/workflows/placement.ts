/**
 * In a fleet, a run's activities go to the task queue of the host that has its worktree. The store
 * says which that is. The answer is kept until a call fails, and is then asked for again.
 */
import { ActivityFailure, type ActivityOptions, TimeoutFailure, workflowInfo } from '@temporalio/workflow';
import type { FleetQueue, PlaceOrder } from '../protocol/workflow.ts';

/** After this many calls running that it did not pick up, a host's own reports count for nothing. */
const DEAF_AFTER = 3;

export function inFleet(): boolean {
  return workflowInfo().taskQueue.startsWith('pawl-fleet-' satisfies FleetQueue);
}

export class Placement {
  private host?: string;

  constructor(private readonly place: (order: PlaceOrder) => Promise<string>) {}

  async onHost<T>(ending: boolean, send: (options: ActivityOptions) => Promise<T>): Promise<T> {
    for (let unanswered = { queue: '', times: 0 }; ; ) {
      const deaf = unanswered.times >= DEAF_AFTER ? unanswered.queue : undefined;
      const taskQueue = this.host ?? (await this.place({ ending, deaf }));
      this.host = taskQueue;
      try {
        return await send({ taskQueue, scheduleToStartTimeout: taskQueue === deaf ? '1m' : '10s' });
      } catch (error) {
        this.host = undefined;
        if (!wasNotPickedUp(error)) throw error;
        unanswered = { queue: taskQueue, times: taskQueue === unanswered.queue ? unanswered.times + 1 : 1 };
      }
    }
  }
}

function wasNotPickedUp(error: unknown): boolean {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  return cause instanceof TimeoutFailure && cause.timeoutType === 'SCHEDULE_TO_START';
}
