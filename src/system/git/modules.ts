/**
 * The submodules of a checkout, each a checkout in turn. They are made from repositories on this
 * machine. A change in one becomes a commit of that submodule, which the checkpoint points at.
 */
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { unlessThrown } from '../../protocol/errors.ts';
import { pathInside, removeTree } from '../files.ts';
import { refsIn } from './agent-repository.ts';
import { Checkout, type Facts } from './checkout.ts';
import { commitTree } from './commits.ts';
import { clearRefLock, type Git, onDisk, type RawPath, readable } from './git.ts';
import { FETCH_FLAGS } from './remotes.ts';
import { bareGit, type Repository } from './repository.ts';
import { listTree, type TreeEntry } from './snapshots.ts';
import { readSource } from './source.ts';
import { openAsFolders } from './stage.ts';
import {
  GITLINK,
  gitDirOf,
  hasCommit,
  moduleKey,
  moduleStore,
  type Submodule,
  storeForClone,
  submoduleNames,
  submodulesOf,
} from './submodules.ts';

type Known = NonNullable<Facts['modules']>[RawPath];

interface Module extends Known {
  path: RawPath;
  checkout: Checkout;
}

/** Those that are checked out. */
export function modulesOf(parent: Checkout): Module[] {
  return Object.entries(parent.facts.modules ?? {})
    .filter(([path]) => parent.hasFolder(path))
    .map(([path, known]) => ({ ...known, path, checkout: checkoutAt(parent, path, known) }));
}

/** Parents first. A checkout's modules are looked up only after it has been dealt with. */
export function* everyCheckout(top: Checkout): Generator<Checkout> {
  yield top;
  for (const { checkout } of modulesOf(top)) yield* everyCheckout(checkout);
}

/** The submodules that are on disk as a folder alone. */
export function unfilled(parent: Checkout): RawPath[] {
  const { submodules, modules = {} } = parent.facts;
  return submodules.filter((path) => !Object.hasOwn(modules, path) && parent.hasFolder(path));
}

export function holdsFiles(parent: Checkout, path: RawPath): boolean {
  return readdirSync(onDisk(parent.path, path)).length > 0;
}

/** Checks out the submodules of `commit`, whose entries are `tree`, once `parent` has its own files. */
export async function fillModules(parent: Checkout, commit: string, tree: TreeEntry[], like?: Checkout) {
  const submodules = await submodulesOf(parent.repo, commit, tree);
  if (submodules.length + parent.facts.submodules.length === 0) return;
  parent.note({ submodules: submodules.map(({ path }) => path) });
  for (const submodule of submodules) await fillModule(parent, submodule, like);
}

export async function fillModule(parent: Checkout, submodule: Submodule, like?: Checkout): Promise<void> {
  const { path, commit } = submodule;
  // It may be outside a sparse checkout.
  if (!parent.hasFolder(path)) return;
  const there = modulesOf(parent).find((each) => each.path === path);
  if (there && (await hasCommit(there.checkout.repo, commit))) {
    await moveCheckout(there.checkout, await there.checkout.writeTree(), commit);
    return remember(parent, path, { ...there, at: commit });
  }
  if (there) emptyModule(parent, there);
  const repository = await moduleStore(parent.place.repository, submodule, parent.shared.env);
  if (!repository) return;
  const model = like && modulesOf(like).find((each) => each.path === path)?.checkout;
  await openModule(parent, path, repository, commit, { like: model, write: true });
}

/** Moves a checkout and its submodules, which hold no unsaved change. */
export async function moveCheckout(checkout: Checkout, from: string | undefined, to: string): Promise<void> {
  const mayHaveAny =
    checkout.facts.submodules.length > 0 ||
    (await checkout.repo.maybe(['cat-file', '-e', `${to}:.gitmodules`])) !== undefined;
  const tree = mayHaveAny ? await listTree(checkout.repo, to) : [];
  const staying = new Set(tree.filter(({ mode }) => mode === GITLINK).map(({ path }) => path));
  for (const module of modulesOf(checkout)) if (!staying.has(module.path)) emptyModule(checkout, module);
  await checkout.moveFiles(from, to);
  await fillModules(checkout, to, tree);
}

