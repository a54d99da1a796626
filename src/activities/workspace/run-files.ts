/** `.pawl-run/`: the part of a worktree that is no commit. It is stored with each step, by digest. */
import { isUtf8 } from 'node:buffer';
import {
  closeSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import type { Mask } from '../../protocol/secrets.ts';
import { cutEnd } from '../../protocol/text.ts';
import type { Blobs } from '../../store/blobs.ts';
import { StoredFiles } from '../../store/blobs.ts';

export const RUN_FILES_DIR = '.pawl-run';

export const OUTPUTS = 'steps';

const MAX_OUTPUT_BYTES = 2 ** 20;
const MAX_TOTAL_BYTES = 16 * 2 ** 20;
const MAX_FILES = 1000;
/** Hides the folder from the agent's own git commands. It is not one of the run's files. */
const IGNORE_FILE = '.gitignore';
/** Pawl's own folders, which it fills anew and never stores: the gates' logs, a sandboxed gate's probes, and files being rid of secrets. */
export const UNSTORED = { logs: 'gate-logs', probes: '.watch', screened: '.screen' };

export class RunFiles {
  readonly dir: string;

  constructor(
    worktree: string,
    private readonly blobs: Blobs,
  ) {
    this.dir = join(worktree, RUN_FILES_DIR);
  }

  /**
   * Steps' outputs and small files first, so that one huge report cannot crowd out the notes. A secret is masked in the
   * folder too, so that the next step finds the same files with or without a crash before it.
   */
  async save(mask: Mask): Promise<{ digest: string | null; leftOut: string[]; masked: string[] }> {
    this.makeFolder('');
    const kept: [string, Buffer][] = [];
    const leftOut: string[] = [];
    const masked: string[] = [];
    let total = 0;
    const rank = ({ path, size }: { path: string; size: number }) =>
      dirname(path) === OUTPUTS && size <= MAX_OUTPUT_BYTES ? size - MAX_OUTPUT_BYTES : size;
    const files = this.list('').sort((a, b) => rank(a) - rank(b) || (a.path < b.path ? -1 : 1));
    for (const [index, { path, size }] of files.entries()) {
      total += size;
      if (total > MAX_TOTAL_BYTES || index >= MAX_FILES) {
        leftOut.push(path);
        continue;
      }
      const written = readFileSync(join(this.dir, path));
      const encoding = isUtf8(written) ? 'utf8' : 'latin1';
      const bytes = Buffer.from(mask(written.toString(encoding)), encoding);
      if (!bytes.equals(written)) {
        this.write(path, bytes);
        masked.push(path);
      }
      kept.push([path, bytes]);
    }
    return { digest: await StoredFiles.put(this.blobs, kept), leftOut, masked };
  }

  /** Whether the folder holds just what is stored under `digest`. Stores nothing. */
  async holds(digest: string | null): Promise<boolean> {
    this.makeFolder('');
    const stored = await StoredFiles.open(this.blobs, digest);
    const files = this.list('');
    for (const { path } of files) {
      if (!(await stored.read(path))?.equals(readFileSync(join(this.dir, path)))) return false;
    }
    return files.length === stored.paths.length;
  }

  async restore(digest: string | null): Promise<void> {
    rmSync(this.dir, { recursive: true, force: true });
    this.makeFolder('');
    for await (const [path, content] of await StoredFiles.open(this.blobs, digest)) this.write(path, content);
  }

  /** Undefined unless it is a plain file: a link could lead anywhere, and a pipe would never end. */
  read(path: string, maxChars: number): string | undefined {
    const file = join(this.dir, path);
    if (!isKind(this.dir, 'isDirectory') || !isKind(file, 'isFile')) return undefined;
    const buffer = Buffer.alloc(maxChars * 4 + 4);
    const handle = openSync(file, 'r');
    const length = readSync(handle, buffer);
    closeSync(handle);
    return cutEnd(buffer.toString('utf8', 0, length), maxChars);
  }

  /** Whether `path` is a plain file with this content or, for none, is not there. */
  has(path: string, content: Buffer | undefined): boolean {
    const file = join(this.dir, path);
    const stats = lstatSync(file, { throwIfNoEntry: false });
    if (!stats || !content) return !stats && !content;
    return stats.isFile() && stats.size === content.length && content.equals(readFileSync(file));
  }

  write(path: string, content: string | Uint8Array): void {
    this.makeFolder(dirname(path));
    this.remove(path);
    writeFileSync(join(this.dir, path), content);
  }

  remove(path: string): void {
    rmSync(join(this.dir, path), { recursive: true, force: true });
  }

  /** Whatever is in the way goes, so that no link leads a write out of the worktree. */
  makeFolder(path: string): void {
    let dir = this.dir;
    for (const part of ['', ...path.split('/')]) {
      dir = join(dir, part);
      if (isKind(dir, 'isDirectory')) continue;
      rmSync(dir, { force: true });
      mkdirSync(dir, { recursive: true });
    }
    if (isKind(join(this.dir, IGNORE_FILE), 'isFile')) return;
    this.remove(IGNORE_FILE);
    writeFileSync(join(this.dir, IGNORE_FILE), '*\n');
  }

  private list(folder: string): { path: string; size: number }[] {
    return readdirSync(join(this.dir, folder)).flatMap((name) => {
      const path = join(folder, name);
      if (Object.values(UNSTORED).includes(path)) return [];
      const stats = lstatSync(join(this.dir, path), { throwIfNoEntry: false });
      if (stats?.isDirectory()) return this.list(path);
      return stats?.isFile() && path !== IGNORE_FILE ? [{ path, size: stats.size }] : [];
    });
  }
}

function isKind(path: string, kind: 'isFile' | 'isDirectory'): boolean {
  return lstatSync(path, { throwIfNoEntry: false })?.[kind]() ?? false;
}
