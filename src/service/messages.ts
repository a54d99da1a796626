/** What the service's main process and its worker say to each other. */
import type { Settings } from '../protocol/home.ts';

export interface WorkerOrders {
  settings: Settings;
  /** Pawl's own server. Null: use Temporal's standard configuration. */
  temporalAddress: string | null;
  temporalUiUrl: string | null;
}

export type WorkerReport = { kind: 'ready'; port: number } | { kind: 'failed'; message: string };
