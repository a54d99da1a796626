import type { Call } from './calls.ts';
import type { Folder } from './folder.ts';

/** A project's commands, as `pawl init` writes them. */
export interface Toolchain {
  test?: string;
  /** The install. */
  setup?: string;
  coverage?: string;
  measure?: string;
  outdated?: string;
  upgrade?: string;
  tests?: string[];
  settings?: string[];
}

export interface Ecosystem {
  /** Undefined unless the files in the folder mark a project of this kind. */
  detect(folder: Folder): Toolchain | undefined;
  /** The programs that belong to it, and so use no other ecosystem's install. */
  programs?: RegExp;
  /** `mayUse` is whether one of `calls` is to a program of its own, or to one that Pawl does not know. */
  needsInstall(gates: { install: string; calls: Call[]; mayUse: boolean }): boolean;
}
