/** A run's worktree, with its submodules: making it, committing what it holds, and putting it back to a commit. */

import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { clearWay, copyKeepingTime, readText, removeTree } from '../files.ts';
import { linkCheckout } from './agent-repository.ts';
import { Checkout, type Shared } from './checkout.ts';
import { commitTree } from './commits.ts';
import { clearRefLock, type Git, readable } from './git.ts';
import { findViolations, type Guard, guardInside, type Violation } from './guard.ts';
import {
  commitModules,
  everyCheckout,
  fillModule,
  fillModules,
  followModules,
  holdsFiles,
  modulesOf,
  moveCheckout,
  showModules,
  unfilled,
} from './modules.ts';
import { newlyIgnored } from './newly-ignored.ts';
import type { Repository } from './repository.ts';
import { listTree } from './snapshots.ts';
import { readSource, type Source } from './source.ts';
import type { Screen } from './stage.ts';
import { GITLINK, submoduleNames } from './submodules.ts';

export interface WorktreeOptions extends Pick<Shared, 'identity' | 'env' | 'refs' | 'leftOut'> {
  path: string;
  /** For Pawl's own index and settings, and the agent's repository. */
  ownDir: string;
  repository: Repository;
  /** The commit that the run started from. */
  base: string;
  /** The agent's repository is inside `path`, for a sandbox that shows nothing else of Pawl's home. */
  selfContained: boolean;
  /** Null keeps HEAD detached. */
  branch: string | null;
  /** Awaited before each write to a ref. It throws if the caller may no longer write. */
  mayWrite(ref: string, commit: string): Promise<void>;
}

export interface Snapshot {
  commit: string;
  tree: string;
}

/** Git uses several processes from 100 files on. */
const FIRST_CHECKOUT = ['-c', 'checkout.workers=4', 'read-tree', '--reset', '-u'];

/** Git can fail when it adds a worktree while another is half made. */
let lastAdd: Promise<unknown> = Promise.resolve();

export class Worktree extends Checkout {
  constructor(
    private readonly options: WorktreeOptions,
    index = 'index',
  ) {
    const { path, ownDir, repository, base } = options;
    super(
      { repository, base, ownDir, prefix: '', inside: '.' },
      {
        ...options,
        top: path,
        agentDir: options.selfContained ? join(path, '.git') : join(ownDir, 'repository'),
        index,
      },
    );
  }

  /** Replaces whatever is there. `neverCommit` names paths that no checkpoint may add. */
  async create(commit: string, neverCommit: string[]): Promise<void> {
    const { repository, base, env, branch } = this.options;
    this.destroy();
    mkdirSync(this.path, { recursive: true });
    const [source, adminDir] = await Promise.all([readSource(repository, env), this.register(commit)]);
    // The repository's own settings do the first checkout, since it may need a remote's objects.
    const settings = [`core.sparseCheckout=${source.sparse !== undefined}`, 'index.sparse=false'];
    const [atBase, tree] = await Promise.all([
      listTree(this.repo, base),
      commit === base ? undefined : listTree(this.repo, commit),
      this.prepare(source, neverCommit),
      this.asUsers(adminDir, source).bytes([
        ...settings.flatMap((setting) => ['-c', setting]),
        ...FIRST_CHECKOUT,
        commit,
      ]),
    ]);
    copyKeepingTime(join(adminDir, 'index'), this.index);
    removeTree(branch ? join(adminDir, 'index') : adminDir);
    await this.widenFor(commit);
    this.noteMade(atBase, neverCommit);
    if (branch) this.note({ adminDir });
    await fillModules(this, commit, tree ?? atBase);
    await this.pointAt(commit);
  }

