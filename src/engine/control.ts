/** What a person can tell a live run. Each act is an event, with who did it, before it takes effect. */

import { WorkflowNotFoundError } from '@temporalio/client';
import type * as z from 'zod';
import type { Run, steerRequestSchema } from '../protocol/api.ts';
import { isFinal } from '../protocol/outcomes.ts';
import { winnerOf } from '../run/record.ts';
import { hasChildren } from '../spec/plan.ts';
import type { RunTransaction } from '../store/store.ts';
import { MESSAGES } from '../workflows/messages.ts';
import type { EngineContext } from './context.ts';
import { findRun, getRun, maskFor } from './runs.ts';

const RESUME_PATIENCE_MS = 5000;

/** Asks, and returns at once. Cancelling a run that has ended changes nothing. */
export async function cancelRun(context: EngineContext, ref: string, by: string): Promise<Run> {
  const { id } = await findRun(context, ref);
  const live = await context.store.change(
    id,
    (tx) => !isFinal(tx.run.state) && tx.apply({ kind: 'cancelAsked', by }),
  );
  if (live) await context.temporal.workflow.getHandle(id).cancel().catch(unlessEnded);
  return getRun(context, id);
}

/** After the current step. */
export function pauseRun(context: EngineContext, ref: string, by: string): Promise<Run> {
  return control(context, ref, acting('pause', by));
}

/** Stops the current step now, and pauses. On resume the step is taken up again. */
export function interruptRun(context: EngineContext, ref: string, by: string): Promise<Run> {
  return control(context, ref, acting('interrupt', by));
}

export async function resumeRun(context: EngineContext, ref: string, by: string): Promise<Run> {
  const { id } = await control(context, ref, acting('resume', by));
  const moving = async () => ((await findRun(context, id)).state === 'paused' ? undefined : true);
  await context.store.until(id, moving, AbortSignal.timeout(RESUME_PATIENCE_MS));
  return getRun(context, id);
}

export async function steerRun(
  context: EngineContext,
  ref: string,
  { text: written, by, now }: z.output<typeof steerRequestSchema>,
): Promise<Run> {
  const run = await findRun(context, ref);
  const text = (await maskFor(context, run))(written);
  return control(context, run.id, async (tx) => {
    // A gate has no prompt, so stopping one would gain nothing.
    const step = now ? await tx.steps.latest(run.id) : undefined;
    const interrupts = step?.state.next.kind === 'step' && !step.outcome;
    tx.apply({ kind: 'steered', by, text, interrupts });
    return interrupts ? ['interrupt'] : [];
  });
}

/** Records an act, and names the signals that carry it out. */
type Act = (tx: RunTransaction) => Promise<('pause' | 'interrupt' | 'resume')[]>;

function acting(act: 'pause' | 'interrupt' | 'resume', by: string): Act {
  return async (tx) => {
    tx.apply({ kind: 'controlled', act, by });
    return act === 'interrupt' ? ['pause', act] : [act];
  };
}

async function control(context: EngineContext, ref: string, act: Act): Promise<Run> {
  const { id } = await findRun(context, ref);
  const [{ pausing, held, candidates }, [first, ...rest]] = await context.store.change(
    id,
    async (tx) => [tx.run, await act(tx)] as const,
  );
  const handle = context.temporal.workflow.getHandle(id);
  try {
    if (first) await handle.signal(MESSAGES[first]).catch(unlessEnded);
  } catch (error) {
    await context.store.apply(id, { kind: 'controlLost', pausing, held });
    throw error;
  }
  for (const signal of rest) await handle.signal(MESSAGES[signal]).catch(unlessEnded);
  if (!winnerOf({ candidates })) await passOn(context, id, act);
  // It would otherwise not pause before a child has ended.
  if (first === 'pause' && (await mayAwaitChildren(context, id)))
    await handle.signal(MESSAGES.childEnded).catch(unlessEnded);
  return getRun(context, id);
}

/** What a run is told, each of its children is. One may end meanwhile. */
async function passOn(context: EngineContext, parent: string, act: Act): Promise<void> {
  for (const { id } of await context.store.runs.list({ parent, live: true }))
    await control(context, id, async (tx) => (isFinal(tx.run.state) ? [] : act(tx)));
}

async function mayAwaitChildren({ store }: EngineContext, id: string): Promise<boolean> {
  const run = await store.runs.get(id);
  return run !== undefined && hasChildren(await store.blobs.plan(run.plan));
}

export function unlessEnded(error: unknown): void {
  if (!(error instanceof WorkflowNotFoundError)) throw error;
}
