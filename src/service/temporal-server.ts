/** Temporal's development server, on a file and on loopback. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { PawlError } from '../protocol/errors.ts';
import type { Environment, Home } from '../protocol/home.ts';
import { readLines } from '../system/lines.ts';
import { markedListensOn, ownerPrefix } from '../system/owners.ts';
import { type Child, supervise } from '../system/supervisor.ts';
import { freePort, LOOPBACK, USUAL_PORTS } from './address.ts';

export interface TemporalPorts {
  temporal: number;
  temporalUi: number;
}

export interface ServerOptions {
  program: string;
  home: Home;
  owner: string;
  env: Environment;
  log: Logger;
  /**
   * Called, at most once a try and only on Linux, when the server has opened its port. It may yet fail
   * to start. If this finds that it serves, and the UI has its port too, the banner is not waited for.
   */
  onListening?(ports: TemporalPorts): Promise<boolean>;
}

/** Together these cut the cost of an activity to a fifth. WAL also lets the file survive SIGKILL. */
const TUNING = [
  ['--sqlite-pragma', 'journal_mode=wal'],
  ['--sqlite-pragma', 'synchronous=normal'],
  ['--dynamic-config-value', 'system.enableActivityEagerExecution=true'],
  ['--dynamic-config-value', 'history.transferProcessorMaxPollRPS=1000'],
].flat();

const START_PATIENCE_MS = 90_000;
const TRIES = 4;
const LOOK_MS = 40;

/** On the first free ports among `wanted`, the usual ones, and any. */
export async function startTemporal(options: ServerOptions, wanted: Partial<TemporalPorts>) {
  for (let tried = 1; ; tried++) {
    // Another home may be starting too, and want the same ports, so later tries take any.
    const pick = (name: keyof TemporalPorts) =>
      freePort(tried === 1 ? [wanted[name], USUAL_PORTS[name]] : []);
    const ports = { temporal: await pick('temporal'), temporalUi: await pick('temporalUi') };
    const { child, failure, portTaken } = await launch(options, ports);
    if (failure === undefined) return { child, ports };
    if (tried === TRIES || !portTaken) {
      throw new PawlError(
        'unavailable',
        `The Temporal server (${options.program}) did not start: ${failure}`,
      );
    }
  }
}

async function launch(
  { program, home, owner, env, log, onListening }: ServerOptions,
  ports: TemporalPorts,
): Promise<{ child: Child; failure?: string; portTaken: boolean }> {
  const where = ['--ip', LOOPBACK, '--port', `${ports.temporal}`, '--ui-port', `${ports.temporalUi}`];
  const argv = [
    program,
    'server',
    'start-dev',
    ...where,
    '--db-filename',
    home.temporalFile,
    '--log-level',
    'error',
    ...TUNING,
  ];
  const child = supervise(owner, { argv, cwd: home.path, env, mergeOutput: true });
  child.stderr.resume();
  const timer = setTimeout(child.stop, START_PATIENCE_MS);
  const starting = new AbortController();
  const listens = (port: number) => untilListening(owner, port, starting.signal);
  const servesEarly = async () =>
    onListening && (await listens(ports.temporal)) && (await onListening(ports)) && listens(ports.temporalUi);

  let lastWords: string[] = [];
  // A stack trace may follow, and push this out of the last words.
  let portTaken = false;
  const failure = await new Promise<string | undefined>((resolve) => {
    servesEarly().then((serves) => serves && resolve(undefined));
    const onLine = (line: string) => {
      // An answer on the port would not do, since it could come from another's server.
      if (/Server: +\S+:\d+/.test(line)) resolve(undefined);
      if (line.trim() === '') return;
      log.info({ from: 'temporal' }, line);
      portTaken ||= /address already in use|bind:/.test(line);
      lastWords = [...lastWords.slice(-4), line];
    };
    readLines(child.stdout, 2000, onLine).then(async () =>
      resolve(lastWords.join('\n') || `exit ${(await child.exited).code}`),
    );
  });
  clearTimeout(timer);
  starting.abort();
  return { child, failure, portTaken };
}

/** False if `signal` aborts first. */
async function untilListening(owner: string, port: number, signal: AbortSignal): Promise<boolean> {
  while (!signal.aborted && !(await markedListensOn(ownerPrefix(owner), port))) await sleep(LOOK_MS);
  return !signal.aborted;
}
