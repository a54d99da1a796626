/** A run's worktree: making it, committing what it holds, and putting it back to a commit. */

import { existsSync, lstatSync, mkdirSync, readdirSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Environment } from '../../protocol/home.ts';
import { copyKeepingTime, readJson, readText, removeTree, writeJson } from '../files.ts';
import { commitTree, type Identity } from './commits.ts';
import { clearRefLock, type Git, nulTerminated, onDisk, type RawPath, readable } from './git.ts';
import { findViolations, type Guard, isAttributesFile } from './guard.ts';
import { copyOwnGitDir, createOwnGitDir, ignoreRules, literalRule, ownGit, ownScan } from './own-git-dir.ts';
import { bareGit } from './repository.ts';
import { linksOf, listTree } from './snapshots.ts';
import { ancestors, listChanges, openEditedSubmodules, type Screen, stageChanges } from './stage.ts';

export interface WorktreeOptions {
  path: string;
  /** For Pawl's own index and settings. */
  ownDir: string;
  gitDir: string;
  /** The commit that the run started from. */
  base: string;
  /** Null keeps HEAD detached. */
  branch: string | null;
  identity: Identity;
  env: Environment;
  /** Awaited before each write to a ref. It throws if the caller may no longer write. */
  mayWrite(ref: string, commit: string): Promise<void>;
}

export interface Snapshot {
  commit: string;
  tree: string;
}

interface Facts {
  /** Git's own folder for this worktree, which holds the HEAD and index that the agent sees. */
  adminDir: string;
  submodules: RawPath[];
  /** The base's links, each with the path that it leads to. */
  links: Record<string, string>;
  /** Files that setup wrote and git does not ignore, each with its size and time. */
  leftBySetup: Record<RawPath, string>;
}

/** Git can fail when it adds a worktree while another is half made. */
let lastAdd: Promise<unknown> = Promise.resolve();

export class Worktree {
  readonly path: string;
  /** Git on the repository, for refs. */
  readonly repo: Git;
  /** Git on the worktree's files, through Pawl's own index. */
  readonly own: Git;
  /** Holds Pawl's own index and settings. */
  readonly ownDir: string;
  private knownFacts?: Facts;

  constructor(private readonly options: WorktreeOptions) {
    this.path = options.path;
    this.ownDir = options.ownDir;
    this.repo = bareGit(options.gitDir, options.env);
    this.own = ownGit(options.ownDir, options.gitDir, options.path, this.repo);
  }

  /** Replaces whatever is there. `base` gives the ignore rules, and `neverCommit` adds paths to them. */
  async create(base: string, commit: string, neverCommit: string[]): Promise<void> {
    const { ownDir, gitDir, env } = this.options;
    const adminDir = await this.addEmpty(commit);

    // The repository's own settings do the first checkout, since it may need a remote's objects.
    const checkout = this.repo.with({ GIT_DIR: adminDir, GIT_WORK_TREE: this.path }, this.path);
    const [tree] = await Promise.all([
      listTree(this.repo, base),
      checkout.bytes(['read-tree', '--reset', '-u', commit]),
    ]);
    const rules = [...(await ignoreRules(this.repo, gitDir, env, tree)), ...neverCommit.map(literalRule)];
    await createOwnGitDir(ownDir, gitDir, this.repo, rules);
    copyKeepingTime(join(adminDir, 'index'), join(ownDir, 'index'));
    const submodules = tree.filter(({ mode }) => mode === '160000').map(({ path }) => path);
    this.facts = { adminDir, submodules, links: linksOf(this.path, tree), leftBySetup: {} };
    if (this.options.branch) await this.pointAt(commit);
  }

  /** As {@link create}, under the settings that `other` was made with, since its agent may have changed the repository's. */
  async createLike(other: Worktree, commit: string): Promise<void> {
    const { ownDir } = this.options;
    const adminDir = await this.addEmpty(commit);
    copyOwnGitDir(other.ownDir, ownDir);
    this.facts = { ...other.facts, adminDir, leftBySetup: {} };
    await this.own.bytes(['read-tree', '--reset', '-u', commit]);
    copyKeepingTime(join(ownDir, 'index'), join(adminDir, 'index'));
  }

  /** What setup wrote stays out of checkpoints until something changes it, and outlives a rollback. */
  async noteSetupOutput(): Promise<string[]> {
    const { tracked, untracked } = await listChanges(this.own, ownScan(this.ownDir));
    this.noteStamps([...tracked, ...untracked]);
    return [...tracked, ...untracked].map(readable);
  }

