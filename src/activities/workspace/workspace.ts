/**
 * Makes a run's worktree hold a given position. Its {@link HoldingNote} lets the usual case, where the
 * last step has just produced that position, cost nothing, and saves the work of an unfinished attempt.
 */

import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PawlError } from '../../protocol/errors.ts';
import { type Environment, slug } from '../../protocol/home.ts';
import { shortList } from '../../protocol/text.ts';
import type { Position } from '../../protocol/workflow.ts';
import type { StartedRun } from '../../run/record.ts';
import type { Plan } from '../../spec/plan.ts';
import { removeTree } from '../../system/files.ts';
import { type Flattened, flatten } from '../../system/git/flatten.ts';
import type { Git } from '../../system/git/git.ts';
import { frozenGit } from '../../system/git/own-git-dir.ts';
import { Worktree } from '../../system/git/worktree.ts';
import { maskOfRun } from '../../system/run-secrets.ts';
import { quote } from '../../system/supervisor.ts';
import { baselineOf } from '../../workflows/state.ts';
import type { Journal } from '../attempt/journal.ts';
import { Blocked } from '../blocked.ts';
import type { Services } from '../services.ts';
import { checkpoint } from './checkpoint.ts';
import { HoldingNote, type Visitor } from './holding.ts';
import { leftOutOf } from './left-out.ts';
import { foundAhead } from './look-ahead.ts';
import { keepOutputs } from './outputs.ts';
import { copyPrivateFiles, findPrivateFiles, guardOf } from './private-files.ts';
import { RunFiles } from './run-files.ts';

/** A checkout, and the folder in it where commands run. */
export interface Workdir {
  root: string;
  cwd: string;
}

/** Something deleted the worktree during a step. The step is made again, in a new one. */
export class WorktreeGone extends Error {
  override readonly name = 'WorktreeGone';
}

export class Workspace {
  readonly worktree: Worktree;
  /** For clean checkouts. A `fresh` gate has its own even among gates that share one. */
  readonly spares: Record<'own' | 'shared', Worktree>;
  files: RunFiles;
  /** For adapters' own files. */
  readonly scratchDir: string;
  /** All that is not the run's own work. */
  readonly base: string;
  /** Holds all that belongs to the run beside its worktree. */
  readonly dir: string;
  readonly holding: HoldingNote;
  /** Set when a person's edits have been found that the next step is to build on. */
  editedByPerson = false;
  private readonly sparesOf: (lane: string) => Workspace['spares'];

  constructor(
    readonly services: Services,
    readonly run: StartedRun,
    readonly plan: Plan,
    private readonly env: Environment,
    readonly journal: Journal,
    private readonly aside?: string,
  ) {
    const { home, store } = services;
    const mayWrite = (ref: string, commit: string) => this.beforeRef(ref, commit);
    const { gitDir, checkout, branch, identity } = run.workspace;
    const base = baselineOf(run.workspace).commit;
    const dir = home.runDir(aside ?? run.id);
    const refs = `refs/pawl/${slug(run.id)}`;
    const shared = {
      repository: { gitDir, checkout },
      base,
      identity,
      env,
      refs,
      mayWrite,
      selfContained: plan.workspace.sandbox.length > 0,
      leftOut() {},
    };
    this.worktree = new Worktree({
      ...shared,
      branch: aside ? null : branch,
      leftOut: (paths) => journal.notice('warning', leftOutOf('checkpoints', paths)),
      path: home.worktree(aside ?? run.id),
      ownDir: join(dir, 'git'),
    });
    const spare = (name: string) =>
      new Worktree({ ...shared, branch: null, path: join(dir, name), ownDir: join(dir, `${name}-git`) });
    this.sparesOf = (lane) => ({ own: spare(`clean${lane}`), shared: spare(`checkout${lane}`) });
    this.spares = this.sparesOf('');
    this.files = new RunFiles(this.worktree.path, store.blobs);
    this.scratchDir = join(dir, 'scratch');
    this.holding = new HoldingNote(join(dir, 'holding.json'));
    this.dir = dir;
    this.base = base;
  }

  /** The same worktree, with clean checkouts of its own. `id` is numbers, each after a dash. */
  lane(id: string): Workspace {
    return Object.assign(Object.create(this), { spares: this.sparesOf(id) });
  }

  /** For a lane: its folder and its `.pawl-run` are from now on those of this checkout. */
  workIn(root: string): void {
    this.files = new RunFiles(root, this.services.store.blobs);
  }

  /** Lets a child run start from `commit`, on whichever machine. */
  share(commit: string): Promise<void> {
    return this.beforeRef(`kept/${commit.slice(0, 10)}`, commit);
  }

