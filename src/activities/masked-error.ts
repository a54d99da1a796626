import { createMask, type Mask } from '../protocol/secrets.ts';
import { maskOfRun } from '../system/run-secrets.ts';
import type { Services } from './services.ts';

/** An error goes to the log and to Temporal's history, and may quote what git or a program printed. */
export async function maskError(services: Services, runId: string, error: unknown): Promise<void> {
  if (!(error instanceof Error)) return;
  // The store may be what has failed.
  const mask = await maskOf(services, runId).catch(() => createMask(services.workerEnv));
  for (const key of Object.getOwnPropertyNames(error)) {
    const value: unknown = Reflect.get(error, key);
    if (typeof value === 'string') Reflect.set(error, key, mask(value));
  }
}

async function maskOf(services: Services, runId: string): Promise<Mask> {
  const run = await services.store.runs.get(runId);
  return run
    ? maskOfRun(services, run, await services.store.blobs.plan(run.plan))
    : createMask(services.workerEnv);
}
