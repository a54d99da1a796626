import type { Client } from '@temporalio/client';
import type { Environment, Home } from '../protocol/home.ts';
import type { Store } from '../store/store.ts';

/** What the engine's operations work with. */
export interface EngineContext {
  home: Home;
  store: Store;
  temporal: Client;
  taskQueue: string;
  temporalUiUrl: string | null;
  workerEnv: Environment;
}
