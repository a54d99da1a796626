/** The service's main process. It stays small: it starts Temporal and the worker, and starts them again when they die. */
import { type ChildProcess, fork } from 'node:child_process';
import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { builtFile, thisBuild } from '../protocol/build.ts';
import { PawlError } from '../protocol/errors.ts';
import type { WorkerOptions } from '../protocol/fleet.ts';
import type { Environment, Home, ServiceFile, Settings } from '../protocol/home.ts';
import { writeJson } from '../system/files.ts';
import { endMarked, newMark, ownerPrefix, withMark } from '../system/owners.ts';
import { apiAddress, apiUrl, LOOPBACK } from './address.ts';
import { currentTokens, loadSettings, savePorts } from './settings.ts';
import { configuredTemporal, findTemporal, installTemporal } from './temporal-program.ts';
import { type ServerOptions, startTemporal, type TemporalPorts } from './temporal-server.ts';

const MAX_RESTART_DELAY_MS = 10_000;

function ownerOf(home: Home, part: 'worker' | 'temporal'): string {
  return `${home.path}\0\0${part}`;
}

/** Ends whatever a service of this home has started, agents included. Call with the home's lock held. */
export async function endServiceProcesses(home: Home): Promise<void> {
  await endMarked(ownerPrefix(ownerOf(home, 'worker')));
  await endMarked(ownerPrefix(ownerOf(home, 'temporal')));
}

/** What this process tells a worker, which answers with a report. */
export interface WorkerOrders {
  settings: Pick<Settings, 'id' | 'ports'>;
  /** Pawl's own server. Null: use Temporal's standard configuration. */
  temporalAddress: string | null;
  /** Set by `pawl worker`. */
  worker?: WorkerOptions;
  temporalUiUrl: string | null;
}

export type WorkerReport =
  { kind: 'ready'; port: number; role: ServiceFile['role'] } | { kind: 'failed'; message: string };

interface WorkerProcess {
  child: ChildProcess;
  reported: Promise<WorkerReport>;
  exited: Promise<unknown>;
  orders?: WorkerOrders;
}

export class Supervisor {
  private readonly settings: Settings;
  private readonly external = configuredTemporal()?.connectionOptions.address;
  private worker?: WorkerProcess;
  private stopping = false;

  constructor(
    private readonly home: Home,
    private readonly env: Environment,
    private readonly log: Logger,
    private readonly workerOptions?: WorkerOptions,
  ) {
    this.settings = loadSettings(home, env);
  }

  async start(progress: (message: string) => void): Promise<void> {
    await endServiceProcesses(this.home);
    const program = this.external
      ? undefined
      : (findTemporal(this.env) ?? (await installTemporal(this.env, progress)));
    // The worker loads its code while Temporal starts.
    const worker = this.forkWorker();
    await this.runWorker(program ? await this.startBeside(worker, program) : worker);
  }

  /**
   * Temporal serves for most of a second before it says so, since it first hashes its own program.
   * The worker sets itself up in that time, and takes runs. If that comes to nothing, this gives another worker.
   */
  private async startBeside(worker: WorkerProcess, program: string): Promise<WorkerProcess> {
    let early: TemporalPorts | undefined;
    const servedAt = async (ports: TemporalPorts) =>
      early === ports && (await worker.reported).kind === 'ready';
    const ports = await this.runTemporal(program, (opened) => {
      early ??= opened;
      this.order(worker, early);
      return servedAt(opened);
    });
    if (!early || (await servedAt(ports)) || this.stopping) return worker;
    await endMarked(ownerPrefix(ownerOf(this.home, 'worker')));
    return this.forkWorker();
  }

  /** The worker goes first, since it needs Temporal to hand its steps back. */
  async stop(): Promise<void> {
    this.stopping = true;
    const { worker } = this;
    const wasReady = await Promise.race([
      worker?.reported.then(({ kind }) => kind === 'ready'),
      sleep(0, false),
    ]);
    rmSync(this.home.serviceFile, { force: true });
    worker?.child.kill(wasReady ? 'SIGTERM' : 'SIGKILL');
    await worker?.exited;
    await endServiceProcesses(this.home);
  }

