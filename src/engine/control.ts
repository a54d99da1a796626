/** What a person can tell a live run. Each act is an event, with who did it, before it takes effect. */
import { WorkflowNotFoundError } from '@temporalio/client';
import type * as z from 'zod';
import type { Run, steerRequestSchema } from '../protocol/api.ts';
import { PawlError } from '../protocol/errors.ts';
import { isFinal } from '../protocol/outcomes.ts';
import type { MessageName } from '../protocol/workflow.ts';
import type { RunChange } from '../store/store.ts';
import type { EngineContext } from './context.ts';
import { findRun, getRun } from './runs.ts';
import { maskFor } from './secrets.ts';

const MAX_UNHEARD = 20;
const RESUME_PATIENCE_MS = 5000;

/** Asks, and returns at once. Cancelling a run that has ended changes nothing. */
export async function cancelRun(context: EngineContext, ref: string, by: string): Promise<Run> {
  const { id } = await findRun(context, ref);
  const live = await context.store.change(id, (change) => {
    if (isFinal(change.run.state)) return false;
    change.emit('control.cancel', { by });
    change.emit('run.state', { state: 'cancelling' });
    return true;
  });
  if (live) await context.temporal.workflow.getHandle(id).cancel().catch(unlessEnded);
  return getRun(context, id);
}

/** After the current step. */
export function pauseRun(context: EngineContext, ref: string, by: string): Promise<Run> {
  return control(context, ref, (change) => {
    change.emit('control.pause', { by });
    change.run.pausing = change.run.state !== 'paused';
    return ['pause'];
  });
}

/** Stops the current step now, and pauses. On resume the step is taken up again. */
export function interruptRun(context: EngineContext, ref: string, by: string): Promise<Run> {
  return control(context, ref, (change) => {
    change.emit('control.interrupt', { by });
    change.run.pausing = change.run.state !== 'paused';
    return ['pause', 'interrupt'];
  });
}

export async function resumeRun(context: EngineContext, ref: string, by: string): Promise<Run> {
  const { id } = await control(context, ref, (change) => {
    change.emit('control.resume', { by });
    change.run.pausing = false;
    return ['resume'];
  });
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
  return control(context, run.id, async (change) => {
    const { id, steering } = change.run;
    if (steering.length >= MAX_UNHEARD)
      throw new PawlError(
        'conflict',
        `${MAX_UNHEARD} messages wait for the next prompt of ${id}. Try again after it.`,
      );
    steering.push({ text, by });
    change.emit('control.steer', { by, text });
    // A gate has no prompt, so stopping one would gain nothing.
    const step = now ? await change.steps.latest(id) : undefined;
    if (step?.state.next.kind !== 'step' || step.outcome) return [];
    change.emit('control.interrupt', { by });
    return ['interrupt'];
  });
}

/** `record` notes the act, and names the signals that carry it out. */
async function control(
  context: EngineContext,
  ref: string,
  record: (change: RunChange) => MessageName[] | Promise<MessageName[]>,
): Promise<Run> {
  const { id } = await findRun(context, ref);
  const { signals, pausing } = await context.store.change(id, async (change) => {
    const { state, pausing } = change.run;
    if (isFinal(state))
      throw new PawlError('conflict', `${id} has ended: ${state}. \`pawl rerun\` continues from it.`);
    return { signals: await record(change), pausing };
  });
  const handle = context.temporal.workflow.getHandle(id);
  const [first, ...rest] = signals;
  try {
    if (first) await handle.signal(first).catch(unlessEnded);
  } catch (error) {
    // The workflow has heard nothing, so the run must not say that it will pause, or that it will not.
    await context.store.change(id, ({ run }) => {
      run.pausing = pausing && run.state !== 'paused' && !isFinal(run.state);
    });
    throw error;
  }
  for (const signal of rest) await handle.signal(signal).catch(unlessEnded);
  return getRun(context, id);
}

export function unlessEnded(error: unknown): void {
  if (!(error instanceof WorkflowNotFoundError)) throw error;
}
