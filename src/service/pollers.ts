/** Temporal's workers for a role: one for a home on its own, and in a fleet one for the shared queue and one for the host's. */
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type ActivityInterceptorsFactory,
  Worker,
  type WorkerOptions,
  type WorkerTuner,
} from '@temporalio/worker';
import { hostActivities, sharedActivities } from '../activities/fleet/activities.ts';
import { type Member, queueOf } from '../activities/fleet/member.ts';
import { createActivities, HEARTBEAT_MS } from '../activities/index.ts';
import type { Services } from '../activities/services.ts';
import { builtFile } from '../protocol/build.ts';
import type { Temporal } from './temporal-connection.ts';

const LOOK_AGAIN_MS = 250;

/** Takes tasks until `work` is done. */
export async function pollDuring(
  { connection, namespace }: Temporal,
  services: Services,
  interceptor: ActivityInterceptorsFactory,
  work: () => Promise<void>,
): Promise<void> {
  const { member, taskQueue } = services;
  const common = {
    connection,
    namespace,
    maxConcurrentActivityTaskExecutions: 1000,
    maxHeartbeatThrottleInterval: HEARTBEAT_MS / 2,
    interceptors: { activity: [interceptor] },
  } satisfies Partial<WorkerOptions>;
  const deciding = {
    ...common,
    taskQueue,
    workflowBundle: { codePath: builtFile('workflow-bundle.js') },
    // How long a run's next decision waits for a worker that has died. Less makes a busy one replay its runs.
    stickyQueueScheduleToStartTimeout: '5s',
  } satisfies WorkerOptions;
  if (!member)
    return (await Worker.create({ ...deciding, activities: createActivities(services) })).runUntil(work);

  const shared = await Worker.create({
    ...deciding,
    activities: sharedActivities(services, member),
    maxConcurrentActivityTaskExecutions: undefined,
    tuner: whileInTouch(member),
    // Each open poll of a frozen host swallows one task, and so delays a takeover by that task's timeout.
    maxConcurrentWorkflowTaskPolls: 2,
    maxConcurrentActivityTaskPolls: 1,
  });
  const own = await Worker.create({
    ...common,
    taskQueue: queueOf(member.id),
    activities: hostActivities(services, member),
  });
  await shared.runUntil(() => own.runUntil(work));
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
