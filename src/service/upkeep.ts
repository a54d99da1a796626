/** What the worker does beside its activities: keeping the store true to Temporal, and the disk tidy. */

import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, WorkflowNotFoundError } from '@temporalio/client';
import { collectGarbage, FOREVER, type Retention } from '../activities/housekeeping/index.ts';
import type { Role } from '../activities/role.ts';
import { finishRun } from '../activities/run/finish.ts';
import { recordReset } from '../activities/run/reset.ts';
import type { Services } from '../activities/services.ts';
import type { EngineContext } from '../engine/context.ts';
import { type Drift, DriftWatch } from '../engine/drift.ts';
import { restoreFollowers } from '../engine/following.ts';
import { PawlError } from '../protocol/errors.ts';
import type { Environment } from '../protocol/home.ts';
import type { Setback } from '../protocol/workflow.ts';
import { parseDuration } from '../spec/duration.ts';

const RECONCILE_MS = 2000;
/** A look that lists many runs costs more, so a longer pause follows it. */
const RECONCILE_MS_PER_RUN = 20;
const RESTORE_MS = 120_000;
const COLLECT_MS = 3_600_000;
/** `PENDING_ACTIVITY_STATE_SCHEDULED` in Temporal's API. */
const NOT_STARTED = 1;

export function retentionOf(env: Environment): Retention {
  const read = (name: string, usual: string) => {
    const text = env[name] || usual;
    const ms = text === 'forever' ? FOREVER : parseDuration(text);
    if (ms !== undefined) return ms;
    throw new PawlError(
      'bad-request',
      `${name} is "${text}". Write a duration such as ${usual}, or forever.`,
    );
  };
  return {
    worktreesAfterMs: read('PAWL_KEEP_WORKTREES', '7d'),
    outputAfterMs: read('PAWL_KEEP_OUTPUT', '90d'),
    branchesAfterMs: read('PAWL_KEEP_BRANCHES', '14d'),
    // A script may still be at work with the branch of a run that has just ended.
    settledAfterMs: COLLECT_MS,
    forgetAfterMs: read('PAWL_KEEP_RUNS', 'forever'),
  };
}

/**
 * Call before this worker takes any task. Whatever Temporal believes to be under way died with the
 * last worker, and saying so spares each run the wait for a heartbeat that will not come.
 */
export async function releaseLostSteps({ store, temporal }: EngineContext, hostId?: string): Promise<void> {
  const lost = ApplicationFailure.nonRetryable('The worker died.', 'Lost' satisfies Setback);
  const release = async (workflowId: string) => {
    // Or its next decision would first wait for the dead worker, which had it in memory.
    await temporal.workflowService.resetStickyTaskQueue({
      namespace: temporal.options.namespace,
      execution: { workflowId },
    });
    const { raw } = await temporal.workflow.getHandle(workflowId).describe();
    for (const { activityId, state } of raw.pendingActivities ?? []) {
      if (activityId && state !== NOT_STARTED) await temporal.activity.fail({ workflowId, activityId }, lost);
    }
  };
  const working = (await store.runs.list({ live: true })).filter(
    ({ state, busy, host }) => host?.id === hostId && (busy || state === 'running'),
  );
  // One that cannot be released times out instead.
  await Promise.allSettled(working.map(({ id }) => release(id)));
}

async function finishEnded(
  shared: Services,
  role: Role,
  drift: Drift & { kind: 'ended' },
  signal: AbortSignal,
): Promise<void> {
  const { runId, ending } = drift;
  const services = await role.servicesToEnd(shared, runId);
  await services?.activityLock.take(runId, signal, async () => {
    await services.admit?.();
    await finishRun(services, drift, { ending, position: null });
    // No workflow is left to tell it.
    const parent = (await services.store.runs.get(runId))?.parent;
    if (parent) await services.engine.tellParent(parent);
  });
}

/** Until `signal` aborts. */
export async function keepUp(
  engine: EngineContext,
  services: Services,
  role: Role,
  retention: Retention,
  signal: AbortSignal,
) {
  const every = async (pause: () => number, what: string, work: () => Promise<unknown>) => {
    while (!signal.aborted) {
      await work().catch((error) => {
        if (!(error instanceof WorkflowNotFoundError)) services.log.warn({ err: error }, `could not ${what}`);
      });
      await sleep(pause(), undefined, { signal }).catch(() => {});
    }
  };
  const watch = new DriftWatch(engine);
  const reconcile = async () => {
    for await (const drift of watch.look()) {
      if (drift.kind === 'reset') await recordReset(services, drift, drift.lease, drift.standing);
      else await finishEnded(services, role, drift, signal);
    }
  };
  await Promise.all([
    role.keepUp?.(services, signal),
    every(
      () => Math.max(RECONCILE_MS, watch.listed * RECONCILE_MS_PER_RUN),
      'compare the live runs with Temporal',
      reconcile,
    ),
    every(
      () => RESTORE_MS,
      'give each pull request its workflow',
      () => restoreFollowers(engine),
    ),
    every(
      () => COLLECT_MS,
      'clear up after old runs',
      () => collectGarbage(services, role, retention, false),
    ),
  ]);
}
