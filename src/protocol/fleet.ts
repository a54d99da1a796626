/** Hosts that share a Temporal namespace and a PostgreSQL store. */
import * as z from 'zod';
import { absolutePath } from './api.ts';

export const LABEL = /^[A-Za-z0-9][\w.:=/-]{0,62}$/;
export const LABEL_RULE =
  'A label is up to 63 letters, digits and any of _ . : = / -, as in gpu or os=linux.';

export const WORKER_STATES = ['up', 'stopping', 'stopped', 'lost'] as const;

export const workerSchema = z.object({
  id: z.string().describe("Its home's"),
  name: z.string(),
  state: z
    .enum(WORKER_STATES)
    .describe('stopping: it takes no more runs, and keeps its own in case it restarts'),
  runtimes: z.array(z.string()).describe('Those whose programs are on its PATH, and those that need none'),
  labels: z.array(z.string()),
  version: z.string(),
  runs: z.int().describe('The live runs whose worktrees it has'),
  silentMs: z.int().describe('Since it last reported'),
});

export type FleetWorker = z.infer<typeof workerSchema>;

export function isAway({ state }: FleetWorker): boolean {
  return state === 'stopped' || state === 'lost';
}

export const acceptRequestSchema = z.strictObject({
  cwd: absolutePath
    .optional()
    .describe("In a fleet: a folder in any clone of the run's repository, to merge into"),
  conflicts: z.boolean().optional().describe('Merge even if there are conflicts, and leave those to settle'),
});

/** What `pawl worker` was given. */
export interface WorkerOptions {
  name?: string;
  labels: string[];
}
