import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join, posix } from 'node:path';
import { unlessThrown } from '../protocol/errors.ts';
import { decodeText } from '../spec/encoding.ts';
import { findOnPath } from '../system/files.ts';
import { type Files, MAX_FILE_BYTES } from '../system/git/snapshots.ts';

export interface Folder {
  /** From the repository's root. */
  path: string;
  readonly root: Folder;
  names: string[];
  /** Any of them. */
  has(...names: string[]): boolean;
  /** Empty if it cannot be read. */
  read(name: string): string;
  isInstalled(program: string): boolean;
  /** Empty if there is none. */
  at(path: string): Folder;
}

/** The folder `dir` of the repository at `root`. Programs are looked for on the PATH of `env`. */
export function folderAt(root: string, env: NodeJS.ProcessEnv = process.env, dir = '.'): Folder {
  const path = join(root, dir);
  const names = unlessThrown(() => readdirSync(path).sort()) ?? [];
  return {
    path: dir,
    get root() {
      return folderAt(root, env);
    },
    names,
    has: (...wanted) => wanted.some((name) => names.includes(name)),
    isInstalled: (program) => findOnPath(program, env.PATH) !== undefined,
    at: (inner) => folderAt(root, env, posix.join(dir, inner, '.')),
    read(name) {
      try {
        const stats = statSync(join(path, name));
        return stats.isFile() && stats.size <= MAX_FILE_BYTES
          ? decodeText(readFileSync(join(path, name)))
          : '';
      } catch {
        return '';
      }
    },
  };
}

/** An empty file or folder counts as missing: it runs nothing. */
export function filesOf(folder: Folder): Files {
  const read = (path: string) => (path.startsWith('..') ? undefined : folder.read(path) || undefined);
  const list = (path: string) => (path.startsWith('..') ? [] : folder.at(path).names);
  return {
    read,
    list,
    kind: (path) => (read(path) ? 'file' : list(path).length > 0 ? 'folder' : undefined),
    real: (path) => path,
  };
}