  /** As {@link create}, under the settings that `other` was made with. */
  async createLike(other: Worktree, commit: string): Promise<void> {
    const { links, neverCommit = [], submodules } = other.facts;
    this.destroy();
    mkdirSync(this.path, { recursive: true });
    await this.prepare(await readSource(this.options.repository, this.options.env), neverCommit, other);
    await this.own.bytes([...FIRST_CHECKOUT, commit]);
    await this.widenFor(commit);
    this.note({ links, neverCommit });
    if (submodules.length > 0 || existsSync(join(this.path, '.gitmodules')))
      await fillModules(this, commit, await listTree(this.repo, commit), other);
    await this.pointAt(commit);
  }

  /** The same files through throwaway copies of the indexes, which therefore stay as they are. */
  withSpareIndex(): Worktree {
    const spare = new Worktree(this.options, 'edits-index');
    for (const { index, ownDir } of everyCheckout(spare)) {
      rmSync(`${index}.lock`, { force: true });
      copyKeepingTime(join(ownDir, 'index'), index);
    }
    return spare;
  }

  /** The submodules of which this machine has no copy, by the checkout that has them. */
  emptySubmodules(): { prefix: string; paths: string[] }[] {
    return [...everyCheckout(this)]
      .map((each) => ({ prefix: each.place.prefix, paths: unfilled(each).map(readable) }))
      .filter(({ paths }) => paths.length > 0);
  }

  /** What setup wrote stays out of checkpoints until something changes it, and outlives a rollback. */
  noteSetupOutput(): Promise<string[]> {
    return this.inEach(async (checkout) => {
      await followModules(checkout);
      const { tracked, untracked } = await checkout.work();
      checkout.noteStamps([...tracked, ...untracked]);
      return [...tracked, ...untracked];
    });
  }

  /** As {@link noteSetupOutput}, for the files that setup has had git ignore. */
  noteIgnoredSetupOutput(): Promise<string[]> {
    return this.inEach(async (checkout) => {
      const ignored = await newlyIgnored(checkout);
      checkout.noteStamps([...Object.keys(checkout.facts.leftBySetup), ...ignored]);
      return ignored;
    });
  }

  /** Stages what the worktree holds, or what of it is `wanted`. Returns the paths that have changed since the last checkpoint. */
  stage(screen?: Screen, wanted?: (path: string) => boolean): Promise<string[]> {
    return this.inEach(async (checkout) => {
      if (!wanted) await followModules(checkout);
      return checkout.stageFiles((path) => wanted?.(checkout.named(path)) ?? true, screen);
    });
  }

  /** Commits what is staged on top of `parent`, or else of `parents`, and moves no branch. No change makes no commit. */
  async commit(
    parent: Snapshot,
    wording: string | Promise<string>,
    parents = [parent.commit],
  ): Promise<Snapshot> {
    if (modulesOf(this).length > 0) await commitModules(this, await wording);
    const [tree, message] = await Promise.all([this.writeTree(), wording]);
    const commit =
      tree === parent.tree
        ? parent.commit
        : await commitTree(this.repo, tree, parents, message, this.options.identity);
    return { commit, tree };
  }

  /** Puts back, on disk too, each staged change that `guard` forbids, and returns their paths. `before` can save them first. */
  async enforce(guard: Guard, before?: () => Promise<void>): Promise<string[]> {
    let saved: Promise<void> | undefined;
    const undone = await this.inEach(async (checkout) => {
      const { own, ownDir, place, facts } = checkout;
      const its = place.prefix ? guardInside(guard, place.prefix, place.base) : guard;
      // A submodule that is checked out is judged by its files.
      const judged = new Set(modulesOf(checkout).map(({ path, base }) => `${GITLINK} ${base}\t${path}`));
      const violations = (await findViolations(own, its, facts.links, join(ownDir, 'base-index'))).filter(
        ({ undo }) => !judged.has(undo),
      );
      if (violations.length === 0) return [];
      saved ??= before?.();
      await saved;
      await checkout.undo(violations);
      await refill(checkout, violations);
      return violations.map(({ path }) => path);
    });
    return [...undone, ...(await this.removeNewlyIgnored(guard))];
  }

