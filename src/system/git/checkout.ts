/** One repository's files on disk, seen through an index of Pawl's own. A worktree is one, and so is each submodule in it. */

import { existsSync, lstatSync, readdirSync, rmdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unlessThrown } from '../../protocol/errors.ts';
import type { Environment } from '../../protocol/home.ts';
import { readJson, writeJson } from '../files.ts';
import { AgentRepository } from './agent-repository.ts';
import type { Identity } from './commits.ts';
import { isConvenience, literalRule, scanWork } from './conveniences.ts';
import { type Git, nulTerminated, onDisk, type RawPath, readable } from './git.ts';
import { isAttributesFile, type Violation } from './guard.ts';
import { newlyIgnored } from './newly-ignored.ts';
import { copyOwnGitDir, createOwnGitDir, ownGit } from './own-git-dir.ts';
import { bareGit, type Repository } from './repository.ts';
import { linksOf, type TreeEntry } from './snapshots.ts';
import { readSource, type Source } from './source.ts';
import { ancestors, type Changes, listChanges, type Scan, type Screen, stageListed } from './stage.ts';
import { submoduleNames } from './submodules.ts';
import { isFileOrLink, statInside } from './swap.ts';

/** What all the checkouts of one worktree share. */
export interface Shared {
  top: string;
  /** Holds the repositories that the agent sees. */
  agentDir: string;
  identity: Identity;
  env: Environment;
  /** The run's own refs in any repository start with this. */
  refs: string;
  /** The file that holds each index. */
  index: string;
  /** Hears of paths that no checkpoint will hold, once each. */
  leftOut(paths: string[]): void;
}

export interface Place {
  repository: Repository;
  /** Its commit when the run started. */
  base: string;
  /** For Pawl's own index and settings. */
  ownDir: string;
  /** The way down from the worktree's top, with a slash, or ''. */
  prefix: string;
  /** The way down from `agentDir`. */
  inside: string;
}

export interface Facts {
  /** The paths that the index has as submodules. */
  submodules: RawPath[];
  /** Those of them that are checked out, each with the commit that the last checkpoint has. */
  modules?: Record<RawPath, Pick<Place, 'repository' | 'base'> & { at: string }>;
  /** The base's links, each with the path that it leads to. */
  links: Record<string, string>;
  /** Files that setup wrote and git does not ignore, each with its size and time. */
  leftBySetup: Record<RawPath, string>;
  neverCommit?: string[];
  conveniences?: RawPath[];
  /** Ignored files that the agent added all the same. */
  forced?: RawPath[];
  /** Git's folder for the worktree's claim on its branch. */
  adminDir?: string;
}

/** About 10,000 files. */
const LARGE_INDEX_BYTES = 2 ** 20;
const IGNORE_FILE = /(^|\/)\.gitignore$/;

export class Checkout {
  readonly path: string;
  /** Git on the user's repository, for refs. */
  readonly repo: Git;
  /** Git on the files, through Pawl's own index. */
  readonly own: Git;
  readonly ownDir: string;
  readonly agent: AgentRepository;
  private knownFacts?: Facts;

  constructor(
    readonly place: Place,
    readonly shared: Shared,
  ) {
    const { repository, ownDir, prefix, inside } = place;
    this.path = join(shared.top, prefix).replace(/\/$/, '');
    this.ownDir = ownDir;
    this.repo = bareGit(repository.gitDir, shared.env);
    this.own = ownGit(ownDir, repository.gitDir, this.path, this.repo).with({ GIT_INDEX_FILE: this.index });
    this.agent = new AgentRepository(shared.agentDir, inside, this.path);
  }

  get index(): string {
    return join(this.ownDir, this.shared.index);
  }

  get isSparse(): boolean {
    return existsSync(join(this.ownDir, 'info/sparse-checkout'));
  }

  /** Undefined until it has been made. */
  findFacts(): Facts | undefined {
    this.knownFacts ??= readJson<Facts>(join(this.ownDir, 'facts.json'));
    return this.knownFacts;
  }