  /** Stages what the worktree holds. Returns the paths that have changed since the last checkpoint. */
  async stage(screen?: Screen): Promise<string[]> {
    await openEditedSubmodules(this.own, this.repo.outside(), this.facts.submodules);
    return (
      await stageChanges(
        this.own,
        ownScan(this.ownDir),
        (path) => !this.isAsSetupLeftIt(path),
        this.screened(screen),
      )
    ).map(readable);
  }

  screened(screen: Screen | undefined) {
    return (
      screen && ((paths: RawPath[]) => screen({ git: this.own, base: this.options.base, prefix: '' }, paths))
    );
  }

  /** Commits what is staged on top of `parent`, and moves no ref. No change makes no commit. */
  async commit(parent: Snapshot, message: string): Promise<Snapshot> {
    const tree = await this.own.text(['write-tree']);
    const commit =
      tree === parent.tree
        ? parent.commit
        : await commitTree(this.repo, tree, parent.commit, message, this.options.identity);
    return { commit, tree };
  }

  /** Puts back, on disk too, each staged change that `guard` forbids, and returns their paths. `before` can save them first. */
  async enforce(guard: Guard, before?: () => Promise<void>): Promise<string[]> {
    const spareIndex = join(this.ownDir, 'base-index');
    const violations = await findViolations(this.own, guard, this.facts.links, spareIndex);
    if (violations.length === 0) return [];
    await before?.();
    const [added, changed] = [
      violations.filter((each) => each.added),
      violations.filter((each) => !each.added),
    ];
    for (const { path } of added) this.remove(path);
    const input = nulTerminated([...added, ...changed].map(({ undo }) => undo));
    await this.own.bytes(['update-index', '--replace', '-z', '--index-info'], { input });
    await this.checkOut(changed.map(({ path }) => path));
    return violations.map(({ path }) => readable(path));
  }

  async isClean(): Promise<boolean> {
    const { tracked, untracked } = await listChanges(this.own, ownScan(this.ownDir));
    return [...tracked, ...untracked].every((path) => this.isAsSetupLeftIt(path));
  }

  /** All that is on disk and in no commit, ignored files and empty folders too. A whole folder is one entry. */
  async extras(): Promise<string[]> {
    return (await this.own.fields(['ls-files', '-z', '--others', '--directory'])).map(readable);
  }

  /** Undoes the changes since the last checkpoint that `only` accepts, ignored files aside. Returns the tracked files among them. */
  async discardChanges(only: (path: string, added: boolean) => boolean = () => true): Promise<string[]> {
    const { tracked, untracked } = await listChanges(this.own, ownScan(this.ownDir));
    const { leftBySetup } = this.facts;
    const bySetup = (path: RawPath) => Object.hasOwn(leftBySetup, path);
    for (const path of untracked) if (!bySetup(path) && only(readable(path), true)) this.remove(path);
    const edited = tracked.filter((path) => !this.isAsSetupLeftIt(path) && only(readable(path), false));
    await this.checkOut(edited);
    if (untracked.some(bySetup)) this.noteStamps(Object.keys(leftBySetup));
    return edited.map(readable);
  }

  /** Moves a worktree that holds no unsaved change from one commit to another. `from` is undefined when it is not known. */
  async move(from: string | undefined, to: string): Promise<void> {
    await this.own.attempt(['update-index', '-q', '--refresh']);
    // The gentle form keeps what setup did to tracked files, unless the two commits differ there.
    const gentle = from && (await this.own.attempt(['read-tree', '-m', '-u', from, to])).code === 0;
    if (!gentle) await this.own.bytes(['read-tree', '--reset', '-u', to]);
    await this.pointAt(to);
  }

  /** Puts the run's branch at `commit`, and makes git in the worktree say so, whatever the agent did to it. */
  async pointAt(commit: string): Promise<void> {
    const { adminDir } = this.facts;
    const ref = `refs/heads/${this.options.branch}`;
    const link = join(this.path, '.git');
    if (readText(link) !== `gitdir: ${adminDir}\n`) {
      rmSync(link, { recursive: true, force: true });
      writeFileSync(link, `gitdir: ${adminDir}\n`);
    }
    if (!this.isOnBranch()) await this.admin().bytes(['symbolic-ref', 'HEAD', ref]);
    await this.setRef(ref, commit);
    copyKeepingTime(join(this.ownDir, 'index'), join(adminDir, 'index'));
  }

