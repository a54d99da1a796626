import type { Logger } from 'pino';
import type { Environment, Home } from '../protocol/home.ts';
import type { Store } from '../store/store.ts';
import type { LateSpend } from './attempt/late-spend.ts';
import type { Member } from './fleet/member.ts';
import type { Slots } from './slots.ts';
import type { Tenancy } from './tenancy.ts';

/** What the activities are given by the worker that runs them. */
export interface Services {
  home: Home;
  store: Store;
  log: Logger;
  tenancy: Tenancy;
  lateSpend: LateSpend;
  /** One for each agent that may run at once. */
  agents: Slots;
  engine: EngineCalls;
  /** For runs that no shell started. */
  workerEnv: Environment;
  taskQueue: string;
  searchable: boolean;
  /** Set on a fleet's worker. */
  member?: Member;
  /** Awaited before each activity on a fleet host's own queue. */
  admit?(): Promise<void>;
}

/** What an activity may ask of other workflows and of schedules. */
export interface EngineCalls {
  tellParent(runId: string): Promise<void>;
  cancel(runId: string): Promise<void>;
  /** Whether Temporal has run this workflow to its end. False when in doubt. */
  hasClosed(runId: string): Promise<boolean>;
  pauseLoop(name: string, reason: string): Promise<unknown>;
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
