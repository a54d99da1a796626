/** The worker process: Temporal's worker, the HTTP API, and the upkeep of runs. */

import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import type { Server } from 'node:http';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { createAdaptorServer } from '@hono/node-server';
import { Client } from '@temporalio/client';
import { DefaultLogger, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import { ALONE } from '../activities/alone.ts';
import { LateSpend } from '../activities/attempt/late-spend.ts';
import { openPullRequests } from '../activities/delivery/max-open.ts';
import { verifyRun } from '../activities/gates/verify.ts';
import { collectGarbage } from '../activities/housekeeping/index.ts';
import { findOrphans } from '../activities/housekeeping/orphans.ts';
import { ActivityLock, Slots } from '../activities/locks.ts';
import { salvageRun } from '../activities/run/finish.ts';
import type { Services } from '../activities/services.ts';
import { engineCalls } from '../engine/calls.ts';
import type { EngineContext } from '../engine/context.ts';
import { Dispatcher } from '../engine/triggers/dispatcher.ts';
import { watchTicks } from '../engine/triggers/missed.ts';
import { notePortLost } from '../engine/triggers/webhook.ts';
import { joinFleet } from '../fleet/index.ts';
import { loadAnswers, saveAnswers } from '../forges/answers.ts';
import { thisBuild } from '../protocol/build.ts';
import { messageOf, unlessThrown } from '../protocol/errors.ts';
import { environmentOf, Home } from '../protocol/home.ts';
import { oneMachine } from '../run/hosting.ts';
import { createApp } from '../server/app.ts';
import { Store } from '../store/store.ts';
import { removeTree } from '../system/files.ts';
import { recoverUpdates } from '../system/git/update.ts';
import { apiAddress, apiUrl, listenAt } from './address.ts';
import { createLog } from './log.ts';
import { pollDuring } from './pollers.ts';
import { chosenTokens, currentTokens, maxAgentsOf } from './settings.ts';
import type { WorkerOrders, WorkerReport } from './supervisor.ts';
import { startTelemetry } from './telemetry/index.ts';
import { addSearchAttributes, connectTemporal, raiseRetention } from './temporal-connection.ts';
import { keepUp, releaseLostSteps, retentionOf } from './upkeep.ts';

/** Long enough for every agent to be ended, and for Temporal to be told. */
const STOP_PATIENCE_MS = 12_000;

/** Longer than clients and proxies keep an idle connection. An action sent on one that is being closed is lost, and never repeated. */
const KEEP_ALIVE_MS = 11 * 60_000;

/** The worker's start and its first run's, which a collection of garbage would slow. */
const WARM_UP_MS = 3000;

const log = createLog('worker');
const stopping = new AbortController();

process.on('SIGTERM', stop).on('SIGINT', stop).on('disconnect', stop).on('uncaughtException', crash);
main(once(process, 'message')).then(() => process.exit(0), crash);

async function main(ordered: Promise<unknown[]>): Promise<void> {
  const home = Home.from(process.env);
  const workerEnv = environmentOf(process.env);
  removeTree(home.temporaryDir);
  mkdirSync(home.temporaryDir, { recursive: true, mode: 0o700 });
  process.env.TMPDIR = home.temporaryDir;
  const retention = retentionOf(workerEnv);
  const agents = new Slots(maxAgentsOf(workerEnv));
  const dispatcher = new Dispatcher(agents.size, (plan, order) => openPullRequests(services, plan, order));
  installRuntime();
  keepHeapTight();
  const store = await Store.open(
    workerEnv.PAWL_DATABASE_URL ? { url: workerEnv.PAWL_DATABASE_URL } : home.storeFile,
  );
  const [orders] = (await ordered) as [WorkerOrders];
  const { settings, temporalUiUrl } = orders;

  const temporal = await connectTemporal(orders.temporalAddress);
  const { connection, namespace, namespaceId } = temporal;
  if (orders.temporalAddress) await raiseRetention(connection, namespace);
  const searchable = await addSearchAttributes(connection, namespace, log);
  const homeId = settings.id;
  const tokens = () => {
    const current = currentTokens(home);
    // From there they are masked, and kept from agents.
    Object.assign(workerEnv, chosenTokens(current));
    return current;
  };
  tokens();
  // A SQLite store is this home's, so no other home's worker may take its runs.
  const {
    kind,
    hosting,
    role = ALONE,
  } = store.dialect === 'sqlite'
    ? { kind: 'alone' as const, hosting: oneMachine(homeId) }
    : await joinFleet({ home, homeId, store, env: workerEnv, namespaceId, worker: orders.worker });
  const telemetry = await startTelemetry(store, workerEnv);
  const services: Services = {
    home,
    store,
    log,
    activityLock: new ActivityLock(),
    lateSpend: new LateSpend(home, store, log),
    agents,
    engine: engineCalls(() => engine),
    workerEnv,
    hosting,
    searchable,
  };
  const engine: EngineContext = {
    verify: (run, env, signal) => verifyRun(services, run, env, signal),
    salvage: (runId) => salvageRun(services, runId),
    collectGarbage: ({ dryRun, ...asked }) =>
      collectGarbage(
        services,
        role,
        { ...retention, settledAfterMs: asked.worktreesAfterMs, ...asked, orphans: true },
        dryRun,
      ),
    orphanedWorktrees: () => findOrphans(services),
    home,
    store,
    url: '',
    dispatch: () => dispatcher.wake(),
    build: thisBuild(),
    log,
    temporal: new Client({ connection, namespace }),
    hosting,
    metrics: () => telemetry.metrics.scrape(engine),
    temporalUiUrl,
    workerEnv,
  };

  await recoverUpdates({ home, env: workerEnv, log });
  loadAnswers(home.forgeAnswersFile, engine.build.id);
  stopping.signal.addEventListener('abort', () =>
    unlessThrown(() => saveAnswers(home.forgeAnswersFile, engine.build.id)),
  );

  const address = apiAddress(workerEnv);
  const server = createAdaptorServer(createApp(engine, { tokens, ...address, log })) as Server;
  server.keepAliveTimeout = KEEP_ALIVE_MS;
  const port = await listenAt(server, address, settings.ports.api);
  engine.url = apiUrl(address, port);
  const last = settings.ports.api;
  if (kind === 'alone' && address.port === undefined && last && last !== port)
    await notePortLost(engine, last);

  if (kind === 'server') {
    report({ kind: 'ready', port, role: kind });
    if (!stopping.signal.aborted) await once(stopping.signal, 'abort');
  } else {
    void services.lateSpend.recover();
    await releaseLostSteps(engine, role.hostId);
    await pollDuring(temporal, role.queues(services), telemetry.interceptor, async () => {
      report({ kind: 'ready', port, role: kind });
      await Promise.all([
        keepUp(engine, services, role, retention, stopping.signal),
        dispatcher.run(engine, stopping.signal),
        watchTicks(engine, stopping.signal),
      ]);
    });
  }
  await telemetry.close();
  await store.close();
}

function installRuntime(): void {
  const logger = new DefaultLogger('WARN', ({ level, message, meta }) => {
    // A fleet host's own queue is meant to have none.
    if (message.startsWith('No workflows registered')) return;
    log[level === 'ERROR' ? 'error' : 'warn']({ from: 'sdk', ...meta, taskToken: undefined }, message);
  });
  const logging = { filter: makeTelemetryFilterString({ core: 'WARN' }), forward: {} };
  Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging } });
}

/** V8 would let garbage, and the native memory that it holds, pile up for thousands of turns. */
function keepHeapTight(): void {
  setTimeout(() => {
    setFlagsFromString('--heap-growing-percent=30');
    // The first limit is a fixed one, and far higher. Only a full collection puts one of that percentage in its place.
    setFlagsFromString('--expose-gc');
    runInNewContext('globalThis.gc?.()');
  }, WARM_UP_MS).unref();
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