/** Takes in what has become of the submodules on disk: added, cloned, emptied, removed, or made plain files. */
export async function followModules(parent: Checkout): Promise<void> {
  const { submodules } = parent.facts;
  if (submodules.length === 0 && !existsSync(join(parent.path, '.gitmodules'))) return;
  const names = await submoduleNames(parent.own, '--file=.gitmodules');
  const listed = [...names.keys()].filter((path) => !/(^|\/)(\.{0,2}|\.git)(\/|$)/i.test(path));
  const modules = modulesOf(parent);
  for (const path of new Set([...submodules, ...listed])) {
    const module = modules.find((each) => each.path === path);
    if (!parent.hasFolder(path)) drop(parent, path);
    else if (existsSync(onDisk(parent.path, `${path}/.git`))) {
      if (!module && isOfWorkspace(parent, join(parent.path, readable(path))))
        await adopt(parent, path, names.get(path));
    } else if (!holdsFiles(parent, path)) await module?.checkout.discard(() => true);
    else if (!names.has(path)) {
      drop(parent, path);
      await openAsFolders(parent.own, [`${path}/`]);
    } else if (!module && submodules.includes(path)) parent.shared.leftOut([`${parent.named(path)}/`]);
  }
}

/** Commits what is staged in each submodule, and stages those commits in `parent`. */
export async function commitModules(parent: Checkout, message: string): Promise<void> {
  const entries: string[] = [];
  for (const module of modulesOf(parent))
    entries.push(`${GITLINK} ${await commitModule(module, message)}\t${module.path}`);
  await parent.setEntries(entries);
}

/** Makes each submodule's own git say that it is where `commit` has it. */
export async function showModules(parent: Checkout, commit: string): Promise<void> {
  for (const module of modulesOf(parent)) {
    const at = await parent.repo.text(['rev-parse', `${commit}:${readable(module.path)}`]);
    if (at !== module.at) remember(parent, module.path, { ...module, at });
    await module.checkout.show(at, null);
    await showModules(module.checkout, at);
  }
}

async function commitModule({ checkout, at, base }: Module, message: string): Promise<string> {
  const { repo, shared } = checkout;
  await commitModules(checkout, message);
  const tree = await checkout.writeTree();
  const holdsTree = async (commit: string) => (await repo.text(['rev-parse', `${commit}^{tree}`])) === tree;
  for (const commit of new Set([at, base])) if (await holdsTree(commit)) return commit;
  const moved = !checkout.agent.isAt(at, null) && isOfWorkspace(checkout, checkout.path);
  const onto = (moved && (await takePublished(checkout.path, repo, shared.refs))) || at;
  if (await holdsTree(onto)) return onto;
  const commit = await commitTree(repo, tree, onto, message, shared.identity);
  const ref = keptRef(shared.refs, commit);
  clearRefLock(repo.cwd, ref);
  await repo.bytes(['update-ref', ref, commit]);
  return commit;
}

/**
 * The newest commit at or before HEAD in `folder` that the agent did not make, fetched into `store`.
 * As at the top, the agent's own commits count only by their files, which Pawl has screened.
 */
async function takePublished(folder: string, store: Git, refs: string): Promise<string | undefined> {
  const theirs = await refsIn(store, folder);
  const head = theirs.get('HEAD');
  if (!head) return undefined;
  const published = [...theirs]
    .filter(([ref]) => /^refs\/(remotes|tags)\//.test(ref))
    .map(([, id]) => `^${id}\n`);
  const own = await store
    .with({ GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(gitDirOf(folder), 'objects')) })
    .text(['rev-list', '--first-parent', '--boundary', '--stdin', '--not', '--all'], {
      input: `${head}\n${published.join('')}`,
    });
  const commit = own === '' ? head : /^-(\w+)/m.exec(own)?.[1];
  if (commit && !(await hasCommit(store, commit)))
    await fetchFrom(store, folder, `${commit}:${keptRef(refs, commit)}`);
  return commit;
}

/** Whether the repository of `folder` was made in the workspace. Pawl reads outside the sandbox, so it follows no link to another. */
function isOfWorkspace({ shared, facts }: Checkout, folder: string): boolean {
  const real = (path: string) => unlessThrown(() => realpathSync(path)) ?? path;
  return [shared.top, shared.agentDir, facts.adminDir].some(
    (own) => own && pathInside(real(own), real(gitDirOf(folder))),
  );
}