  /** Gates see ignored files, so a new ignore rule must not get one past `guard`. */
  async removeNewlyIgnored({ forbidsIgnored }: Guard, except: string[] = []): Promise<string[]> {
    if (!forbidsIgnored) return [];
    return this.inEach(async (checkout) => {
      const forbidden = (await newlyIgnored(checkout)).filter(
        (path) =>
          forbidsIgnored(checkout.named(path)) &&
          !except.includes(checkout.named(path)) &&
          !checkout.isAsSetupLeftIt(path),
      );
      for (const path of forbidden) checkout.remove(path);
      return forbidden;
    });
  }

  async isClean(): Promise<boolean> {
    const changed = await this.inEach(async (checkout) => {
      const { tracked, untracked } = await checkout.changes();
      return [...tracked, ...untracked].filter((path) => !checkout.isAsSetupLeftIt(path));
    });
    return changed.length === 0;
  }

  /** All that is on disk and in no commit, ignored files and empty folders too. A whole folder is one entry. */
  extras(): Promise<string[]> {
    return this.inEach(async (checkout) => [
      ...(await checkout.own.fields(['ls-files', '-z', '--others', '--directory'])),
      ...unfilled(checkout).filter((path) => holdsFiles(checkout, path)),
    ]);
  }

  /** Undoes the changes since the last checkpoint that `only` accepts, ignored files aside. Returns the tracked files among them. */
  discardChanges(only: (path: string, added: boolean) => boolean = () => true): Promise<string[]> {
    return this.inEach((checkout) => checkout.discard((path, added) => only(checkout.named(path), added)));
  }

  /** Moves a worktree that holds no unsaved change from one commit to another. `from` is undefined when it is not known. */
  async move(from: string | undefined, to: string): Promise<void> {
    await moveCheckout(this, from, to);
    await this.pointAt(to);
  }

  /** Puts the run's branch at `commit`, and makes git in the worktree say so, whatever the agent did to it. */
  async pointAt(commit: string): Promise<void> {
    const { branch } = this.options;
    if (branch) {
      if (!this.hasClaim()) await this.claim(commit);
      await this.setRef(`refs/heads/${branch}`, commit);
    }
    await this.show(commit, branch);
    await showModules(this, commit);
  }

  isOnBranch(): boolean {
    return this.hasClaim() && this.agent.isAt('', this.options.branch);
  }

  /** While `work` runs, git in the worktree is the user's own, with their refs and settings, and none of the agent's. */
  async onUsersRepository<T>(commit: string, work: () => Promise<T>): Promise<T> {
    await this.linkToUsers(this.path, commit);
    try {
      return await work();
    } finally {
      if (this.exists()) await this.show(commit, this.options.branch);
    }
  }

  /** Makes `folder` a worktree of the user's repository, on the run's branch. */
  async linkToUsers(folder: string, commit: string): Promise<void> {
    const { adminDir = await this.claim(commit) } = this.facts;
    this.asUsers(adminDir, await readSource(this.options.repository, this.options.env));
    copyKeepingTime(this.index, join(adminDir, 'index'));
    linkCheckout(folder, adminDir);
  }

  /** Leaves the branch at `commit`, for the user to check out or delete. A ref of the run's keeps the commit. */
  async release(commit: string): Promise<void> {
    const { branch, refs, repository } = this.options;
    await this.setRef(`refs/heads/${branch}`, commit);
    clearRefLock(repository.gitDir, `${refs}/end`);
    await this.repo.bytes(['update-ref', '--no-deref', `${refs}/end`, commit]);
    this.unregister();
  }

  async setRef(ref: string, commit: string): Promise<void> {
    await this.options.mayWrite(ref, commit);
    clearRefLock(this.options.repository.gitDir, ref);
    await this.repo.bytes(['update-ref', '--no-deref', ref, commit]);
  }

