/** The service's entry point. Clients run it with one word: `start`, `stop`, `doctor` or `tokens`. An owner's process id and a worker's options may follow. */
import { chmodSync, existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fullDisk } from '../engine/disk.ts';
import { messageOf } from '../protocol/errors.ts';
import { hold, isHeld } from '../protocol/holders.ts';
import { environmentOf, Home, type ServiceMessage } from '../protocol/home.ts';
import { tryFileLock } from '../system/file-lock.ts';
import { readText } from '../system/files.ts';
import { signal } from '../system/owners.ts';
import { createLog, rotateLog } from './log.ts';
import { replaceTokens } from './settings.ts';
import { endServiceProcesses, Supervisor } from './supervisor.ts';

const ROTATE_MS = 60_000;
const HOLDERS_MS = 100;
const STOP_PATIENCE_MS = 30_000;

const home = Home.from(process.env);
const env = { ...environmentOf(process.env), PAWL_HOME: home.path };

async function start(): Promise<void> {
  mkdirSync(home.path, { recursive: true, mode: 0o700 });
  chmodSync(home.path, 0o700);
  if (!tryLock()) return exitWith({ kind: 'taken' });
  const owner = Number(process.argv[3]);
  rmSync(home.holdersDir, { recursive: true, force: true });
  hold(home, owner || process.pid);
  const log = createLog('service');
  const supervisor = new Supervisor(
    home,
    env,
    log,
    process.argv[4] ? JSON.parse(process.argv[4]) : undefined,
  );
  new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve).on('SIGHUP', resolve))
    .then(() => supervisor.stop())
    .then(() => process.exit(0));
  setInterval(rotateLog, ROTATE_MS, home.logFile);
  if (owner) stopOnceUnheld();
  try {
    await supervisor.start((message) => tell({ kind: 'progress', message }));
  } catch (error) {
    log.fatal({ err: error }, 'the service did not start');
    await supervisor.stop();
    throw error;
  }
  await tell({ kind: 'ready' });
}

/** A client holds, and then reads the service's file. So none can be using it if there is no holder while the file is hidden. */
async function stopOnceUnheld(): Promise<void> {
  const hidden = `${home.serviceFile}.hidden`;
  for (; ; await sleep(HOLDERS_MS)) {
    if (isHeld(home)) continue;
    const announced = existsSync(home.serviceFile);
    if (announced) renameSync(home.serviceFile, hidden);
    if (!isHeld(home)) break;
    if (announced) renameSync(hidden, home.serviceFile);
  }
  rmSync(hidden, { force: true });
  process.kill(process.pid, 'SIGTERM');
}

/** Also clears up after a service that was killed. */
async function stop(): Promise<void> {
  if (!existsSync(home.lockFile)) return exitWith({ kind: 'stopped', wasRunning: false });
  const deadline = Date.now() + STOP_PATIENCE_MS;
  let wasRunning = false;
  while (!tryLock()) {
    wasRunning = true;
    // A new holder needs a moment to replace the id that a killed one left.
    await sleep(50);
    const holder = Number(readText(home.pidFile));
    if (holder > 1) signal(holder, Date.now() < deadline ? 'SIGTERM' : 'SIGKILL');
  }
  await endServiceProcesses(home);
  rmSync(home.serviceFile, { force: true });
  await exitWith({ kind: 'stopped', wasRunning });
}

async function doctor(): Promise<void> {
  const { examine } = await import('./doctor.ts');
  await exitWith({ kind: 'examined', findings: await examine(home, env) });
}

async function tokens(): Promise<void> {
  replaceTokens(home, env);
  await exitWith({ kind: 'replaced' });
}

const held: unknown[] = [];

/** One service to a home: false if another process holds the lock, which is held until this one exits. */
function tryLock(): boolean {
  const lock = tryFileLock(home.lockFile);
  if (!lock) return false;
  held.push(lock);
  writeFileSync(home.pidFile, String(process.pid));
  process.on('exit', () => rmSync(home.pidFile, { force: true }));
  return true;
}

function tell(message: ServiceMessage): Promise<unknown> {
  return new Promise((resolve) =>
    process.connected && process.send ? process.send(message, resolve) : resolve(null),
  );
}

async function exitWith(message: ServiceMessage): Promise<never> {
  await tell(message);
  process.exit(message.kind === 'failed' ? 1 : 0);
}

const COMMANDS: Record<string, (() => Promise<void>) | undefined> = { start, stop, doctor, tokens };
await (COMMANDS[process.argv[2] ?? ''] ?? start)().catch((error) =>
  exitWith({ kind: 'failed', message: messageOf(fullDisk(home) ?? error) }),
);