  get facts(): Facts {
    const facts = this.findFacts();
    if (!facts) throw new Error(`Pawl's record of the worktree is missing from ${this.ownDir}.`);
    return facts;
  }

  note(more: Partial<Facts>): void {
    this.knownFacts = { submodules: [], links: {}, leftBySetup: {}, ...this.findFacts(), ...more };
    writeJson(join(this.ownDir, 'facts.json'), this.knownFacts);
  }

  protected forget(): void {
    this.knownFacts = undefined;
  }

  /** Makes both git folders. Pawl's has the settings that `like` was made with, since its agent may have changed the user's. */
  async prepare(source: Source, neverCommit: string[], like?: Checkout): Promise<void> {
    const rules = neverCommit.map(literalRule);
    if (like) copyOwnGitDir(like.ownDir, this.ownDir);
    else createOwnGitDir(this.ownDir, { ...source, excludes: `${source.excludes}${rules.join('\n')}\n` });
    await this.agent.create(source, this.repo, this.shared.identity, rules);
  }

  /** Call once the files are there. `base` lists the base's. */
  noteMade(base: TreeEntry[], neverCommit: string[]): void {
    this.note({ links: linksOf(this.path, base), neverCommit });
  }

  /** Makes the agent's git say that it is at `commit`, with nothing staged, whatever was done to it. */
  async show(commit: string, branch: string | null): Promise<void> {
    if (!this.agent.exists()) {
      const source = await readSource(this.place.repository, this.shared.env);
      await this.agent.create(
        source,
        this.repo,
        this.shared.identity,
        (this.facts.neverCommit ?? []).map(literalRule),
      );
    }
    this.agent.pointAt(commit, branch, this.index);
  }

  /** What differs from the index. A submodule's folder is its own checkout's business. */
  async changes(): Promise<Changes> {
    return this.ofThisCheckout(await listChanges(this.own, this.scan()));
  }

  /** As {@link changes}, without what is only a convenience. */
  async work(): Promise<Changes> {
    const known = this.facts.conveniences ?? [];
    const { found, leftOut, ...changes } = await scanWork(this.own, this.scan(), {
      rules: join(this.ownDir, 'conveniences'),
      base: this.place.base,
      top: this.shared.top,
      known,
      submodules: async () => [...(await submoduleNames(this.own, '--file=.gitmodules')).keys()],
    });
    if (found.join('\0') !== known.join('\0')) this.note({ conveniences: found });
    if (leftOut.length > 0) this.shared.leftOut(leftOut.map((path) => this.named(path)));
    return this.ofThisCheckout(changes);
  }

  /** Stages each change that `wanted` accepts, and returns their paths. */
  async stageFiles(wanted: (path: RawPath) => boolean, screen?: Screen): Promise<RawPath[]> {
    const { base, prefix } = this.place;
    await this.undoNarrowing();
    const list = async () => {
      const [{ tracked, untracked }, forced] = await Promise.all([this.work(), this.forced()]);
      return { tracked, untracked: [...untracked, ...forced] };
    };
    const staged = await stageListed(
      this.own,
      list,
      (path) => wanted(path) && !this.isAsSetupLeftIt(path),
      screen && ((paths) => screen({ git: this.own, base, prefix }, paths)),
    );
    if (staged.some((path) => IGNORE_FILE.test(path))) await this.dropIgnored();
    return staged;
  }

  /** In a sparse checkout of a partial clone, most files have never been fetched. */
  writeTree(): Promise<string> {
    return this.own.text(['write-tree', ...(this.isSparse ? ['--missing-ok'] : [])]);
  }

  /** Puts back the base's entries, on disk too. */
  async undo(violations: Violation[]): Promise<void> {
    const [added, changed] = [
      violations.filter((each) => each.added),
      violations.filter((each) => !each.added),
    ];
    for (const { path } of added) this.remove(path);
    await this.setEntries([...added, ...changed].map(({ undo }) => undo));
    await this.checkOut(changed.map(({ path }) => path));
  }

