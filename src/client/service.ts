/** Finds the service of a home on this machine, and starts, replaces or stops it. */
import { type ChildProcess, fork } from 'node:child_process';
import { closeSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { request } from 'node:http';
import { resolve } from 'node:path';
import { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { builtFile, thisBuild } from '../protocol/build.ts';
import { messageOf, PawlError, unlessThrown } from '../protocol/errors.ts';
import type { WorkerOptions } from '../protocol/fleet.ts';
import { hold, holds, isAlive, isHeld, letGo } from '../protocol/holders.ts';
import type { Build, Finding, Home, ServiceFile, ServiceMessage } from '../protocol/home.ts';
import { PawlClient } from './client.ts';
import type { Fetch } from './transport.ts';

/** Another command may be installing Temporal. */
const START_PATIENCE_MS = 12 * 60_000;
const HEALTH_PATIENCE_MS = 10_000;
const STOP_PATIENCE_MS = 30_000;
const POLL_MS = 50;
const RELAUNCH_MS = 2000;

export class LocalService {
  private owner?: number;

  constructor(
    private readonly home: Home,
    /** Told of anything slow or surprising. */
    private readonly onProgress: (message: string) => void = () => {},
  ) {}

  /** A client of the service, which is started if need be, and again if it is killed. */
  async connect(): Promise<PawlClient> {
    const { url, controlToken } = await this.up();
    const reconnect = async () => {
      // A service that was killed leaves its file. One that was stopped is meant to stay so.
      if (!this.read())
        throw new PawlError(
          'unavailable',
          'The service was stopped. Live runs carry on at the next `pawl up`.',
        );
      const service = await this.ensure();
      return { url: service.url, token: service.controlToken };
    };
    return new PawlClient({ url, token: controlToken, reconnect, fetch: loopbackFetch });
  }

  /** From now on the service is needed only until `release`, or until that process is gone, however it went. */
  lastOnlyAsLongAs(pid: number): void {
    this.owner = pid;
  }

  /** Waits for the service to stop, unless another command needs it. Whether it has stopped. */
  async release(): Promise<boolean> {
    if (!this.owner) return false;
    letGo(this.home, this.owner);
    for (const deadline = Date.now() + STOP_PATIENCE_MS; Date.now() < deadline; await sleep(POLL_MS)) {
      if (isHeld(this.home)) return false;
      const pid = readJson<number>(this.home.pidFile);
      if (pid === undefined) return true;
      if (!isAlive(pid)) break;
    }
    await this.down();
    return true;
  }

  /** Replaces a service of an older Pawl. Its runs carry on in the new one. */
  async up(): Promise<ServiceFile> {
    const service = await this.ensure();
    // A fleet's worker is its operator's to restart. What would take its place takes no runs.
    if (service.role === 'worker' || !isOlder(service.build, thisBuild())) return service;
    this.onProgress(`Replacing the service that an older build of Pawl (${service.build.version}) started.`);
    await this.down();
    return this.ensure();
  }

  /** Starts the service with this terminal as its log. It ends when `child` does. */
  async upInForeground(worker?: WorkerOptions): Promise<{ service: ServiceFile; child: ChildProcess }> {
    // Any command starts a server in the background, which a worker takes the place of.
    if (worker && this.read()?.role === 'server') await this.down();
    const { message, child } = await this.run('start', {
      attached: true,
      worker,
    });
    const service = this.read();
    if (message.kind === 'ready' && service) return { service, child };
    throw new PawlError('conflict', 'The service is running already. Stop it with `pawl down` first.');
  }

  /** Whether it was running. */
  async down(): Promise<boolean> {
    const { message } = await this.run('stop');
    return message.kind === 'stopped' && message.wasRunning;
  }

  /** It takes effect at once, whether the service is up or not. */
  async replaceTokens(): Promise<void> {
    // A service of an older Pawl would keep its own.
    if (await this.find()) await this.up();
    await this.run('tokens');
  }

  async examine(): Promise<Finding[]> {
    const { message } = await this.run('doctor');
    return message.kind === 'examined' ? message.findings : [];
  }

  /** The service, if it is up and answers. */
  async find(): Promise<ServiceFile | undefined> {
    const service = this.read();
    if (!service || !isAlive(service.pid)) return undefined;
    const health = await this.reader(service)
      .health(AbortSignal.timeout(HEALTH_PATIENCE_MS))
      .catch(() => undefined);
    return health?.build ? service : undefined;
  }

  /** Unlike `connect`, it never starts or replaces a service. */
  reader({ url, readToken: token }: ServiceFile): PawlClient {
    return new PawlClient({ url, token, fetch: loopbackFetch });
  }

  /** Of several commands that race to start it, one takes the lock and the others wait for its service. */
  private async ensure(): Promise<ServiceFile> {
    const deadline = Date.now() + START_PATIENCE_MS;
    for (let launched = 0; Date.now() < deadline; await sleep(POLL_MS)) {
      let service = await this.find();
      if (!service && Date.now() - launched > RELAUNCH_MS) {
        await this.run('start');
        launched = Date.now();
        service = await this.find();
      }
      if (!service) continue;
      // If a lasting service has to be replaced, so must the next one last.
      if (holds(this.home, service.pid)) this.owner = undefined;
      hold(this.home, this.owner ?? service.pid);
      // A service hides its file before it last looks for holders, so one of the two sees the other.
      if (this.read()?.pid === service.pid) return service;
    }
    throw new PawlError(
      'unavailable',
      `The service does not answer. See ${this.home.logFile}, and try \`pawl down\`.`,
    );
  }

  /** Runs the service's program until it has something to report. */
  private run(
    command: 'start' | 'stop' | 'doctor' | 'tokens',
    { attached = false, worker }: { attached?: boolean; worker?: WorkerOptions } = {},
  ) {
    const background = command === 'start' && !attached;
    const log = background ? this.openLog() : 2;
    const { PAWL_TEMPORAL_BIN } = process.env;
    const args = [command, `${this.owner ?? ''}`, worker ? JSON.stringify(worker) : ''];
    const child = fork(builtFile('service.js'), args, {
      cwd: '/',
      env: {
        ...process.env,
        PAWL_HOME: this.home.path,
        PAWL_TEMPORAL_BIN: PAWL_TEMPORAL_BIN && resolve(PAWL_TEMPORAL_BIN),
      },
      execArgv: [],
      detached: background,
      stdio: ['ignore', log, log, 'ipc'],
    });
    if (background) closeSync(log);
    return new Promise<{ message: ServiceMessage; child: ChildProcess }>((done, fail) => {
      const died = () =>
        fail(new PawlError('unavailable', `The service died as it started. See ${this.home.logFile}.`));
      child.once('error', fail).once('disconnect', died);
      child.on('message', (message: ServiceMessage) => {
        if (message.kind === 'progress') return this.onProgress(message.message);
        child.off('disconnect', died).disconnect();
        if (background) child.unref();
        if (message.kind === 'failed') fail(new PawlError('unavailable', message.message));
        else done({ message, child });
      });
    });
  }

  private openLog(): number {
    try {
      mkdirSync(this.home.path, { recursive: true, mode: 0o700 });
      return openSync(this.home.logFile, 'a', 0o600);
    } catch (error) {
      throw new PawlError(
        'bad-request',
        `Pawl cannot write to its home (${messageOf(error)}). Set PAWL_HOME to a folder of yours.`,
      );
    }
  }

  private read(): ServiceFile | undefined {
    return readJson(this.home.serviceFile);
  }
}

function readJson<T>(path: string): T | undefined {
  return unlessThrown(() => JSON.parse(readFileSync(path, 'utf8')) as T);
}

function isOlder(theirs: Build, ours: Build): boolean {
  const order = theirs.version.localeCompare(ours.version, 'en', { numeric: true });
  return order < 0 || (order === 0 && theirs.id !== ours.id);
}

/** Loading Node's own `fetch` would double the time of a short command. */
const loopbackFetch: Fetch = (url, { body, ...options }) =>
  new Promise((resolve, reject) => {
    // A connection of its own: one that is kept open can be closed by the server just as it is used.
    request(url, { ...options, agent: false }, (response) =>
      resolve({
        ok: (response.statusCode ?? 500) < 300,
        json: () => json(response),
        get body() {
          return Readable.toWeb(response) as ReadableStream<Uint8Array>;
        },
      }),
    )
      .on('error', reject)
      .end(body);
  });
