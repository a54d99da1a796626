/**
 * A gate that finds the user's code, by any path, would pass whatever the agent did. So each worktree
 * and clean checkout has those paths turned towards it:
 *
 *   variables.ts   PATH, PYTHONPATH and any other variable, for every command
 *   files.ts       links and files that were copied, or that setup made
 *   python.ts      what the user's Python has installed
 *   leaks.ts       what cannot be turned, which stops the run
 */

import { existsSync, mkdirSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { inSourceFolder } from '../../ecosystems/paths.ts';
import { pathInside, readText, removeTree, writeJson } from '../../system/files.ts';
import { readable } from '../../system/git/git.ts';
import { listTree } from '../../system/git/snapshots.ts';
import { ancestors } from '../../system/git/stage.ts';
import type { CommandScope, StepScope } from '../attempt/scope.ts';
import { RUN_FILES_DIR } from '../workspace/run-files.ts';
import type { Workdir } from '../workspace/workspace.ts';
import { Checkout, isWithin, type Roots, realPath } from './checkout.ts';
import { entriesOf, relocate } from './files.ts';
import { type BaseFiles, findLeak } from './leaks.ts';
import { ownVenv } from './python.ts';
import {
  ownGoWork,
  type Redirection,
  redirect,
  redirectionDir,
  redirectionFile,
  shadowLinks,
} from './variables.ts';

export interface Redirected {
  /** For what setup has linked or installed. */
  afterSetup(): Promise<void>;
  /** Why a gate would still check the user's checkout, if one would. */
  findLeak(): Promise<string | undefined>;
}

const MANIFESTS = ['package.json', 'pyproject.toml', 'setup.py', 'go.mod', 'Cargo.toml'];
const SUBMODULE = '160000';

/** Call once a checkout has its copied files, and before any command runs in it. */
export async function redirectTo(scope: CommandScope, workdir: Workdir): Promise<Redirected> {
  const { workspace, env } = scope;
  const roots = rootsOf(scope, workdir);
  const { files, has } = await baseOf(scope);
  const checkout = new Checkout(roots, has);
  const { worktree, spares } = workspace;
  const here = Object.values(spares).find(({ path }) => path === workdir.root) ?? worktree;
  const relocateExtras = async () =>
    relocate(
      checkout,
      (await here.extras()).filter((path) => !isWithin(RUN_FILES_DIR, path)),
    );
  if (scope.run.workspace.copied || scope.plan.workspace.copy.length > 0) await relocateExtras();

  const dir = redirectionDir(workspace.dir, workdir.root);
  removeTree(dir);
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  const inBase = new Set<string>();
  const noting = new Checkout(roots, (path) => has(path) && Boolean(inBase.add(path)));
  const found = { before: shadowLinks(env, checkout, dir), instead: ownGoWork(env, checkout, dir) };
  const turned = redirect(env, noting, found);
  const save = (more?: typeof found) =>
    writeJson(redirectionFile(workspace.dir, workdir.root), {
      roots,
      inBase: [...inBase],
      before: [...found.before, ...(more?.before ?? [])],
      instead: [...found.instead, ...(more?.instead ?? [])],
    } satisfies Redirection);
  save();
  const venv = await ownVenv(scope, workdir, { env: turned, checkout, dir, usesPython: files.usesPython });
  if (venv) save(venv);
  return { afterSetup: relocateExtras, findLeak: () => findLeak(scope, workdir, checkout, files) };
}

function rootsOf({ run, plan, services, env, shellEnv }: StepScope, { root, cwd }: Workdir): Roots {
  const { checkout, gitDir } = run.workspace;
  const homes = [services.home.path, realPath(services.home.path)];
  const specDir = realPath(env.PAWL_SPEC_DIR ?? '/');
  const linked = entriesOf(join(gitDir, 'worktrees'))
    .flatMap(({ name }) => readText(join(gitDir, 'worktrees', name, 'gitdir')) ?? [])
    .map((link) => dirname(link.trimEnd()))
    .filter((path) => isAbsolute(path) && !homes.some((home) => isWithin(home, path)));
  const users = [
    checkout ?? run.startedFrom?.checkout ?? [],
    checkout && basename(gitDir) === '.git' ? dirname(gitDir) : [],
    linked,
    // The shell may have come in through a link.
    ancestors(`${shellEnv.PWD ?? ''}/.`).filter((path) => path && realPath(path) === checkout),
  ].flat();
  const home = homes.find((path) => users.some((each) => isWithin(each, path)));
  // A fleet's worker has the spec's folder in a copy of the base.
  const copy = plan.portable?.specDir && resolve(specDir, relative(`/${plan.portable.specDir}`, '/'));
  const around = copy || checkout;
  const folder = around ? pathInside(around, specDir) : undefined;
  const isProject =
    folder === undefined ||
    isWithin(join(root, folder), cwd) ||
    inSourceFolder(`${basename(folder)}/`) ||
    MANIFESTS.some((name) => existsSync(join(specDir, name)));
  const checkouts = [...new Set([...users, ...(copy ? [copy] : [])])];
  return { checkouts, home, loops: isProject ? undefined : folder, workspace: root };
}

/** The latest, since a run's checkouts, and the runs of a worklist, have one base. */
let known: { tree: string; files: BaseFiles; has(path: string): boolean } | undefined;

async function baseOf({ run, workspace }: StepScope) {
  const { base, baseTree: tree } = run.workspace;
  if (known?.tree === tree) return known;
  const entries = (await listTree(workspace.worktree.repo, base)).map(({ path, mode }) => ({
    path: readable(path),
    mode,
  }));
  const all = new Set<string>();
  for (const { path } of entries)
    for (let each = path; each !== '.' && !all.has(each); each = dirname(each)) all.add(each);
  const submodules = entries.filter(({ mode }) => mode === SUBMODULE);
  const usesPython = entries.some(({ path }) => /\.py$|(^|\/)pyproject\.toml$/.test(path));
  known = {
    tree,
    files: { entries, usesPython },
    has: (path) => all.has(path) || submodules.some((each) => isWithin(each.path, path)),
  };
  return known;
}