  /** `entries` are as `update-index --index-info` takes them. */
  async setEntries(entries: string[]): Promise<void> {
    if (entries.length > 0)
      await this.own.bytes(['update-index', '--replace', '-z', '--index-info'], {
        input: nulTerminated(entries),
      });
  }

  /** Undoes the changes that `only` accepts, ignored files aside. Returns the tracked files among them. */
  async discard(only: (path: RawPath, added: boolean) => boolean): Promise<RawPath[]> {
    const { tracked, untracked } = await this.changes();
    const edited = tracked.filter((path) => !this.isAsSetupLeftIt(path) && only(path, false));
    const { leftBySetup } = this.facts;
    const bySetup = (path: RawPath) => Object.hasOwn(leftBySetup, path);
    // Under other ignore rules, what setup installed could pass for something new.
    const rules = edited.filter((path) => IGNORE_FILE.test(path));
    await this.checkOut(rules);
    const added = rules.length > 0 ? (await this.changes()).untracked : untracked;
    for (const path of added) if (!bySetup(path) && only(path, true)) this.remove(path);
    await this.checkOut(edited);
    if (added.some(bySetup)) this.noteStamps(Object.keys(leftBySetup));
    return edited;
  }

  /** From one commit to another, when it holds no unsaved change. `from` is undefined when it is not known. */
  async moveFiles(from: string | undefined, to: string): Promise<void> {
    await this.own.attempt(['update-index', '-q', '--refresh']);
    // The gentle form keeps what setup did to tracked files, unless the two commits differ there.
    const gentle = from && (await this.own.attempt(['read-tree', '-m', '-u', from, to])).code === 0;
    if (!gentle) await this.own.bytes(['read-tree', '--reset', '-u', to]);
    await this.widenFor(to);
    // What only the other commit ignored, such as an `.env`, would enter the next checkpoint.
    const moved = from ? await this.own.differences('diff-tree', from, to) : undefined;
    if (moved?.some(({ raw }) => IGNORE_FILE.test(raw)) ?? true) await this.discard((_, added) => added);
  }

  /** A sparse checkout holds the run's own work, wherever that is. */
  async widenFor(commit: string): Promise<void> {
    if (!this.isSparse) return;
    const hidden = (await this.own.differences('diff-tree', this.place.base, commit))
      .filter(({ change, raw }) => change !== 'deleted' && !this.stats(raw))
      .map(({ raw }) => raw);
    await this.own.bytes(['update-index', '--no-skip-worktree', '-z', '--stdin'], {
      input: nulTerminated(hidden),
    });
    await this.checkOut(hidden);
  }

  noteStamps(paths: RawPath[]): void {
    this.note({ leftBySetup: Object.fromEntries(paths.map((path) => [path, this.stamp(path)])) });
  }

  isAsSetupLeftIt(path: RawPath): boolean {
    const { leftBySetup } = this.facts;
    return Object.hasOwn(leftBySetup, path) && leftBySetup[path] === this.stamp(path);
  }

  /** Whether `path` is a folder, with no link on the way to it. */
  hasFolder(path: RawPath): boolean {
    return [...ancestors(path), path].every((each) => this.stats(each)?.isDirectory());
  }

  /** As the worktree's top knows it. */
  named(path: RawPath): string {
    return this.place.prefix + readable(path);
  }

  /** A `.gitignore` counts as it is on disk. The other rules are fixed. */
  private scan(): Scan {
    const [conveniences, ignore] = [join(this.ownDir, 'conveniences'), join(this.ownDir, 'ignore')];
    if (!existsSync(conveniences)) writeFileSync(conveniences, '');
    return {
      ignore: [
        `--exclude-from=${conveniences}`,
        `--exclude-from=${ignore}`,
        '--exclude-per-directory=.gitignore',
      ],
      large: (statSync(this.index, { throwIfNoEntry: false })?.size ?? 0) > LARGE_INDEX_BYTES,
    };
  }

