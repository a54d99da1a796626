/**
 * Makes a run's worktree hold a given position. A note beside the worktree says what it holds and
 * who has been in it since, so that the usual case, where the last step has just produced that
 * position, costs nothing, and so that the work of an attempt that never finished is not lost.
 */
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PawlError } from '../../protocol/errors.ts';
import { type Environment, slug } from '../../protocol/home.ts';
import { shortList } from '../../protocol/text.ts';
import type { Position } from '../../protocol/workflow.ts';
import type { Plan } from '../../spec/plan.ts';
import type { RunRecord, WorkspaceRecord } from '../../store/runs.ts';
import { readJson, writeJson } from '../../system/files.ts';
import { Worktree } from '../../system/git/worktree.ts';
import type { Journal } from '../journal.ts';
import type { Services } from '../services.ts';
import { copyPrivateFiles, findPrivateFiles } from './private-files.ts';
import { RunFiles } from './run-files.ts';

/** An agent's changes are work to keep; a gate's are discarded. */
export type Visitor = 'agent' | 'gates';

interface Holding {
  position: Position;
  visitor: Visitor | null;
  /** The files may be anywhere between this position and another. */
  moving?: boolean;
}

const HOLDING_BYTES = 400;

export class Workspace {
  readonly worktree: Worktree;
  readonly files: RunFiles;
  private readonly holdingFile: string;

  constructor(
    private readonly services: Services,
    private readonly run: RunRecord & { workspace: WorkspaceRecord },
    private readonly plan: Plan,
    private readonly env: Environment,
    private readonly journal: Journal,
  ) {
    const { home, store } = services;
    const { gitDir, branch, identity } = run.workspace;
    const path = home.worktree(run.id);
    const ownDir = join(home.runDir(run.id), 'git');
    const mayWrite = () => store.checkLease(run.id, run.lease);
    this.worktree = new Worktree({ path, ownDir, gitDir, branch, identity, env, mayWrite });
    this.files = new RunFiles(path, store.blobs);
    this.holdingFile = join(home.runDir(run.id), 'holding.json');
  }

  /** Where commands run. */
  cwd(): string {
    const dir = join(this.worktree.path, this.plan.workspace.dir);
    if (existsSync(dir)) return dir;
    throw new PawlError(
      'bad-request',
      `The worktree has no folder ${this.plan.workspace.dir}. Correct workspace.dir.`,
    );
  }

  /** Whether it has been made and set up, and is still there. */
  isReady(): boolean {
    return existsSync(this.holdingFile) && this.worktree.exists();
  }

  /** Makes it anew. It is ready only after {@link markReady}. */
  async create(position: Position): Promise<void> {
    const { base, checkout } = this.run.workspace;
    const lost = readJson<Holding>(this.holdingFile)?.position.commit;
    if (lost && lost !== position.commit) await this.keep(lost);
    rmSync(this.holdingFile, { force: true });

    const { neverCommit, copy, missing } = await findPrivateFiles(
      this.plan,
      checkout,
      this.services.home,
      this.env,
    );
    await this.worktree.create(base, position.commit, neverCommit);
    if (checkout) copyPrivateFiles(copy, checkout, this.worktree.path);
    if (missing.length > 0)
      this.journal.notice('warning', `workspace.copy: nothing matches ${shortList(missing)}.`);
    await this.files.restore(position.files);
  }

  markReady(position: Position): void {
    this.holding = { position, visitor: null };
  }

  /** Whether the gates before this one have run here, on this position. What they built is then still there. */
  gatesAreAt(position: Position): boolean {
    const { visitor, position: held, moving } = this.holding;
    return visitor === 'gates' && !moving && held.commit === position.commit && held.files === position.files;
  }