  /** For when no process of the run is left, so any lock is stale. */
  clearLocks(): void {
    const { adminDir } = this.facts;
    if (adminDir) rmSync(join(adminDir, 'HEAD.lock'), { force: true });
    for (const { ownDir, agent } of everyCheckout(this)) {
      for (const name of ['index.lock', 'base-index.lock']) rmSync(join(ownDir, name), { force: true });
      agent.clearLocks(this.options.branch);
    }
  }

  /** In a sandbox its folder cannot be deleted, only emptied. */
  exists(): boolean {
    const isThere =
      existsSync(join(this.path, '.git')) || (existsSync(this.path) && readdirSync(this.path).length > 0);
    return isThere && this.findFacts() !== undefined;
  }

  destroy(): void {
    this.unregister();
    for (const dir of [this.path, this.ownDir]) removeTree(dir);
    this.forget();
  }

  /** Gives the paths that `work` returns for each checkout, from the worktree's top. */
  async inEach(work: (checkout: Checkout) => Promise<string[]>): Promise<string[]> {
    const found: string[][] = [];
    for (const checkout of everyCheckout(this))
      found.push((await work(checkout)).map((path) => checkout.named(path)));
    return found.flat();
  }

  // While a run goes on, the user's repository lists an empty worktree on its branch. So git will not
  // let them check that branch out, or delete it, under a run that is still moving it.

  hasClaim(): boolean {
    const adminDir = this.findFacts()?.adminDir;
    return adminDir !== undefined && readText(join(adminDir, 'claimed')) !== undefined;
  }

  private async claim(commit: string): Promise<string> {
    const known = this.facts.adminDir;
    const adminDir = known && existsSync(join(known, 'HEAD')) ? known : await this.register(commit);
    this.note({ adminDir });
    await this.repo
      .with({ GIT_DIR: adminDir })
      .bytes(['symbolic-ref', 'HEAD', `refs/heads/${this.options.branch}`]);
    writeFileSync(join(adminDir, 'claimed'), '');
    return adminDir;
  }

  /** Returns git's own folder for it. */
  private async register(commit: string): Promise<string> {
    const path = clearWay(this.ownDir, `claim/${basename(this.path)}`);
    const add = [
      'worktree',
      'add',
      '--quiet',
      '--force',
      '--force',
      '--detach',
      '--no-checkout',
      path,
      commit,
    ];
    const added = lastAdd
      .catch(() => {})
      .then(() => this.repo.bytes(['-c', 'core.sparseCheckout=false', ...add]));
    lastAdd = added;
    await added;
    return resolve(path, (readText(join(path, '.git')) ?? '').replace(/^gitdir: |\n$/g, ''));
  }

  private unregister(): void {
    const adminDir = this.findFacts()?.adminDir;
    if (!adminDir) return;
    removeTree(adminDir);
    if (existsSync(this.path)) this.note({ adminDir: undefined });
  }

  /** Git on the worktree's files as a linked worktree of the user's repository. */
  private asUsers(adminDir: string, { sparse, keys }: Source): Git {
    if (sparse !== undefined) writeFileSync(clearWay(adminDir, 'info/sparse-checkout'), sparse);
    if (keys) symlinkSync(keys, clearWay(adminDir, 'git-crypt'));
    return this.repo.with({ GIT_DIR: adminDir, GIT_WORK_TREE: this.path }, this.path);
  }
}

/** Checks out the submodules that undoing `violations` has brought back. */
async function refill(checkout: Checkout, violations: Violation[]): Promise<void> {
  for (const { path, undo } of violations.filter((each) => each.undo.startsWith(GITLINK))) {
    const name = (await submoduleNames(checkout.repo, `--blob=${checkout.place.base}:.gitmodules`)).get(path);
    checkout.note({ submodules: [...new Set([...checkout.facts.submodules, path])] });
    await fillModule(checkout, { path, name, commit: undo.split(/\s/)[1] ?? '' });
  }
}
