/** A commit's submodules, and the repositories on this machine that hold their commits. */
import { createHash } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Environment } from '../../protocol/home.ts';
import { pathInside, readText } from '../files.ts';
import { Git, type RawPath, readable } from './git.ts';
import { bareGit, type Repository, scratchRepository } from './repository.ts';
import type { TreeEntry } from './snapshots.ts';

export const GITLINK = '160000';

export interface Submodule {
  path: RawPath;
  /** From `.gitmodules`, if that lists it. */
  name?: string;
  commit: string;
}

/** The names that a `.gitmodules` gives, by path. `from` is `--blob=COMMIT:.gitmodules` or `--file=PATH`. */
export async function submoduleNames(git: Git, from: string): Promise<Map<RawPath, string>> {
  const { stdout } = await git.attempt(['config', from, '-z', '--get-regexp', '^submodule\\..*\\.path$']);
  const entries = stdout.toString('latin1').matchAll(/submodule\.([^\n]*)\.path\n([^\0]*?)\/?\0/g);
  return new Map([...entries].map(([, name = '', path = '']) => [path, readable(name)]));
}

/** `tree` is what `commit` holds. */
export async function submodulesOf(git: Git, commit: string, tree: TreeEntry[]): Promise<Submodule[]> {
  const links = tree.filter(({ mode }) => mode === GITLINK);
  const names = links.length > 0 ? await submoduleNames(git, `--blob=${commit}:.gitmodules`) : undefined;
  return links.map(({ path, object }) => ({ path, name: names?.get(path), commit: object }));
}

/**
 * The repository that has the submodule's commit: the user's copy, or else the one that Pawl keeps
 * for a submodule of which they have none. It has a `checkout` if that is checked out in `parent`'s.
 */
export async function moduleStore(
  parent: Repository,
  submodule: Submodule,
  env: Environment,
): Promise<Repository | undefined> {
  for (const store of storesOf(parent, submodule))
    if (existsSync(store.gitDir) && (await hasCommit(bareGit(store.gitDir, env), submodule.commit)))
      return store;
  return undefined;
}

/** Where the commits of a submodule go that was cloned in a workspace. `kept` says that it is Pawl's. */
export async function storeForClone(parent: Repository, submodule: Named, env: Environment) {
  const gitDir = keptStore(parent, submodule);
  const found = storesOf(parent, submodule).find((store) => existsSync(join(store.gitDir, 'HEAD')));
  const repository = found ?? (await scratchRepository(gitDir, env));
  return { repository, kept: repository.gitDir === gitDir };
}

/** The git folders of the submodules that `gitDir` has or has had, and of those in `checkouts`. Nested ones are not among them. */
export async function allStores(
  gitDir: string,
  checkouts: string[],
  env: Environment,
): Promise<Repository[]> {
  const isRepository = (dir: string) => existsSync(join(dir, 'HEAD')) && existsSync(join(dir, 'objects'));
  // A submodule's name may have slashes.
  const under = (dir: string): Repository[] =>
    isRepository(dir)
      ? [{ gitDir: dir, checkout: null }]
      : readdirSync(dir, { withFileTypes: true }).flatMap((each) =>
          each.isDirectory() ? under(join(dir, each.name)) : [],
        );
  const stores = ['modules', 'pawl-modules']
    .map((name) => join(gitDir, name))
    .filter((dir) => existsSync(dir))
    .flatMap(under);
  for (const parent of checkouts.filter((each) => existsSync(join(each, '.gitmodules'))))
    for (const path of (await submoduleNames(Git.in(parent, env), '--file=.gitmodules')).keys()) {
      const checkout = join(parent, readable(path));
      if (pathInside(parent, checkout) && isRepository(gitDirOf(checkout)))
        stores.push({ gitDir: gitDirOf(checkout), checkout });
    }
  return stores;
}

export async function hasCommit(git: Git, commit: string): Promise<boolean> {
  return (
    (await git.with({ GIT_ALLOW_PROTOCOL: 'none' }).maybe(['cat-file', '-e', `${commit}^{commit}`])) !==
    undefined
  );
}

/** For a folder's name: the path itself may be anything. */
export function moduleKey(path: RawPath): string {
  return createHash('sha256').update(path).digest('hex').slice(0, 16);
}

type Named = Omit<Submodule, 'commit'>;

function storesOf(parent: Repository, submodule: Named): Repository[] {
  const { path, name } = submodule;
  const checkout = parent.checkout && join(parent.checkout, readable(path));
  const stores: Repository[] = checkout ? [{ gitDir: gitDirOf(checkout), checkout }] : [];
  if (name && !name.split(/[\\/]/).includes('..'))
    stores.push({ gitDir: join(parent.gitDir, 'modules', name), checkout: null });
  return [...stores, { gitDir: keptStore(parent, submodule), checkout: null }];
}

function keptStore({ gitDir }: Repository, { path }: Named): string {
  return join(gitDir, 'pawl-modules', moduleKey(path));
}

/** It may not exist. */
export function gitDirOf(checkout: string): string {
  const dotGit = join(checkout, '.git');
  const linked = /^gitdir: (.+)/.exec(readText(dotGit) ?? '')?.[1];
  const dir = linked ? resolve(checkout, linked) : dotGit;
  return resolve(dir, readText(join(dir, 'commondir'))?.trim() ?? '.');
}
