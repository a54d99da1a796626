/** Small jobs on files and folders, and finding a program. */
import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import {
  accessSync,
  constants,
  copyFileSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  statfsSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, isAbsolute, join, relative } from 'node:path';
import { unlessThrown } from '../protocol/errors.ts';

/** Undefined if the file cannot be read. */
export function readText(path: string): string | undefined {
  return unlessThrown(() => readFileSync(path, 'utf8'));
}

/** Undefined if the file is missing or was left half written. */
export function readJson<T>(path: string): T | undefined {
  return unlessThrown(() => JSON.parse(readFileSync(path, 'utf8')) as T);
}

/** Whole or not at all, and for the owner's eyes only. */
export function writeJson(path: string, value: unknown): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(`${path}.new`, JSON.stringify(value), { mode: 0o600 });
  renameSync(`${path}.new`, path);
}

export function temporaryName(): string {
  return join(tmpdir(), `pawl-${randomUUID()}`);
}

/** Gives `use` a new folder whose path starts with `prefix`, and removes it afterwards. */
export async function inTemporaryFolder<T>(prefix: string, use: (dir: string) => Promise<T>): Promise<T> {
  const dir = mkdtempSync(prefix);
  try {
    return await use(dir);
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

export function copyKeepingTime(from: string, to: string): void {
  const { atime, mtimeMs } = statSync(from);
  // Writing over a file makes ext4 flush it to disk.
  rmSync(to, { force: true });
  copyFileSync(from, to);
  utimesSync(to, atime, Math.floor(mtimeMs) / 1000);
}

/** The way from `root` down to `path`; undefined if `path` is not below it. */
export function pathInside(root: string, path: string): string | undefined {
  const way = relative(root, path);
  return way === '' || way === '..' || way.startsWith('../') || isAbsolute(way) ? undefined : way;
}

/** Also folders that their maker left read-only, as Go's module cache is. */
export function removeTree(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch {
    spawnSync('chmod', ['-R', 'u+rwX', path]);
    rmSync(path, { recursive: true, force: true });
  }
}

/** With less than this, a database cannot count on its next write. */
const LEAST_ROOM_BYTES = 256 * 1024;

/** Whether the disk that holds `path` is full. False where that cannot be told. */
export function isFull(path: string): boolean {
  try {
    const { blocks, bsize, bfree, bavail } = statfsSync(path);
    return blocks > 0 && (process.getuid?.() === 0 ? bfree : bavail) * bsize < LEAST_ROOM_BYTES;
  } catch {
    return false;
  }
}

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Relative entries of PATH are passed over: they would name whatever folder the service is in. */
export function findOnPath(name: string, path: string | undefined): string | undefined {
  return (path ?? '')
    .split(delimiter)
    .filter(isAbsolute)
    .map((dir) => join(dir, name))
    .find(isExecutable);
}

/** Makes the folders on the way to `path` below `root`, and removes what is at it. No link leads it elsewhere. */
export function clearWay(root: string, path: string): string {
  mkdirSync(root, { recursive: true });
  let at = root;
  for (const name of path.split('/')) {
    if (at !== root && !lstatSync(at, { throwIfNoEntry: false })?.isDirectory()) {
      rmSync(at, { force: true });
      mkdirSync(at);
    }
    at = join(at, name);
  }
  rmSync(at, { recursive: true, force: true });
  return at;
}
