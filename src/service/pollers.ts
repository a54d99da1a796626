/** Temporal's workers: one for each task queue of the role. */

import { type ActivityInterceptorsFactory, Worker, type WorkerOptions } from '@temporalio/worker';
import { HEARTBEAT_MS } from '../activities/index.ts';
import type { Role } from '../activities/role.ts';
import { builtFile } from '../protocol/build.ts';
import type { Temporal } from './temporal-connection.ts';

/** Takes tasks until `work` is done. */
export async function pollDuring(
  { connection, namespace }: Temporal,
  [first, ...more]: ReturnType<Role['queues']>,
  interceptor: ActivityInterceptorsFactory,
  work: () => Promise<void>,
): Promise<void> {
  const common = {
    connection,
    namespace,
    maxConcurrentActivityTaskExecutions: 1000,
    maxHeartbeatThrottleInterval: HEARTBEAT_MS / 2,
    interceptors: { activity: [interceptor] },
  } satisfies Partial<WorkerOptions>;
  const deciding = {
    workflowBundle: { codePath: builtFile('workflow-bundle.js') },
    // How long a run's next decision waits for a worker that has died. Less makes a busy one replay its runs.
    stickyQueueScheduleToStartTimeout: '5s',
  } satisfies Partial<WorkerOptions>;
  const workers = [await Worker.create({ ...common, ...deciding, ...first })];
  for (const queue of more) workers.push(await Worker.create({ ...common, ...queue }));
  await workers.reduceRight((inner, worker) => () => worker.runUntil(inner), work)();
}
