/**
 * Replaces files of the user's so that it can be undone, by another process too. Each is saved first,
 * and then replaced in one step, so it is never missing or half written. No link is followed.
 *
 * In the update's folder, `new/` has the files to come, and `old/` those that were replaced. `reached`
 * grows by a byte before each file is touched.
 */
import { createHash } from 'node:crypto';
import {
  appendFileSync,
  type BigIntStats,
  chmodSync,
  closeSync,
  constants,
  copyFileSync,
  linkSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  readSync,
  renameSync,
  rmdirSync,
  statSync,
  symlinkSync,
  truncateSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { unlessThrown } from '../../protocol/errors.ts';
import { onDisk, type RawPath, readable } from './git.ts';
import { ancestors } from './stage.ts';

export interface Swap {
  raw: RawPath;
  /** The {@link fingerprint} of the file that is there, if one is. */
  found?: string;
  deletes: boolean;
}

/** Of a file as it is, as the update left it, and as it was. Undefined if they conflict. */
type Unmerge = (texts: Buffer[]) => Promise<Buffer | undefined>;

/** Somebody else changed a file, or a ref, between the plan and the update. */
export class ChangedMeanwhile extends Error {
  override readonly name = 'ChangedMeanwhile';
}

/** Beside a file while it is written, since a rename works within one file system only. */
const UNFINISHED = '.pawl-unfinished';
const STRETCH_MS = 2000;
const PAUSE_MS = 20;
const chunk = Buffer.alloc(2 ** 16);

/** Undefined if nothing is there, or the way there leads through a file or a link. */
export function statInside(root: string, path: RawPath): BigIntStats | undefined {
  return ancestors(path).every((each) => stat(onDisk(root, each))?.isDirectory())
    ? stat(onDisk(root, path))
    : undefined;
}

export function isFileOrLink(stats: BigIntStats | undefined): stats is BigIntStats {
  return stats !== undefined && (stats.isFile() || stats.isSymbolicLink());
}

/** Of a file's content, kind and permissions. Undefined if there is no file or link. */
export function fingerprint(root: string, path: RawPath): string | undefined {
  const stats = statInside(root, path);
  if (!isFileOrLink(stats)) return undefined;
  const hash = createHash('sha1').update(`${stats.mode}\0`);
  if (stats.isSymbolicLink()) return hash.update(readlinkSync(onDisk(root, path), 'buffer')).digest('hex');
  const file = openSync(onDisk(root, path), 'r');
  try {
    for (let size = readSync(file, chunk); size > 0; size = readSync(file, chunk))
      hash.update(chunk.subarray(0, size));
  } finally {
    closeSync(file);
  }
  return hash.digest('hex');
}

/** What keeps a file from being made at `path` once those in `leaving` are gone. Empty folders give way. */
export function obstacleTo(root: string, path: RawPath, leaving = new Set<RawPath>()): RawPath | undefined {
  for (const each of [...ancestors(path), path]) {
    const stats = stat(onDisk(root, each));
    if (!stats || leaving.has(each)) return undefined;
    if (!stats.isDirectory()) return each;
  }
  return namesIn(root, path).some((each) => obstacleTo(root, each, leaving)) ? path : undefined;
}

/** A name for `path` that `isFree`, where `obstacle`, which is the path or a folder of it, ends in `~tag`, `~tag-2` or the like. */
export function nameBeside(
  path: RawPath,
  obstacle: RawPath,
  tag: string,
  isFree: (name: RawPath) => boolean,
): RawPath {
  for (let count = 1; ; count++) {
    const name = `${obstacle}~${tag}${count > 1 ? `-${count}` : ''}${path.slice(obstacle.length)}`;
    if (isFree(name)) return name;
  }
}

export class Swapper {
  readonly staged: string;
  readonly saved: string;
  private readonly counter: string;
  /** Deletions come first, to make room. */
  private readonly swaps: Swap[];

  constructor(
    private readonly root: string,
    dir: string,
    swaps: Swap[],
  ) {
    this.staged = join(dir, 'new');
    this.saved = join(dir, 'old');
    this.counter = join(dir, 'reached');
    this.swaps = [...swaps.filter(({ deletes }) => deletes), ...swaps.filter(({ deletes }) => !deletes)];
  }

  private get reached(): Swap[] {
    return this.swaps.slice(0, statSync(this.counter, { throwIfNoEntry: false })?.size ?? 0);
  }

  get reachedAll(): boolean {
    return this.reached.length === this.swaps.length;
  }

  /** If it throws, call `undo`. */
  async swapAll(): Promise<void> {
    const { root, saved } = this;
    const stamps = await inStretches(this.swaps, ({ raw, found }) => {
      if (found === undefined) return undefined;
      const stamp = stampOf(root, raw);
      if (fingerprint(root, raw) !== found) throw new ChangedMeanwhile(readable(raw));
      return stamp;
    });
    const savedStamps = await inStretches(this.swaps, (swap, index) => this.swap(swap, stamps[index]));
    // A program that had a file open has written to the saved one.
    const late = this.swaps.find(
      ({ raw }, index) => stampOf(saved, raw) !== savedStamps[index] && savedStamps[index],
    );
    if (late) throw new ChangedMeanwhile(readable(late.raw));
  }

  private swap({ raw, found, deletes }: Swap, stamp: string | undefined): string | undefined {
    const { root, saved, staged } = this;
    const check = () => {
      if (stampOf(root, raw) !== stamp) throw new ChangedMeanwhile(readable(raw));
    };
    if (found) check();
    else if (obstacleTo(root, raw)) throw new ChangedMeanwhile(readable(raw));
    appendFileSync(this.counter, '.');
    if (found) this.save(raw);
    else removeEmptyFolders(root, raw);
    const savedStamp = found && stampOf(saved, raw);
    if (deletes) {
      check();
      unlinkSync(onDisk(root, raw));
    } else {
      if (found) keepPermissions(onDisk(root, raw), onDisk(staged, raw));
      copyInto(onDisk(staged, raw), root, raw, check);
    }
    return savedStamp;
  }

  private save(raw: RawPath): void {
    const from = onDisk(this.root, raw);
    makeFolders(this.saved, raw);
    // A hard link fails across file systems, and on some.
    if (stat(from)?.isFile()) unlessThrown(() => linkSync(from, onDisk(this.saved, raw)));
    if (!statInside(this.saved, raw)) copyInto(from, this.saved, raw);
  }

  /** Removes the folders that deletions left empty, as git does. */
  tidy(): void {
    for (const { raw, deletes } of this.swaps) if (deletes) removeEmptyParents(this.root, raw);
  }

  /**
   * Puts back what was there. From a file that the user has edited since, `unmerge` takes the update
   * out. Where it cannot, their file stays, and the saved one goes beside it. Gives the paths of those.
   */
  async undo(unmerge: Unmerge): Promise<RawPath[]> {
    const { reached } = this;
    const names = await inStretches(reached.reverse(), async (swap, index) => {
      const name = await this.unswap(swap, unmerge);
      truncateSync(this.counter, reached.length - 1 - index);
      return name;
    });
    return names.flatMap((name) => name ?? []);
  }

  private async unswap({ raw, found, deletes }: Swap, unmerge: Unmerge): Promise<RawPath | undefined> {
    const { root, saved, staged } = this;
    if (statInside(root, unfinishedFor(raw))) unlinkSync(onDisk(root, unfinishedFor(raw)));
    const [before, now] = [fingerprint(saved, raw), fingerprint(root, raw)];
    const untouched = now !== undefined && !deletes && now === fingerprint(staged, raw);
    if (found === undefined) {
      if (untouched) unlinkSync(onDisk(root, raw));
      return void removeEmptyParents(root, raw);
    }
    // It was never replaced, or is back already.
    if (before === undefined || before === now) return undefined;
    const obstacle = untouched ? undefined : obstacleTo(root, raw);
    if (!obstacle) return void this.restore(raw, raw);
    if (await this.takeOut(raw, unmerge)) return undefined;
    const name = nameBeside(raw, obstacle, 'before-pawl', (each) => !obstacleTo(root, each));
    this.restore(raw, name);
    return name;
  }

  private async takeOut(raw: RawPath, unmerge: Unmerge): Promise<boolean> {
    const { root, saved, staged } = this;
    const places = [root, staged, saved];
    if (!places.every((each) => statInside(each, raw)?.isFile())) return false;
    const stamp = stampOf(root, raw);
    const text = await unmerge(places.map((each) => readFileSync(onDisk(each, raw))));
    if (!text || stampOf(root, raw) !== stamp) return false;
    const unfinished = onDisk(root, unfinishedFor(raw));
    writeFileSync(unfinished, text, { mode: 0o600 });
    chmodSync(unfinished, lstatSync(onDisk(saved, raw)).mode);
    renameSync(unfinished, onDisk(root, raw));
    unlinkSync(onDisk(saved, raw));
    return true;
  }

  /** By a rename where it can, which needs no room on the disk. */
  private restore(raw: RawPath, to: RawPath): void {
    const from = onDisk(this.saved, raw);
    removeEmptyFolders(this.root, to);
    makeFolders(this.root, to);
    try {
      renameSync(from, onDisk(this.root, to));
    } catch {
      copyInto(from, this.root, to);
      unlinkSync(from);
    }
  }
}

/** Pauses so seldom that a request to stop hardly ever comes in between, but often enough for the worker's heartbeats. */
async function inStretches<Item, T>(
  items: Item[],
  work: (item: Item, index: number) => T | Promise<T>,
): Promise<T[]> {
  const results: T[] = [];
  let since = performance.now();
  for (const [index, item] of items.entries()) {
    results.push(await work(item, index));
    if (performance.now() - since < STRETCH_MS) continue;
    await sleep(PAUSE_MS);
    since = performance.now();
  }
  return results;
}

function stat(path: Buffer): BigIntStats | undefined {
  return lstatSync(path, { bigint: true, throwIfNoEntry: false });
}

/** Quicker than a fingerprint, for the moment after one was taken. */
function stampOf(root: string, path: RawPath): string | undefined {
  const stats = statInside(root, path);
  return stats && `${stats.ino} ${stats.mode} ${stats.size} ${stats.mtimeNs}`;
}

function namesIn(root: string, folder: RawPath): RawPath[] {
  return readdirSync(onDisk(root, folder), 'latin1').map((name) => `${folder}/${name}`);
}

function unfinishedFor(path: RawPath): RawPath {
  return path.replace(/[^/]*$/, UNFINISHED);
}

export function makeFolders(root: string, path: RawPath): void {
  mkdirSync(onDisk(root, ancestors(path).at(-1) ?? ''), { recursive: true });
}

function copyInto(from: Buffer, root: string, path: RawPath, lastCheck?: () => void): void {
  const unfinished = onDisk(root, unfinishedFor(path));
  makeFolders(root, path);
  if (stat(unfinished)) unlinkSync(unfinished);
  if (stat(from)?.isSymbolicLink()) symlinkSync(readlinkSync(from, 'buffer'), unfinished);
  else copyFileSync(from, unfinished, constants.COPYFILE_FICLONE);
  lastCheck?.();
  renameSync(unfinished, onDisk(root, path));
}

/** A private file stays private. Only whether it can be run is the update's to say. */
function keepPermissions(old: Buffer, next: Buffer): void {
  const [was, now] = [lstatSync(old), lstatSync(next)];
  if (!was.isFile() || !now.isFile()) return;
  const same = (was.mode & 0o100) === (now.mode & 0o100);
  const runnable = now.mode & 0o100 ? (was.mode & 0o444) >> 2 : 0;
  chmodSync(next, same ? was.mode & 0o777 : (was.mode & 0o666) | runnable);
}

/** Throws if they hold a file. */
function removeEmptyFolders(root: string, path: RawPath): void {
  if (!statInside(root, path)?.isDirectory()) return;
  for (const each of namesIn(root, path)) removeEmptyFolders(root, each);
  rmdirSync(onDisk(root, path));
}

function removeEmptyParents(root: string, path: RawPath): void {
  for (const each of ancestors(path).reverse())
    if (statInside(root, each)) unlessThrown(() => rmdirSync(onDisk(root, each)));
}