  /** Commits the agent's work on the run's branch. */
  async checkpoint(subject: string, trailers: Record<string, string | number>): Promise<Position> {
    const { position: parent } = this.holding;
    const lines = Object.entries({ Run: this.run.id, Turn: this.run.turn, ...trailers });
    const message = `${this.run.loop}: ${subject}\n\n${lines.map(([key, value]) => `Pawl-${key}: ${value}\n`).join('')}`;
    const { commit, tree, files } = await this.worktree.checkpoint(parent, message);
    const position = { commit, tree, files: await this.saveFiles() };
    this.holding = { position, visitor: null };
    this.journal.emit('loop.checkpoint', { turn: this.run.turn, commit, filesChanged: files.length });
    return position;
  }

  /** Notes what a gate wrote to `.pawl-run`. */
  async afterGate(): Promise<Position> {
    const holding = this.holding;
    const position = { ...holding.position, files: await this.saveFiles() };
    if (position.files !== holding.position.files) this.holding = { ...holding, position };
    return position;
  }

  /** What the worktree holds, after committing anything that an unfinished attempt left. */
  async salvage(): Promise<Position> {
    const { visitor, position } = this.holding;
    return visitor === 'agent' ? this.checkpoint(`turn ${this.run.turn}, unfinished`, {}) : position;
  }

  /** At the run's end. Null means wherever it is. Returns where the branch was left. */
  async leave(wanted: Position | null): Promise<Position | null> {
    const ready = this.isReady();
    const position = wanted ?? (ready ? await this.salvage() : readJson<Holding>(this.holdingFile)?.position);
    if (!position) {
      if (this.worktree.exists()) await this.worktree.release(this.run.workspace.base);
      return null;
    }
    if (ready) await this.enter(position, null);
    await this.worktree.release(position.commit);
    return position;
  }

  clearLocks(): void {
    if (this.worktree.exists()) this.worktree.clearLocks();
  }

  /** Makes the worktree hold `position`, and lets `guest` in. */
  async enter(position: Position, guest: Visitor | null): Promise<void> {
    const held = await this.salvage();
    const { visitor, moving } = this.holding;
    if (visitor === 'gates' || moving) {
      const edited = await this.worktree.discardChanges();
      if (edited.length > 0 && !moving) {
        this.journal.notice(
          'warning',
          `The gates changed ${shortList(edited)}. What gates change is discarded.`,
        );
      }
    }
    if (held.commit !== position.commit || moving) {
      if (held.commit !== position.commit) await this.keep(held.commit);
      this.holding = { position: held, visitor: null, moving: true };
      await this.worktree.move(moving ? undefined : held.commit, position.commit);
    } else if (!this.worktree.isOnBranch()) {
      await this.worktree.pointAt(position.commit);
    }
    if (held.files !== position.files || moving) await this.files.restore(position.files);
    this.holding = { position, visitor: guest };
  }

  /** Work that the branch is about to leave stays reachable. */
  private async keep(commit: string): Promise<void> {
    const ref = `refs/pawl/${slug(this.run.id)}/kept/${commit.slice(0, 10)}`;
    await this.worktree.setRef(ref, commit);
    this.journal.notice('info', `Rolled back. The work stays under ${ref}.`);
  }

  private async saveFiles(): Promise<string | null> {
    const { digest, leftOut } = await this.files.save();
    if (leftOut.length > 0) {
      this.journal.notice(
        'warning',
        `.pawl-run is over 16 MB or 1,000 files, so Pawl did not store ${shortList(leftOut)}.`,
      );
    }
    return digest;
  }

  private get holding(): Holding {
    const holding = readJson<Holding>(this.holdingFile);
    if (!holding) throw new Error(`Pawl's note of what the worktree holds is missing: ${this.holdingFile}`);
    return holding;
  }

  private set holding(holding: Holding) {
    // One short write in place is as whole as a rename, which makes ext4 flush to disk.
    if (!existsSync(this.holdingFile)) writeJson(this.holdingFile, holding);
    else writeFileSync(this.holdingFile, JSON.stringify(holding).padEnd(HOLDING_BYTES), { flag: 'r+' });
  }
}