/** A repository that setup or the agent cloned for a submodule. */
async function adopt(parent: Checkout, path: RawPath, name: string | undefined): Promise<void> {
  const { env, refs } = parent.shared;
  const folder = join(parent.path, readable(path));
  const { repository, kept } = await storeForClone(parent.place.repository, { path, name }, env);
  const store = bareGit(repository.gitDir, env);
  if (kept) {
    const url = await parent.own.maybe(['config', `--file=${gitDirOf(folder)}/config`, 'remote.origin.url']);
    if (url && (await store.maybe(['config', 'remote.origin.url'])) === undefined)
      await store.bytes(['remote', 'add', '--', 'origin', url]);
    await fetchFrom(store, folder, '+refs/remotes/*:refs/remotes/*', '+refs/tags/*:refs/tags/*');
  }
  const commit = await takePublished(folder, store, refs);
  // Without one it is new work, which no other repository has: its files are staged as any folder's.
  if (!commit) return;
  await parent.setEntries([`${GITLINK} ${commit}\t${path}`]);
  parent.note({ submodules: [...new Set([...parent.facts.submodules, path])] });
  await openModule(parent, path, repository, commit, { write: false });
}

async function openModule(
  parent: Checkout,
  path: RawPath,
  repository: Repository,
  commit: string,
  { like, write }: { like?: Checkout; write: boolean },
): Promise<void> {
  const { env } = parent.shared;
  const atBase = await parent.repo.maybe(['rev-parse', `${parent.place.base}:${readable(path)}`]);
  const base = atBase && (await hasCommit(bareGit(repository.gitDir, env), atBase)) ? atBase : commit;
  const checkout = checkoutAt(parent, path, { repository, base });
  const inside = `${readable(path)}/`;
  const neverCommit = (parent.facts.neverCommit ?? []).flatMap((each) =>
    each.startsWith(inside) ? each.slice(inside.length) : [],
  );
  removeTree(checkout.ownDir);
  await checkout.prepare(await readSource(repository, env), neverCommit, like);
  await checkout.own.bytes(['read-tree', '--reset', ...(write ? ['-u'] : []), commit]);
  await checkout.own.attempt(['update-index', '-q', '--refresh']);
  const tree = await listTree(checkout.repo, commit);
  checkout.noteMade(tree, neverCommit);
  if (write) {
    await checkout.widenFor(commit);
    await fillModules(checkout, commit, tree, like);
  } else checkout.note({ submodules: tree.filter(({ mode }) => mode === GITLINK).map((each) => each.path) });
  await checkout.show(commit, null);
  remember(parent, path, { repository, base, at: commit });
}

function checkoutAt(parent: Checkout, path: RawPath, { repository, base }: Omit<Known, 'at'>): Checkout {
  const folder = `modules/pawl-${moduleKey(path)}`;
  const place = {
    repository,
    base,
    ownDir: join(parent.ownDir, folder),
    prefix: `${parent.named(path)}/`,
    inside: join(parent.place.inside, folder),
  };
  return new Checkout(place, parent.shared);
}

function remember(parent: Checkout, path: RawPath, { repository, base, at }: Known): void {
  parent.note({ modules: { ...parent.facts.modules, [path]: { repository, base, at } } });
}

function drop(parent: Checkout, path: RawPath): void {
  const { [path]: _, ...modules } = parent.facts.modules ?? {};
  parent.note({ modules, submodules: parent.facts.submodules.filter((each) => each !== path) });
}

function emptyModule(parent: Checkout, { path, checkout }: Module): void {
  const { [path]: _, ...modules } = parent.facts.modules ?? {};
  parent.note({ modules });
  for (const name of readdirSync(checkout.path)) removeTree(join(checkout.path, name));
}

function fetchFrom(store: Git, folder: string, ...refspecs: string[]): Promise<Buffer> {
  const fetch = ['fetch', ...FETCH_FLAGS, '--update-shallow', '--', join(folder, '.git'), ...refspecs];
  return store.bytes(['-c', 'protocol.file.allow=always', '-c', 'protocol.version=2', ...fetch]);
}

function keptRef(refs: string, commit: string): string {
  return `${refs}/kept/${commit.slice(0, 10)}`;
}
