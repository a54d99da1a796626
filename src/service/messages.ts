/** What the service's main process and its worker say to each other. */
import type { WorkerOptions } from '../protocol/fleet.ts';
import type { ServiceFile, Settings } from '../protocol/home.ts';

export interface WorkerOrders {
  settings: Settings;
  /** Pawl's own server. Null: use Temporal's standard configuration. */
  temporalAddress: string | null;
  /** Set by `pawl worker`. */
  worker?: WorkerOptions;
  temporalUiUrl: string | null;
}

export type WorkerReport =
  { kind: 'ready'; port: number; role: ServiceFile['role'] } | { kind: 'failed'; message: string };