  isOnBranch(): boolean {
    return readText(join(this.facts.adminDir, 'HEAD')) === `ref: refs/heads/${this.options.branch}\n`;
  }

  /** Leaves the branch at `commit` and free: git will not check out a branch that a worktree is on. */
  async release(commit: string): Promise<void> {
    await this.setRef(`refs/heads/${this.options.branch}`, commit);
    if (this.exists()) await this.admin().bytes(['update-ref', '--no-deref', 'HEAD', commit]);
  }

  async setRef(ref: string, commit: string): Promise<void> {
    await this.options.mayWrite(ref, commit);
    clearRefLock(this.options.gitDir, ref);
    await this.repo.bytes(['update-ref', '--no-deref', ref, commit]);
  }

  /** For when no process of the run is left, so any lock is stale. */
  clearLocks(): void {
    const { adminDir } = this.facts;
    const locks = [
      join(this.ownDir, 'index.lock'),
      join(this.ownDir, 'base-index.lock'),
      join(adminDir, 'index.lock'),
      join(adminDir, 'HEAD.lock'),
    ];
    for (const lock of locks) rmSync(lock, { force: true });
  }

  exists(): boolean {
    this.knownFacts ??= readJson<Facts>(this.factsFile);
    return this.knownFacts !== undefined && existsSync(this.path) && existsSync(this.knownFacts.adminDir);
  }

  /** Removes it from the disk and from git's list of worktrees. */
  destroy(): void {
    this.exists();
    for (const dir of [this.path, this.knownFacts?.adminDir, this.ownDir]) if (dir) removeTree(dir);
    this.knownFacts = undefined;
  }

  /** Returns git's own folder for it. */
  private async addEmpty(commit: string): Promise<string> {
    this.destroy();
    mkdirSync(dirname(this.path), { recursive: true });
    const add = [
      'worktree',
      'add',
      '--quiet',
      '--force',
      '--force',
      '--detach',
      '--no-checkout',
      this.path,
      commit,
    ];
    lastAdd = lastAdd.catch(() => {}).then(() => this.repo.bytes(add));
    await lastAdd;
    return resolve(this.path, (readText(join(this.path, '.git')) ?? '').replace(/^gitdir: |\n$/g, ''));
  }

  private async checkOut(paths: RawPath[]): Promise<void> {
    // Attributes come first, since they decide how the rest is written.
    for (const batch of [paths.filter(isAttributesFile), paths.filter((path) => !isAttributesFile(path))]) {
      if (batch.length === 0) continue;
      await this.own.bytes(['checkout-index', '--force', '-u', '-z', '--stdin'], {
        input: nulTerminated(batch),
      });
    }
  }

  private admin(): Git {
    return this.repo.with({ GIT_DIR: this.facts.adminDir });
  }

  private get factsFile(): string {
    return join(this.ownDir, 'facts.json');
  }

  private get facts(): Facts {
    this.knownFacts ??= readJson<Facts>(this.factsFile);
    if (!this.knownFacts) throw new Error(`Pawl's record of the worktree is missing from ${this.ownDir}.`);
    return this.knownFacts;
  }

  private set facts(facts: Facts) {
    writeJson(this.factsFile, facts);
    this.knownFacts = facts;
  }

  private noteStamps(paths: RawPath[]): void {
    this.facts = {
      ...this.facts,
      leftBySetup: Object.fromEntries(paths.map((path) => [path, this.stamp(path)])),
    };
  }

  private isAsSetupLeftIt(path: RawPath): boolean {
    const { leftBySetup } = this.facts;
    return Object.hasOwn(leftBySetup, path) && leftBySetup[path] === this.stamp(path);
  }

  private stamp(path: RawPath): string {
    const stats = lstatSync(onDisk(this.path, path), { throwIfNoEntry: false });
    return stats ? `${stats.size} ${stats.ctimeMs}` : 'deleted';
  }

  private remove(path: RawPath): void {
    rmSync(onDisk(this.path, path), { recursive: true, force: true });
    for (const parent of ancestors(path.replace(/\/$/, '')).reverse()) {
      const dir = onDisk(this.path, parent);
      if (!existsSync(dir) || readdirSync(dir).length > 0) break;
      rmdirSync(dir);
    }
  }
}
