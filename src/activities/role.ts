import type { WorkerOptions } from '@temporalio/worker';
import type { Services } from './services.ts';

/** How a worker takes its work. A fleet has its own. */
export interface Role {
  /** Its id in the records of the runs that it hosts. */
  hostId?: string;
  /** The first queue is the workflows'. */
  queues(services: Services): [WorkerOptions, ...WorkerOptions[]];
  /** For ending a run that Temporal has ended. Undefined if that is another worker's to do. */
  servicesToEnd(services: Services, runId: string): Promise<Services | undefined>;
  /** Its own upkeep, until `signal` aborts. */
  keepUp?(services: Services, signal: AbortSignal): Promise<void>;
  /** Removes its leftovers of runs that ended before `time`. */
  removeAbandoned?(services: Services, time: number): Promise<void>;
}
