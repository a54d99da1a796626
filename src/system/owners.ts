/**
 * Finds and ends every process that descends from one that Pawl started, however it detached.
 *
 * A process group is not enough: agents run their shells in sessions of their own, and daemons
 * fork twice. So each process gets a mark that its descendants inherit, in two forms. One is the
 * variable PAWL_OWNER. The other, on Linux, is the soft limit on file locks, which the kernel has
 * not enforced since 2.4.25. It survives `env -i` and programs that overwrite their environment
 * to set a title, as database servers do. Marks are read from the live process table, so they
 * work after the worker that made them was killed, and a reused process id is never mistaken.
 * Other systems do not always show the variable, and lineage.ts makes up for that.
 */
import { createHash } from 'node:crypto';
import { readdirSync, readlinkSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { unlessThrown } from '../protocol/errors.ts';
import { readText } from './files.ts';
import { Lineage } from './lineage.ts';

export const OWNER_VARIABLE = 'PAWL_OWNER';

const SERIAL_DIGITS = 5;
const POLL_MS = 25;
const KILL_PATIENCE_MS = 5000;
/** How long a process has between SIGTERM and SIGKILL. */
export const GRACE_MS = 2000;

let serial = 0;

/** The digits that start the mark of every process of `owner`, such as a run. */
export function ownerPrefix(owner: string): string {
  const hash = createHash('sha256').update(owner).digest().readUIntBE(0, 6);
  return `1${String(hash % 1e12).padStart(12, '0')}`;
}

/** A mark for one new process of `owner`: 18 digits, so that any shell's `ulimit` takes it. */
export function newMark(owner: string): string {
  serial = (serial + 1) % 10 ** SERIAL_DIGITS;
  return ownerPrefix(owner) + String(serial).padStart(SERIAL_DIGITS, '0');
}

/** The first form of the mark, after any that `env` has from an outer owner. */
export function withMark(env: Record<string, string>, mark: string): Record<string, string> {
  return { ...env, [OWNER_VARIABLE]: [env[OWNER_VARIABLE], mark].filter(Boolean).join(',') };
}

/** Shell text that sets the second form of the mark. dash calls the limit -w, and bash -x. */
export function markingScript(mark: string): string {
  return process.platform === 'linux'
    ? `{ ulimit -S -w ${mark} || ulimit -S -x ${mark}; } 2>/dev/null; `
    : '';
}

/**
 * Ends every process whose mark starts with `prefix`: SIGTERM, then SIGKILL. Returns how many there
 * were.
 */
export async function endMarked(prefix: string): Promise<number> {
  const asked = new Set<number>();
  const started = performance.now();
  for (let pids = await findMarked(prefix); pids.length > 0; pids = await findMarked(prefix)) {
    const waited = performance.now() - started;
    // A process in uninterruptible sleep dies when it wakes; nothing more can be done about it.
    if (waited > GRACE_MS + KILL_PATIENCE_MS) break;
    for (const pid of pids) {
      if (waited >= GRACE_MS) signal(pid, 'SIGKILL');
      else if (!asked.has(pid)) signal(pid, 'SIGTERM');
      asked.add(pid);
    }
    // Most are gone at once.
    await sleep(Math.min(1 + waited / 2, POLL_MS));
  }
  return asked.size;
}

/** A negative `pid` names a process group. One that has gone already is no error. */
export function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {}
}

const lineage = new Lineage(marksIn);

/** Call when `pid` has been started with the marks in `env`, as the leader of a group. */
export function noteStart(pid: number, env: NodeJS.ProcessEnv, ended: Promise<unknown>): void {
  if (process.platform !== 'linux') lineage.follow(pid, env[OWNER_VARIABLE]?.split(',') ?? [], ended);
}

export async function findMarked(prefix: string): Promise<number[]> {
  const pids = process.platform === 'linux' ? scanProc(prefix) : await lineage.find(prefix);
  return pids.filter((pid) => pid !== process.pid);
}

/** A process that has no mark never gets one, and a dead one stays dead. So most of a machine's need not be read again. */
let unmarked = new Set<string>();
/** A process that is still starting may not show its mark yet. */
const SETTLED_MS = 5000;

/** Oldest first, so that an agent is told to stop before it can see its tool end, and go on. */
function scanProc(prefix: string): number[] {
  const known = unmarked;
  unmarked = new Set();
  const found = readdirSync('/proc').flatMap((name) => {
    const pid = Number(name);
    const folder = pid > 1 && unlessThrown(() => statSync(`/proc/${pid}`));
    if (!folder) return [];
    // A process that takes over the id gets a new folder.
    const identity = `${pid} ${folder.ino} ${folder.ctimeMs}`;
    const stat = known.has(identity) ? undefined : statOf(pid);
    const marks = stat?.isAlive ? marksOf(pid) : [];
    if (!stat?.isAlive || (marks.length === 0 && Date.now() - folder.ctimeMs > SETTLED_MS))
      unmarked.add(identity);
    return stat && marks.some((mark) => mark.startsWith(prefix)) ? { pid, start: stat.start } : [];
  });
  return found.sort((a, b) => a.start - b.start || a.pid - b.pid).map(({ pid }) => pid);
}

/** The fields follow the program's name, which may hold anything. */
function statOf(pid: number) {
  const stat = readProc(pid, 'stat');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [state = '', threads, start] = [fields[0], Number(fields[17]), Number(fields[19])];
  // The state is that of the first thread, which others may outlive.
  return { isAlive: !/[ZX]/.test(state) || threads > 1, start };
}

/** Under a nested Pawl the limit holds the inner mark, and only the variable holds ours. */
function marksOf(pid: number): string[] {
  const inLimits = /^Max file locks +(\d+)/m.exec(readProc(pid, 'limits'))?.[1] ?? [];
  return [inLimits, marksIn(readProc(pid, 'environ'))].flat();
}

function marksIn(environment: string): string[] {
  const variables = environment.matchAll(new RegExp(`${OWNER_VARIABLE}=([\\d,]+)`, 'g'));
  return [...variables].flatMap(([, marks = '']) => marks.split(','));
}

function readProc(pid: number, file: string): string {
  return readText(`/proc/${pid}/${file}`) ?? '';
}

const LISTENING = '0A';

/** Whether a process whose mark starts with `prefix` listens on that TCP port, over IPv4. Only Linux tells. */
export async function markedListensOn(prefix: string, port: number): Promise<boolean> {
  const suffix = `:${port.toString(16).toUpperCase().padStart(4, '0')}`;
  const sockets = (readText('/proc/net/tcp') ?? '')
    .split('\n')
    .map((line) => line.trim().split(/ +/))
    .filter(([, address, , state]) => state === LISTENING && address?.endsWith(suffix))
    .map((fields) => `socket:[${fields[9]}]`);
  if (sockets.length === 0) return false;
  const held = new Set((await findMarked(prefix)).flatMap(openFiles));
  return sockets.every((socket) => held.has(socket));
}

/** The process, and each of its files, may go while this looks. */
function openFiles(pid: number): string[] {
  const folder = `/proc/${pid}/fd`;
  const names = unlessThrown(() => readdirSync(folder)) ?? [];
  return names.flatMap((fd) => unlessThrown(() => readlinkSync(`${folder}/${fd}`)) ?? []);
}
