/** A fleet's worker takes tasks from two queues: the one that all share, and its own as a host. */
import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, Context } from '@temporalio/activity';
import type { WorkerTuner } from '@temporalio/worker';
import { createActivities, HEARTBEAT_MS } from '../activities/index.ts';
import type { Role } from '../activities/role.ts';
import type { Services } from '../activities/services.ts';
import { messageOf, PawlError, Unreachable } from '../protocol/errors.ts';
import type { Activities, Setback } from '../protocol/workflow.ts';
import { queueOf } from '../run/hosting.ts';
import { LeaseLost } from '../store/store.ts';
import { arrive, assertHost, removeAbandoned } from './arrive.ts';
import { chooseHost, placeRun } from './placement.ts';
import type { Member } from './workers.ts';
import type { PlaceOrder } from './workflow.ts';

type Activity = (...args: unknown[]) => Promise<unknown>;

/** The run stays locked meanwhile. */
const ASK_MS = 5000;
/** In gRPC. */
const NOT_FOUND = 5;
const LOOK_AGAIN_MS = 250;

const currentRun = () => Context.current().info.workflowExecution?.workflowId ?? '';

export function workerRole(member: Member): Role {
  return {
    hostId: member.id,
    queues: (services) => [
      {
        taskQueue: services.hosting.taskQueue,
        activities: sharedActivities(services, member),
        maxConcurrentActivityTaskExecutions: undefined,
        tuner: whileInTouch(member),
        // Each open poll of a frozen host swallows one task, and so delays a takeover by that task's timeout.
        maxConcurrentWorkflowTaskPolls: 2,
        maxConcurrentActivityTaskPolls: 1,
      },
      {
        taskQueue: queueOf(member.id),
        activities: activitiesWith(services, (name) =>
          asHost(services, member, currentRun(), name === 'finishRun'),
        ),
      },
    ],
    // Every worker sees that the run has ended, and its host acts on it.
    async servicesToEnd(services, runId) {
      const host = await services.store.change(runId, (tx) => chooseHost(tx, member, { ending: true }));
      return host === member.id ? asHost(services, member, runId, true) : undefined;
    },
    keepUp: ({ log }, signal) => member.reportUntil(signal, log),
    removeAbandoned: (services, time) => removeAbandoned(services, member.id, time),
  };
}

export function sharedActivities(services: Services, member: Member) {
  const whileAwaited = () => ({ ...services, store: services.store.fenced(currentRun(), assertAwaited()) });
  return {
    ...activitiesWith(services, whileAwaited),
    async placeRun(order: PlaceOrder): Promise<string> {
      const context = Context.current();
      const heartbeat = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
      try {
        return await placeRun(whileAwaited().store, member, currentRun(), order, context.cancellationSignal);
      } catch (error) {
        if (context.cancellationDetails?.cancelRequested) throw context.cancellationSignal.reason;
        const stopped = context.cancellationSignal.aborted || error instanceof LeaseLost;
        const setback: Setback = stopped ? 'Interrupted' : 'Unreachable';
        throw ApplicationFailure.nonRetryable(messageOf(error), error instanceof PawlError ? null : setback);
      } finally {
        clearInterval(heartbeat);
      }
    },
  };
}

/** Each call gets the services that `own` makes for it. */
function activitiesWith(services: Services, own: (name: keyof Activities) => Services) {
  const names = Object.keys(createActivities(services)) as (keyof Activities)[];
  const activity =
    (name: keyof Activities): Activity =>
    (...args) =>
      (createActivities(own(name))[name] as Activity)(...args);
  return Object.fromEntries(names.map((name) => [name, activity(name)]));
}

/**
 * The fence for a call that any worker may take, which has no host or lease to check. A worker that
 * was frozen or cut off still holds such calls, long after Temporal has given them to another.
 */
function assertAwaited(): () => Promise<void> {
  const { client, info } = Context.current();
  const request = { namespace: client.options.namespace, taskToken: info.taskToken };
  const ask = () => client.workflowService.recordActivityTaskHeartbeat(request);
  return () =>
    client.withDeadline(Date.now() + ASK_MS, ask).then(
      () => {},
      (error) => {
        if (error.code === NOT_FOUND) throw new LeaseLost('Temporal no longer waits for this call.');
        throw new Unreachable(`Temporal does not answer: ${messageOf(error)}`);
      },
    );
}

/** Services that work on the run only while this worker is its host. A run can end without its commits at hand. */
function asHost(services: Services, { id }: Member, runId: string, ending: boolean): Services {
  const own: Services = {
    ...services,
    store: services.store.fenced(runId, (run) => assertHost(run, id)),
    admit: () =>
      arrive(own, id, runId).catch((error) => {
        if (!ending) throw error;
        services.log.warn({ runId, err: error }, 'ending a run without its commits');
      }),
  };
  return own;
}

/**
 * A worker that is cut off from the database takes no shared activity. It could only fail them, and
 * Temporal hands an activity first to the worker that has its workflow, so no other would get a try.
 */
function whileInTouch(member: Member): WorkerTuner {
  const usual = { type: 'fixed-size', numSlots: 40 } as const;
  return {
    workflowTaskSlotSupplier: usual,
    localActivityTaskSlotSupplier: usual,
    nexusTaskSlotSupplier: usual,
    activityTaskSlotSupplier: {
      type: 'custom',
      async reserveSlot(_, signal) {
        while (!member.inTouch) await sleep(LOOK_AGAIN_MS, undefined, { signal });
        return {};
      },
      tryReserveSlot: () => (member.inTouch ? {} : null),
      markSlotUsed() {},
      releaseSlot() {},
    },
  };
}
