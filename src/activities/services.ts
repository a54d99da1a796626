import type { Logger } from 'pino';
import type { Environment, Home } from '../protocol/home.ts';
import type { Hosting } from '../run/hosting.ts';
import type { RoundOrder } from '../run/pull-request.ts';
import type { LoopRecord } from '../store/loops.ts';
import type { Store } from '../store/store.ts';
import type { LateSpend } from './attempt/late-spend.ts';
import type { ActivityLock, Slots } from './locks.ts';

/** What the activities are given by the worker that runs them. */
export interface Services {
  home: Home;
  store: Store;
  log: Logger;
  activityLock: ActivityLock;
  lateSpend: LateSpend;
  /** One for each agent that may run at once. */
  agents: Slots;
  engine: EngineCalls;
  /** For runs that no shell started. */
  workerEnv: Environment;
  hosting: Hosting;
  searchable: boolean;
  /** Awaited before each activity, if the run's commits may first have to be fetched. */
  admit?(): Promise<void>;
}

/** What an activity may ask of other workflows and of schedules. */
export interface EngineCalls {
  tellParent(runId: string): Promise<void>;
  cancel(runId: string): Promise<void>;
  /** Whether Temporal has run this workflow to its end. False when in doubt. */
  hasClosed(runId: string, execution?: string): Promise<boolean>;
  /** Whether a successor that has no record may yet get one. True when in doubt. */
  isStarting(successor: { id: string; at: number }): Promise<boolean>;
  /** Whether this execution comes of the same start as the `earlier` one. */
  descendsFrom(call: Omit<Call, 'signal'>, earlier: string): Promise<boolean>;
  /** These two give the reason if the loop is due no such tick or poll. A tick's start is then in the store. */
  admitTick(call: Call): Promise<string | undefined>;
  admitPoll(call: Call, loop: LoopRecord): Promise<string | undefined>;
  notePolled(loop: string, found: { items: number; fresh: number }): Promise<void>;
  pauseLoop(name: string, reason: string): Promise<unknown>;
  isPaused(loop: string): Promise<boolean>;
  /** Has a pull request looked at now, by a workflow that starts if it has none. */
  wakeFollower(id: string): Promise<void>;
  /** A repeat starts nothing. Without `env` the round has the worker's environment. */
  startRound(id: string, order: RoundOrder, env: Environment | undefined): Promise<unknown>;
  /** False if it never started. One that has no record yet is left for the next call. */
  cancelRound(id: string, by: string): Promise<boolean>;
  /** An event may now be able to start. */
  dispatch(): void;
}

/** One call of an activity, without Temporal's types. */
export interface Call {
  runId: string;
  /** Temporal's id for the workflow's present execution. */
  execution: string;
  /** Aborts when the run is cancelled, the worker stops, or Temporal has given up on this call. */
  signal: AbortSignal;
}

/** The name under which a run's processes are marked. */
export function ownerOf(home: Home, runId: string): string {
  return `${home.path}\0${runId}`;
}
