/** The worker process: Temporal's worker, the HTTP API, and the upkeep of runs. */

import { once } from 'node:events';
import type { Server } from 'node:net';
import { join } from 'node:path';
import { createAdaptorServer } from '@hono/node-server';
import { Client } from '@temporalio/client';
import {
  DefaultLogger,
  makeTelemetryFilterString,
  NativeConnection,
  Runtime,
  Worker,
} from '@temporalio/worker';
import { collectGarbage } from '../activities/housekeeping.ts';
import { createActivities, HEARTBEAT_MS } from '../activities/index.ts';
import type { Services } from '../activities/services.ts';
import { Slots } from '../activities/slots.ts';
import { Tenancy } from '../activities/tenancy.ts';
import { verifyRun } from '../activities/verify.ts';
import { engineCalls } from '../engine/calls.ts';
import type { EngineContext } from '../engine/context.ts';
import { Dispatcher } from '../engine/triggers/dispatcher.ts';
import { builtFile, thisBuild } from '../protocol/build.ts';
import { messageOf, PawlError } from '../protocol/errors.ts';
import { environmentOf, Home } from '../protocol/home.ts';
import { createApp } from '../server/app.ts';
import { Store } from '../store/store.ts';
import { useLaunchers } from '../system/launchers.ts';
import { apiAddress } from './address.ts';
import { maxAgentsOf } from './limits.ts';
import { createLog } from './log.ts';
import type { WorkerOrders, WorkerReport } from './messages.ts';
import { addSearchAttributes, raiseRetention } from './namespace.ts';
import { LOOPBACK, listenAt } from './ports.ts';
import { configuredTemporal } from './temporal-config.ts';
import { keepUp, releaseLostSteps, retentionOf } from './upkeep.ts';

/** Long enough for every agent to be ended, and for Temporal to be told. */
const STOP_PATIENCE_MS = 12_000;

const log = createLog('worker');
const stopping = new AbortController();

async function main(): Promise<void> {
  const home = Home.from(process.env);
  const workerEnv = environmentOf(process.env);
  const retention = retentionOf(workerEnv);
  const agents = new Slots(maxAgentsOf(workerEnv));
  const dispatcher = new Dispatcher(agents.size);
  useLaunchers(join(home.path, 'launchers'));
  installRuntime();
  const store = await Store.open(
    workerEnv.PAWL_DATABASE_URL ? { url: workerEnv.PAWL_DATABASE_URL } : home.storeFile,
  );
  const [orders] = (await ordered) as [WorkerOrders];
  const { settings, temporalUiUrl } = orders;

  const { connection, namespace } = await connect(orders);
  if (orders.temporalAddress) await raiseRetention(connection, namespace);
  const searchable = await addSearchAttributes(connection, namespace, log);
  // The store is this home's, so no other home's worker may take its runs.
  const taskQueue = `pawl-${settings.id}`;
  const services: Services = {
    home,
    store,
    log,
    tenancy: new Tenancy(),
    agents,
    engine: engineCalls(() => engine),
    workerEnv,
    taskQueue,
    searchable,
  };
  const engine: EngineContext = {
    verify: (run, env, signal) => verifyRun(services, run, env, signal),
    collectGarbage: ({ dryRun, worktreesAfterMs, outputAfterMs = retention.outputAfterMs }) =>
      collectGarbage(services, { worktreesAfterMs, outputAfterMs }, dryRun),
    home,
    store,
    url: '',
    dispatch: () => dispatcher.wake(),
    build: thisBuild(),
    log,
    temporal: new Client({ connection, namespace }),
    taskQueue,
    temporalUiUrl,
    workerEnv,
  };

  await releaseLostSteps(engine);
  const worker = await Worker.create({
    connection,
    namespace,
    taskQueue,
    workflowBundle: { codePath: builtFile('workflow-bundle.js') },
    activities: createActivities(services),
    maxConcurrentActivityTaskExecutions: 1000,
    maxHeartbeatThrottleInterval: HEARTBEAT_MS / 2,
    // How long a run's next decision waits for a worker that has died.
    stickyQueueScheduleToStartTimeout: '2s',
  });
  const address = apiAddress(workerEnv);
  const server = createAdaptorServer(createApp(engine, { ...settings, ...address, log })) as Server;
  const port = await listenAt(server, address, settings.ports.api);
  engine.url = `http://${LOOPBACK}:${port}`;

  await worker.runUntil(async () => {
    report({ kind: 'ready', port });
    await Promise.all([
      keepUp(engine, services, retention, stopping.signal),
      dispatcher.run(engine, stopping.signal),
    ]);
  });
  await store.close();
}

async function connect({ temporalAddress }: WorkerOrders) {
  const config = temporalAddress ? { connectionOptions: { address: temporalAddress } } : configuredTemporal();
  try {
    return {
      connection: await NativeConnection.connect(config?.connectionOptions),
      namespace: config?.namespace ?? 'default',
    };
  } catch (error) {
    const advice =
      "Check that it is up, or unset TEMPORAL_ADDRESS and Temporal's profile to have Pawl run its own.";
    throw new PawlError(
      'unavailable',
      `Could not reach Temporal at ${config?.connectionOptions.address}. ${advice}\n${messageOf(error)}`,
    );
  }
}

function installRuntime(): void {
  const logger = new DefaultLogger('WARN', ({ level, message, meta }) =>
    log[level === 'ERROR' ? 'error' : 'warn']({ from: 'sdk', ...meta, taskToken: undefined }, message),
  );
  const logging = { filter: makeTelemetryFilterString({ core: 'WARN' }), forward: {} };
  Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging } });
}

function report(message: WorkerReport, then = () => {}): void {
  if (process.connected) process.send?.(message, then);
  else then();
}

/** The main process starts another worker, and the runs carry on there. */
function crash(error: unknown): void {
  log.fatal({ err: error }, 'the worker cannot go on');
  report({ kind: 'failed', message: messageOf(error) }, () => process.exit(1));
}

function stop(): void {
  stopping.abort();
  setTimeout(() => process.exit(1), STOP_PATIENCE_MS);
}

const ordered = once(process, 'message');
process.on('SIGTERM', stop).on('SIGINT', stop).on('disconnect', stop).on('uncaughtException', crash);
main().then(() => process.exit(0), crash);