  private async runTemporal(
    program: string,
    onListening?: ServerOptions['onListening'],
  ): Promise<TemporalPorts> {
    const { home, env, log, settings } = this;
    const { child, ports } = await startTemporal(
      { program, home, owner: ownerOf(home, 'temporal'), env, log, onListening },
      settings.ports,
    );
    Object.assign(settings.ports, ports);
    child.exited.then(() =>
      this.restart('Temporal', async () => {
        await this.runTemporal(program);
        const moved =
          ports.temporal !== settings.ports.temporal || ports.temporalUi !== settings.ports.temporalUi;
        // The worker knows only the old address; the next one is given the new.
        if (moved) this.worker?.child.kill('SIGKILL');
      }),
    );
    return ports;
  }

  private forkWorker(): WorkerProcess {
    // In a group of its own, so that Ctrl-C reaches only this process, which then stops things in order.
    const child = fork(builtFile('worker.js'), {
      env: withMark(this.env, newMark(ownerOf(this.home, 'worker'))),
      detached: true,
    });
    const exited = new Promise((resolve) => child.once('exit', resolve).on('error', resolve));
    const reported = new Promise<WorkerReport>((resolve) => {
      child.once('message', resolve);
      exited.then(() =>
        resolve({ kind: 'failed', message: `The worker died as it started. See ${this.home.logFile}.` }),
      );
    });
    this.worker = { child, reported, exited };
    return this.worker;
  }

  /** A worker takes only its first orders. */
  private order(worker: WorkerProcess, ports: Partial<TemporalPorts>): WorkerOrders {
    if (worker.orders) return worker.orders;
    const { settings, external } = this;
    worker.orders = {
      settings: { id: settings.id, ports: settings.ports },
      temporalAddress: external ? null : `${LOOPBACK}:${ports.temporal}`,
      temporalUiUrl: external
        ? (this.env.PAWL_TEMPORAL_UI_URL?.replace(/\/+$/, '') ?? null)
        : `http://${LOOPBACK}:${ports.temporalUi}`,
      worker: this.workerOptions,
    };
    worker.child.send(worker.orders, () => {});
    return worker.orders;
  }

  private async runWorker(worker: WorkerProcess): Promise<void> {
    const { home, settings, external } = this;
    const { reported, exited } = worker;
    const { temporalUiUrl } = this.order(worker, settings.ports);
    const report = await reported;
    if (report.kind === 'failed') throw new PawlError('unavailable', report.message);
    if (this.stopping) return;

    settings.ports.api = report.port;
    savePorts(home, settings.ports);
    const addresses = {
      url: apiUrl(apiAddress(this.env), report.port),
      temporalAddress: external ?? `${LOOPBACK}:${settings.ports.temporal}`,
      temporalUiUrl,
    };
    writeJson(home.serviceFile, {
      pid: process.pid,
      role: report.role,
      ...addresses,
      ...currentTokens(home),
      build: thisBuild(),
    } satisfies ServiceFile);
    this.log.info(addresses, 'the service is up');

    exited.then(() =>
      this.restart('the worker', async () => {
        // Its agents would go on spending, with nobody to count it.
        await endMarked(ownerPrefix(ownerOf(home, 'worker')));
        await this.runWorker(this.forkWorker());
      }),
    );
  }

  private async restart(name: string, start: () => Promise<void>): Promise<void> {
    for (let delay = 100; !this.stopping; delay = Math.min(delay * 2, MAX_RESTART_DELAY_MS)) {
      this.log.warn(`starting ${name} again`);
      try {
        return await start();
      } catch (error) {
        this.log.error({ err: error }, `${name} did not start`);
        await sleep(delay);
      }
    }
  }
}