  private ofThisCheckout({ tracked, untracked }: Changes): Changes {
    const [submodules, never] = [new Set(this.facts.submodules), new Set(this.facts.neverCommit)];
    return {
      tracked: tracked.filter((path) => !(submodules.has(path) && this.hasFolder(path))),
      untracked: untracked.filter(
        (path) => ![path, ...ancestors(path)].some((each) => never.has(readable(each))),
      ),
    };
  }

  /** The ignored files that the agent's index has gained, by `git add --force` or `git mv`. */
  private async forced(): Promise<RawPath[]> {
    const index = join(this.agent.dir, 'index');
    const [theirs, ours] = [index, this.index].map((file) => unlessThrown(() => lstatSync(file)));
    const isCopy = theirs?.size === ours?.size && Math.abs((theirs?.mtimeMs ?? 0) - (ours?.mtimeMs ?? 0)) < 1;
    if (!theirs?.isFile() || isCopy) return [];
    const listing = ['ls-files', '-z', '--cached', '--ignored', ...this.scan().ignore];
    const { stdout } = await this.own.with({ GIT_INDEX_FILE: index }).attempt(listing);
    if (stdout.length === 0) return [];
    // Under a new rule, it may have been added before it was ignored.
    const known = new Set([...(await this.own.fields(listing)), ...(await newlyIgnored(this))]);
    const isWork = (path: RawPath) =>
      isFileOrLink(statInside(this.path, path)) &&
      ![path, ...ancestors(path)].some((each) => isConvenience(this.path, readable(each), this.shared.top));
    const untracked = stdout
      .toString('latin1')
      .split('\0')
      .slice(0, -1)
      .filter((path) => !known.has(path) && isWork(path));
    const forced = this.ofThisCheckout({ tracked: [], untracked }).untracked;
    if (forced.length > 0) this.note({ forced: [...new Set([...(this.facts.forced ?? []), ...forced])] });
    return forced;
  }

  /** A file that the run added, and has ignored since, is not meant to be delivered. */
  private async dropIgnored(): Promise<void> {
    const [ignored, sinceBase] = await Promise.all([
      this.own.fields(['ls-files', '-z', '--cached', '--ignored', '--exclude-per-directory=.gitignore']),
      this.own.differences('diff-index', '--cached', '--diff-filter=A', this.place.base),
    ]);
    const added = new Set(sinceBase.map(({ raw }) => raw));
    for (const path of this.facts.forced ?? []) added.delete(path);
    const input = nulTerminated(ignored.filter((path) => added.has(path)));
    await this.own.bytes(['update-index', '--force-remove', '-z', '--stdin'], { input });
  }

  /** Files that the agent's `git sparse-checkout` took off the disk are not deleted. They come back. */
  private async undoNarrowing(): Promise<void> {
    if (!existsSync(join(this.agent.dir, 'info/sparse-checkout'))) return;
    const gone = await this.own.fields(['ls-files', '-z', '--deleted']);
    if (gone.length === 0) return;
    const theirs = this.own.with({ GIT_INDEX_FILE: join(this.agent.dir, 'index') });
    const listed = (await theirs.attempt(['ls-files', '-z', '-t'])).stdout.toString('latin1').split('\0');
    const hidden = new Set(listed.filter((entry) => entry.startsWith('S')).map((entry) => entry.slice(2)));
    await this.checkOut(gone.filter((path) => hidden.has(path)));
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

  private stats(path: RawPath) {
    return unlessThrown(() => lstatSync(onDisk(this.path, path)));
  }

  private stamp(path: RawPath): string {
    const stats = this.stats(path);
    return stats ? `${stats.size} ${stats.ctimeMs}` : 'deleted';
  }

  remove(path: RawPath): void {
    rmSync(onDisk(this.path, path), { recursive: true, force: true });
    for (const parent of ancestors(path.replace(/\/$/, '')).reverse()) {
      const dir = onDisk(this.path, parent);
      if (!existsSync(dir) || readdirSync(dir).length > 0) break;
      rmdirSync(dir);
    }
  }
}
