import type { Files } from '../system/git/snapshots.ts';
import type { Call } from './calls.ts';
import type { Folder } from './folder.ts';
import type { Follower, Reach } from './reach.ts';
import type { Runner } from './runners/runner.ts';
import type { Workspace } from './workspaces.ts';

/** A project's commands, as `pawl init` writes them. */
export interface Toolchain {
  test?: string;
  /** The install. */
  setup?: string;
  /** The type checks and linters that its CI runs. */
  lint?: string;
  coverage?: string;
  measure?: string;
  outdated?: string;
  upgrade?: string;
  /** Globs, for the loops whose goal is to change the tests. */
  tests?: string[];
}

/** What an ecosystem makes of a folder. Its commands are for that folder. */
export interface Project extends Toolchain {
  /** No manifest marks it, so it may be just a folder of a project further up. */
  unmarked?: boolean;
  /** What the user should know of the choice. */
  note?: string;
  /** The call that runs its script of this name, if it has one. */
  task?(name: string): string[] | undefined;
  /** A call of its CI's, as a command that works after `setup`. Undefined if it cannot. */
  adapt?(words: string[]): string | undefined;
  /** Makes what a type check reads. */
  beforeLint?: string;
}

export interface Ecosystem extends Follower {
  /** Undefined unless the files in the folder mark a project of this kind. */
  detect(folder: Folder, workspace?: Workspace): Project | undefined;
  /** The packages of the workspace whose root this is. */
  members?(root: Folder): Folder[];
  /** The calls that check code without running it. */
  linters?: RegExp;
  /** The test runners whose tests Pawl knows by name. */
  runners?: Runner[];
  /** `mayUse` is whether one of `calls` is to a program of its own, or to one that Pawl does not know. */
  needsInstall(gates: { install: string; calls: Call[]; mayUse: boolean }): boolean;
  checks?: Checks;
  language?: Language;
}

/** Which files are checks. Each pattern is for a path from the repository's root. */
export interface Checks {
  /** The calls that run tests. */
  runners?: RegExp;
  /** Beside those that look alike in every ecosystem. */
  tests?: RegExp;
  /** With the calls that read them. Without those, any of the ecosystem's programs does. */
  settings: [files: RegExp, readBy?: RegExp][];
  /** The file that makes its folder a package. */
  manifest?: RegExp;
  /** The files that must agree with the manifests. */
  locks?: RegExp;
  mixed?: Mixed[];
  /** Whether a new file would be loaded in the place of a program that a gate runs. */
  shadows?(path: string, base: Files, reach: Reach): boolean;
}

/** A kind of file that holds both checks and work. */
export interface Mixed {
  files: RegExp;
  role: 'test' | 'settings' | 'script';
  /** The calls without which it holds no checks. */
  readBy?: RegExp;
  /** For a kind that no name tells. */
  when?(path: string, reach: Reach): boolean;
  /** `now` with the checks of `was`. A file that is missing is empty. Throws if it cannot read them. */
  layBack(was: string, now: string, context: MixedContext): LaidBack;
}

export interface MixedContext {
  path: string;
  base: Files;
  reach: Reach;
  /** The locks are the base's, so the dependencies must be too. */
  relock: boolean;
}

export interface LaidBack {
  text: string;
  role?: Mixed['role'];
  /** Something that a lock records was laid back. */
  unlocks?: boolean;
}

export interface Language {
  files: RegExp;
  /** For a script without an extension. */
  shebang?: RegExp;
  /** Finds the groups `comment` and `string`. */
  tokens: RegExp;
  /** The line that starts a test, with its name as the first group that matches. */
  test?: RegExp;
  /** The parts of a source file that are tests. */
  testParts?(text: string): { start: number; end: number }[];
  rules: LineRule[];
}

/** Added text that switches a check off, or reaches into one. */
export interface LineRule {
  kind: 'switched-off' | 'test-machinery' | 'outside';
  why: string;
  match: RegExp;
  /** Where the match must start. The default is in code, outside strings. */
  within?: 'comment' | 'code or string';
  /**
   * `loaded` is source but for a new file that nothing imports, `sourced` what a script reads in, and
   * `blamed` what a linter or a compiler named at the baseline. The default is every file.
   */
  of?: 'source' | 'loaded' | 'sourced' | 'blamed' | 'test' | 'old test' | 'new test';
  /** It matters only if a gate can make such a call. */
  tool?: RegExp;
  /** It marks the test that starts at or below it, or the one that it is in. A new test may be so marked. */
  marks?: 'below' | 'around';
  /** It is no news in a file that matches this: at the base, or as it is if it is new. */
  unless?: RegExp;
  /** It is no news in a file that matched at the base. */
  atBase?: boolean;
  /** The last word, for what a pattern cannot say. */
  holds?(match: RegExpMatchArray, file: { path: string; code: string }): boolean;
}
