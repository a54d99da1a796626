/** Files of the user's checkout that must never reach a commit: `workspace.copy`, `.worktreeinclude` and `envFile`. */

import { cpSync, existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { unlessThrown } from '../../protocol/errors.ts';
import type { Environment, Home } from '../../protocol/home.ts';
import { RUNTIME_KINDS } from '../../spec/capabilities.ts';
import { globMatcher } from '../../spec/globs.ts';
import type { Plan, WorkspacePlan } from '../../spec/plan.ts';
import { pathInside, readText } from '../../system/files.ts';
import { Git, nulTerminated, readable } from '../../system/git/git.ts';
import type { Guard } from '../../system/git/guard.ts';
import { ancestors } from '../../system/git/stage.ts';
import { RUN_FILES_DIR } from './run-files.ts';

const INCLUDE_FILE = '.worktreeinclude';

export interface PrivateFiles {
  /** From the repository's root. */
  neverCommit: string[];
  /** What would give a hidden gate away. Unless it is committed already, it stays out of the base. */
  heldOut: string[];
  copy: string[];
  /** Entries of `workspace.copy` that match nothing. */
  missing: string[];
}

export async function findPrivateFiles(plan: Plan, checkout: string | null, home: Home, env: Environment) {
  const inside = (paths: (string | undefined)[]) =>
    paths.flatMap((path) => (checkout && path && pathInside(checkout, real(path))) || []);
  const found: PrivateFiles = {
    neverCommit: [RUN_FILES_DIR],
    heldOut: inside(plan.heldOut),
    copy: [],
    missing: [],
  };
  for (const entry of plan.workspace.copy) {
    const paths = checkout ? await expand(entry.replace(/\/+$/, ''), checkout, env) : [];
    if (paths.length === 0) found.missing.push(entry);
    found.copy.push(...paths);
  }
  const apart = [RUN_FILES_DIR, ...found.heldOut, ...inside([home.path])];
  const overlap = (a: string, b: string) => `${a}/`.startsWith(`${b}/`) || b.startsWith(`${a}/`);
  found.copy = found.copy.concat(
    checkout ? await included(checkout, env, (path) => !apart.some((each) => overlap(path, each))) : [],
  );
  found.neverCommit.push(...found.copy, ...inside([plan.envFile, home.path]));
  return found;
}

export function copyPrivateFiles(paths: string[], checkout: string, worktree: string): void {
  for (const path of paths) {
    // A link that the agent committed could lead the copy out of the worktree.
    const way = ancestors(path).map((folder) => unlessThrown(() => realpathSync(join(worktree, folder))));
    if (way.some((folder) => folder && !pathInside(realpathSync(worktree), join(folder, '_')))) continue;
    // What the base holds stays as the base has it. A link at the top is followed, since it would dangle.
    cpSync(realpathSync(join(checkout, path)), join(worktree, path), {
      recursive: true,
      force: false,
      verbatimSymlinks: true,
    });
  }
}

async function expand(entry: string, checkout: string, env: Environment): Promise<string[]> {
  if (existsSync(join(checkout, entry))) return [entry];
  const matches = await Git.in(checkout, env).fields(['ls-files', '-z', '--others', '--', `:(glob)${entry}`]);
  return matches.map(readable).filter((path) => existsSync(join(checkout, path)));
}

/** The files that `.worktreeinclude` matches and that git also ignores. A whole folder is one entry. */
async function included(checkout: string, env: Environment, may: (path: string) => boolean) {
  const rules = readText(join(checkout, INCLUDE_FILE));
  if (rules === undefined) return [];
  const git = Git.in(checkout, env);
  const list = ['ls-files', '-z', '--others', '--ignored', `--exclude-from=${INCLUDE_FILE}`];
  const matches = await Promise.all([git.fields(list), git.fields([...list, '--directory'])]);
  // A leading colon would be read as a pathspec's magic.
  const input = nulTerminated(matches.flat().map((path) => `./${path}`));
  const { stdout } = await git.attempt(['check-ignore', '-z', '--stdin'], { input });
  const ignored = stdout.toString().split('\0').slice(0, -1);
  const paths = new Set(ignored.map((path) => path.replace(/^\.\/|\/$/g, '')).filter(may));
  // A rule such as `.env` is not meant for a dependency's file of that name.
  const isMeant = (path: string) =>
    !/(^|\/)node_modules(\/|$)/.test(path) || /^[^#!\n]*node_modules/m.test(rules);
  return [...paths].filter(
    (path) =>
      !ancestors(path).some((folder) => paths.has(folder)) &&
      isMeant(path) &&
      existsSync(join(checkout, path)),
  );
}

/** Git gives the checkout's path with its links resolved. */
function real(path: string): string {
  return existsSync(dirname(path)) ? join(realpathSync(dirname(path)), basename(path)) : path;
}

// What `workspace.protect`, `protectExisting` and `allow` forbid.

/** Undefined when nothing is protected. */
export function guardOf({ protect, protectExisting, allow }: WorkspacePlan, base: string): Guard | undefined {
  if (protect.length === 0 && protectExisting.length === 0 && !allow) return undefined;
  const [whole, existing] = [globMatcher(protect), globMatcher(protectExisting)];
  const allowed = allow ? globMatcher(allow) : () => true;
  const deepGlobs = protect.filter((glob) => glob.includes('*') && !glob.startsWith('!'));
  const roots = deepGlobs.map((glob) => glob.replace(/^\.?\//, '').replace(/[^/]*[*?[{].*$/s, ''));
  return {
    base,
    forbids: (path, added) => whole(path) || !allowed(path) || (!added && existing(path)),
    forbidsIgnored:
      protect.length > 0 ? (path) => whole(path) && !path.startsWith(`${RUN_FILES_DIR}/`) : undefined,
    forbidsFolderLink: (path) =>
      roots.some((root) => root !== '' && (`${path}/`.startsWith(root) || root.startsWith(`${path}/`))),
  };
}

const INSTRUCTIONS = /(^|\/)(AGENTS|CLAUDE)(\.\w+)?\.md$/i;
const SETTINGS = new Set(Object.values(RUNTIME_KINDS).flatMap(({ program }) => program?.settings ?? []));

/** Files that agent programs read as instructions or settings. A judge must not take the maker's word through them. */
export function instructionsGuard(base: string): Guard {
  const forbids = (path: string) =>
    INSTRUCTIONS.test(path) || path.split('/').some((name) => SETTINGS.has(name.toLowerCase()));
  return { base, forbids, forbidsFolderLink: () => false };
}
