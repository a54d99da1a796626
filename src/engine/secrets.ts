import type { Environment } from '../protocol/home.ts';
import type { Mask } from '../protocol/secrets.ts';
import type { RunRecord } from '../run/record.ts';
import { maskOfRun } from '../system/run-secrets.ts';
import type { EngineContext } from './context.ts';

/** For what a person says to a run, and for what leaves with its export. Never call it inside a change. */
export async function maskFor(
  context: EngineContext,
  run: RunRecord,
  callerEnv?: Environment,
): Promise<Mask> {
  return maskOfRun(context, run, await context.store.blobs.plan(run.plan), callerEnv);
}