  /** For a run that changed nothing. */
  unshare(): Promise<void> {
    return this.services.hosting.dropRefs(this.run, this.env);
  }

  private beforeRef(ref: string, commit: string): Promise<void> {
    const { run, services } = this;
    return services.hosting.shareRef(run, this.env, ref, commit, () =>
      services.store.checkLease(run.id, run.lease),
    );
  }

  workdir(root = dirname(this.files.dir)): Workdir {
    const cwd = join(root, this.plan.workspace.dir);
    if (existsSync(cwd)) return { root, cwd };
    throw new PawlError(
      'bad-request',
      `The worktree has no folder ${this.plan.workspace.dir}. Correct workspace.dir.`,
    );
  }

  /** Undefined for a folder that is no checkout of this run's. */
  worktreeAt(root: string): Worktree | undefined {
    return [this.worktree, ...Object.values(this.spares)].find(({ path }) => path === root);
  }

  /** For what learns a gate's tests by name. */
  get probesDir(): string {
    return join(this.dir, 'watch');
  }

  /** Git with none of the attributes or settings that an agent could use to make a change look small or binary. */
  frozenGit(): Git {
    const { gitDir } = this.run.workspace;
    return frozenGit(join(this.scratchDir, 'frozen-git'), gitDir, this.base, this.worktree.repo);
  }

  /** The work from the base to `commit`, for whoever judges it: with what changed inside submodules. */
  work(commit: string): Promise<Flattened> {
    return flatten(this.frozenGit(), this.run.workspace, { base: this.base, commit }, this.env);
  }

  /** Git on the repository, from where a remote's relative path starts. */
  get forRemotes(): Git {
    const { checkout } = this.run.workspace;
    return this.worktree.repo.with({}, checkout && existsSync(checkout) ? checkout : undefined);
  }

  /** Whether it has been made and set up, and is still there. */
  isReady(): boolean {
    return this.holding.find() !== undefined && this.worktree.exists();
  }

  /** Call after anything has run in it. Storing what is left of it would store every file as deleted. */
  assertPresent(): void {
    if (!this.worktree.exists()) throw new WorktreeGone(`The worktree ${this.worktree.path} was deleted.`);
  }

  /** Without the repository no git command can be trusted, a gate's own included. */
  assertRepository(): void {
    const { gitDir, checkout } = this.run.workspace;
    if (existsSync(join(gitDir, 'objects'))) return;
    throw new Blocked(
      `The repository is no longer at ${checkout ?? gitDir}. The work is kept in ${this.worktree.path}. ` +
        `Put the repository back, and \`pawl rerun ${this.run.id}\` goes on.`,
    );
  }

  /** Makes it anew. It is ready only once its holding is begun. */
  async create(position: Position): Promise<void> {
    const lost = this.holding.find()?.position.commit;
    if (lost && lost !== position.commit) await this.rollBack(lost, position.commit);
    this.holding.remove();

    const { neverCommit, missing } = await this.privateFiles();
    await this.worktree.create(position.commit, neverCommit);
    const empty = this.plan.workspace.setup?.includes('submodule') ? [] : this.worktree.emptySubmodules();
    if (empty.length > 0) this.journal.notice('warning', aboutEmpty(empty));
    await this.copyInto(this.worktree.path);
    if (missing.length > 0)
      this.journal.notice('warning', `workspace.copy: nothing matches ${shortList(missing)}.`);
    await this.files.restore(position.files);
  }

  /** Brings `workspace.copy` from the user's checkout. */
  async copyInto(root: string): Promise<void> {
    const { checkout } = this.run.workspace;
    if (checkout) copyPrivateFiles((await this.privateFiles()).copy, checkout, root);
  }

  /** Whether the gates before this one have run here, on this position. What they built is then still there. */
  gatesAreAt(position: Position): boolean {
    const { visitor, position: held, moving } = this.holding.read();
    return visitor === 'gates' && !moving && held.commit === position.commit && held.files === position.files;
  }

  /** A gate runs the agent's code, which must not rewrite the check that the next gate uses. */
  async protectFromGates(worktree = this.worktree, except: string[] = []): Promise<void> {
    const { workspace } = this.plan;
    const guard = guardOf(workspace, this.base);
    // A build writes new files wherever it likes, so only `protect` keeps those out.
    const named = guardOf({ ...workspace, allow: undefined }, this.base);
    if (!guard) return;
    await worktree.discardChanges(
      (path, added) => !except.includes(path) && ((added ? named : guard)?.forbids(path, added) ?? false),
    );
    await worktree.removeNewlyIgnored(guard, except);
  }

