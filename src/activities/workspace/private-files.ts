/** Files of the user's checkout that must never reach a commit: `workspace.copy` and `envFile`. */
import { cpSync, existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Environment, Home } from '../../protocol/home.ts';
import { RUNTIME_KINDS } from '../../spec/capabilities.ts';
import { globMatcher } from '../../spec/globs.ts';
import type { Plan, WorkspacePlan } from '../../spec/plan.ts';
import { pathInside } from '../../system/files.ts';
import { Git, readable } from '../../system/git/git.ts';
import type { Guard } from '../../system/git/guard.ts';
import { RUN_FILES_DIR } from './run-files.ts';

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
  found.neverCommit.push(...found.copy, ...inside([plan.envFile, home.path]));
  return found;
}

export function copyPrivateFiles(paths: string[], checkout: string, worktree: string): void {
  for (const path of paths) {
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
