/** Reads commits: as a list of all that one holds, or as folders whose trees and blobs are fetched on demand. */

import { realpathSync } from 'node:fs';
import { join, posix } from 'node:path';
import { unlessThrown } from '../../protocol/errors.ts';
import { pathInside } from '../files.ts';
import { type Git, LINK, type RawPath, readable, type Version } from './git.ts';

/** Paths start at the root, which is `.`, and links are followed. */
export interface Files {
  kind(path: string): 'file' | 'folder' | undefined;
  /** Undefined for what is missing, no file, or over {@link MAX_FILE_BYTES}. */
  read(path: string): string | undefined;
  list(folder: string): string[];
  /** The path without links in it. */
  real(path: string): string;
}

export const MAX_FILE_BYTES = 8 * 2 ** 20;
const BATCH_BYTES = 64 * 2 ** 20;
const MAX_LINKS = 16;
const FOLDER = '40000';

export class Snapshots {
  private readonly objects = new Map<string, string | Map<string, Version> | undefined>();
  private readonly wanted = new Map<string, string>();

  constructor(private readonly git: Git) {}

  /**
   * Runs `work`, which may read these snapshots and must have no other effect. What has not been
   * fetched reads as missing, and `work` runs again once it has. So a thousand files at one depth
   * cost one call of git, and the code that reads them need not be asynchronous.
   */
  async fetchFor<T>(work: () => T): Promise<T> {
    for (;;) {
      const result = work();
      if (this.wanted.size === 0) return result;
      await this.fetch();
    }
  }

  /** For use within {@link fetchFor}. */
  of(commit: string): Files {
    const root = { mode: FOLDER, object: `${commit}^{tree}` };
    const content = (path: string) => {
      const { entry } = this.find(root, path);
      return entry && this.get(entry);
    };
    return {
      kind: (path) => {
        const mode = this.find(root, path).entry?.mode;
        return mode === FOLDER ? 'folder' : mode?.startsWith('100') ? 'file' : undefined;
      },
      read: (path) => {
        const found = content(path);
        return typeof found === 'string' ? found : undefined;
      },
      list: (path) => {
        const found = content(path);
        return found instanceof Map ? [...found.keys()] : [];
      },
      real: (path) => this.find(root, path).path,
    };
  }

  private find(root: Version, path: string, links = 0): { path: string; entry?: Version } {
    const names = path === '.' ? [] : path.split('/');
    let entry = root;
    for (const [at, name] of names.entries()) {
      const tree = entry.mode === FOLDER ? this.get(entry) : undefined;
      const next = tree instanceof Map ? tree.get(name) : undefined;
      if (!next) return { path };
      if (next.mode === LINK) {
        const target = this.get(next);
        if (typeof target !== 'string' || target.startsWith('/') || links === MAX_LINKS) return { path };
        const led = posix.join(...names.slice(0, at), target, ...names.slice(at + 1), '.');
        return this.find(root, led, links + 1);
      }
      entry = next;
    }
    return { path, entry };
  }

  private get({ object, mode }: Version) {
    if (!this.objects.has(object)) this.wanted.set(object, mode);
    return this.objects.get(object);
  }

  private async fetch(): Promise<void> {
    const names = [...this.wanted.keys()];
    const onlyTrees = [...this.wanted.values()].every((mode) => mode === FOLDER);
    this.wanted.clear();
    if (onlyTrees) return this.load(names);
    const headers = await this.git.text(['cat-file', '--batch-check'], { input: lines(names) });
    let batch: string[] = [];
    let bytes = 0;
    for (const [at, header] of headers.split('\n').entries()) {
      const [, type, size] = header.split(' ');
      const name = names[at] ?? '';
      this.objects.set(name, undefined);
      if (type !== 'tree' && !(type === 'blob' && Number(size) <= MAX_FILE_BYTES)) continue;
      batch.push(name);
      bytes += Number(size);
      if (bytes < BATCH_BYTES) continue;
      await this.load(batch);
      [batch, bytes] = [[], 0];
    }
    if (batch.length > 0) await this.load(batch);
  }

  private async load(names: string[]): Promise<void> {
    const output = await this.git.bytes(['cat-file', '--batch'], { input: lines(names) });
    let at = 0;
    for (const name of names) {
      const start = output.indexOf('\n', at) + 1;
      const [object = '', type, size] = output.toString('latin1', at, start - 1).split(' ');
      if (size === undefined) throw new Error(`The repository lacks the object ${name}.`);
      const body = output.subarray(start, start + Number(size));
      this.objects.set(name, type === 'tree' ? entriesOf(body, object.length / 2) : textOf(body));
      at = start + body.length + 1;
    }
  }
}

function lines(names: string[]): string {
  return `${names.join('\n')}\n`;
}

function textOf(blob: Buffer): string {
  return blob
    .toString()
    .replace(/^\uFEFF/, '')
    .replaceAll('\r\n', '\n');
}

function entriesOf(tree: Buffer, hashBytes: number): Map<string, Version> {
  const entries = new Map<string, Version>();
  for (let at = 0; at < tree.length; ) {
    const space = tree.indexOf(' ', at);
    const end = tree.indexOf(0, space) + 1;
    entries.set(tree.toString('utf8', space + 1, end - 1), {
      mode: tree.toString('latin1', at, space),
      object: tree.toString('hex', end, end + hashBytes),
    });
    at = end + hashBytes;
  }
  return entries;
}

export type TreeEntry = Version & { path: RawPath };

export async function listTree(git: Git, commit: string): Promise<TreeEntry[]> {
  return (await git.fields(['ls-tree', '-r', '-z', '--full-tree', commit])).map((line) => {
    const tab = line.indexOf('\t');
    const [mode = '', , object = ''] = line.slice(0, tab).split(' ');
    return { mode, object, path: line.slice(tab + 1) };
  });
}

/** Where each of a tree's links leads, in a checkout at `root`. Those that lead outside it or nowhere are left out. */
export function linksOf(root: string, tree: TreeEntry[]): Record<string, string> {
  const links = tree.filter(({ mode }) => mode === LINK).map(({ path }) => readable(path));
  return Object.fromEntries(
    links.flatMap((link) => {
      const target = unlessThrown(() => pathInside(realpathSync(root), realpathSync(join(root, link))));
      return target ? [[link, target]] : [];
    }),
  );
}