  /** Notes what a gate wrote to `.pawl-run`. */
  async afterGate(): Promise<Position> {
    this.assertPresent();
    this.assertRepository();
    const holding = this.holding.read();
    const position = { ...holding.position, files: await this.saveFiles() };
    if (position.files !== holding.position.files) this.holding.write({ ...holding, position });
    return position;
  }

  /** What the worktree holds, after committing anything that an unfinished attempt left. */
  async salvage(): Promise<Position> {
    const { visitor, position } = this.holding.read();
    return visitor === 'agent' ? (await checkpoint(this, { remark: 'unfinished' })).position : position;
  }

  /** For when no process of the run is left. A clean checkout may hold hidden files. */
  clearLeftovers(): void {
    if (this.worktree.exists()) this.worktree.clearLocks();
    const names = existsSync(this.dir) ? readdirSync(this.dir) : [];
    const lanes = names.flatMap((name) => /^(?:clean|checkout)((?:-\d+)+)/.exec(name)?.[1] ?? []);
    for (const lane of new Set(['', ...lanes]))
      for (const spare of Object.values(this.sparesOf(lane))) spare.destroy();
    removeTree(this.scratchDir);
  }

  /** Makes the worktree hold `position`, and lets `guest` in. A move on from the commit `forwardFrom` is no rollback. */
  async enter(position: Position, guest: Visitor | null, forwardFrom?: string): Promise<void> {
    // No process of an earlier step is left, so any lock is stale.
    this.worktree.clearLocks();
    const held = await this.salvage();
    const { visitor, moving } = this.holding.read();
    const clean = await foundAhead(this.worktree, 'clean', this.run.lease);
    if ((visitor === 'gates' && !clean) || moving) {
      const edited = await this.worktree.discardChanges();
      if (edited.length > 0 && !moving) {
        this.journal.notice(
          'warning',
          `The gates changed ${shortList(edited)}. What gates change is discarded.`,
        );
      }
    }
    if (held.commit !== position.commit || moving) {
      if (held.commit !== position.commit && held.commit !== forwardFrom)
        await this.rollBack(held.commit, position.commit);
      this.holding.write({ position: held, visitor: null, moving: true });
      await this.worktree.move(moving ? undefined : held.commit, position.commit);
    } else if (!this.worktree.isOnBranch()) {
      await this.worktree.pointAt(position.commit);
    }
    if (held.files !== position.files || moving) await this.files.restore(position.files);
    this.holding.write({ position, visitor: guest });
  }

  private async rollBack(from: string, to: string): Promise<void> {
    const [ref, commit] = await Promise.all([
      this.keep(from),
      this.worktree.repo.text(['cat-file', 'commit', from]),
    ]);
    const turn = /^Pawl-Turn: (\d+)$/m.exec(commit)?.[1];
    this.journal.emit('loop.rollback', { from, to, ref, ...(turn && { turn: Number(turn) }) });
  }

  /** Work that the branch does not get stays reachable under the ref that is returned. */
  async keep(commit: string): Promise<string> {
    const ref = `refs/pawl/${slug(this.run.id)}/kept/${commit.slice(0, 10)}`;
    await this.worktree.setRef(ref, commit);
    return ref;
  }

  private privateFiles() {
    return findPrivateFiles(this.plan, this.run.workspace.checkout, this.services.home, this.env);
  }

  async saveFiles(): Promise<string | null> {
    const { journal } = this;
    if (!this.aside) await keepOutputs(this);
    const { digest, leftOut, masked } = await this.files.save(maskOfRun(this.services, this.run, this.plan));
    if (masked.length > 0)
      journal.notice('warning', `Secrets were masked in .pawl-run, which is stored: ${shortList(masked)}.`);
    if (leftOut.length > 0)
      journal.notice(
        'warning',
        `.pawl-run is over 16 MB or 1,000 files, so Pawl did not store ${shortList(leftOut)}.`,
      );
    return digest;
  }
}

/** Without its paths, the command would also move the submodules that the user is at work in. */
function aboutEmpty(empty: { prefix: string; paths: string[] }[]): string {
  const names = empty.flatMap(({ prefix, paths }) => paths.map((path) => prefix + path));
  const commands = empty.map(
    ({ prefix, paths }) =>
      `git ${prefix && `-C ${quote(prefix)} `}submodule update --init --recursive -- ${paths.map(quote).join(' ')}`,
  );
  return (
    `These submodules are empty, since this machine has no copy of their commits: ${shortList(names)}. ` +
    `Run \`${commands.join(' && ')}\` in your checkout, or in workspace.setup.`
  );
}
