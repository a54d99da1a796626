import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type * as z from 'zod';
import type { Collected, gcRequestSchema } from '../protocol/api.ts';
import type { Verification } from '../protocol/evidence.ts';
import type { Build, Environment, Home } from '../protocol/home.ts';
import type { Hosting } from '../run/hosting.ts';
import type { StartedRun } from '../run/record.ts';
import type { Store } from '../store/store.ts';

/** What the engine's operations work with. */
export interface EngineContext {
  build: Build;
  log: Logger;
  home: Home;
  store: Store;
  temporal: Client;
  hosting: Hosting;
  temporalUiUrl: string | null;
  /** Of this API, once it listens. */
  url: string;
  /** Has the triggers' queue looked at soon. */
  dispatch(): void;
  workerEnv: Environment;
  /** Runs a run's level 1 and 2 gates again, which takes the worker's means. */
  verify(run: StartedRun, env: Environment | undefined, signal: AbortSignal): Promise<Verification>;
  /** Commits the work that an ended run could not. */
  salvage(runId: string): Promise<void>;
  /** In Prometheus's text format. */
  metrics(): Promise<string>;
  collectGarbage(request: z.output<typeof gcRequestSchema>): Promise<Collected>;
  /** The names of the worktrees that the store has no run for. */
  orphanedWorktrees(): Promise<string[]>;
}
