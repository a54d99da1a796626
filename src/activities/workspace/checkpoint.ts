/** Turns what a worktree holds into the run's next checkpoint. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import type { Position } from '../../protocol/workflow.ts';
import { changedFiles } from '../../system/git/changes.ts';
import { operationIn } from '../../system/git/disk.ts';
import { readable } from '../../system/git/git.ts';
import { titlesSince } from '../../system/git/reflog.ts';
import type { Worktree } from '../../system/git/worktree.ts';
import { maskOfRun } from '../../system/run-secrets.ts';
import type { HoldingNote } from './holding.ts';
import { guardOf } from './private-files.ts';
import { type Screened, screenOf } from './screen.ts';
import { titleOfCommits, titleOfFiles } from './titles.ts';

/** What a checkpoint needs of a workspace. */
interface Checkpointed extends Screened {
  worktree: Worktree;
  holding: HoldingNote;
  base: string;
  keep(commit: string): Promise<string>;
  saveFiles(): Promise<string | null>;
}

/** What is known of the work. */
export interface Work {
  /** What a reviewer should know, such as "unfinished". The title then ends with it, and goes by the files. */
  remark?: string;
  /** From the agent's final message. */
  title?: string;
  /** Commits made in the worktree from then on are of this work. */
  startedAt?: number;
  /** After the run and the turn. */
  trailers?: Record<string, string>;
  /** For work that came as commits: the one before them. */
  since?: string;
  /** The last checkpoint is this merge with its conflicts, and the new one takes its place. */
  settles?: { ours: string; theirs: string; title: string };
  /** Called once the checkpoint is staged, and the files are as it will have them. */
  onStaged?(): void;
}

const MAX_NAMED_PATHS = 100;

/** Commits the work on the run's branch, with secrets taken out and protected paths put back first. */
export async function checkpoint(workspace: Checkpointed, work: Work) {
  const { worktree, journal, run } = workspace;
  const { position: parent } = workspace.holding.read();
  // They are stored while git is at work. A failure is heard of below.
  const files = setImmediate().then(() => workspace.saveFiles());
  files.catch(() => {});
  let altered = false;
  const staged = await worktree.stage(
    screenOf(workspace, () => {
      altered = true;
    }),
  );
  const { settles } = work;
  const commitAs = async (work: Work) =>
    worktree.commit(
      parent,
      messageOf(workspace, parent, { ...work, settles }),
      settles && [settles.ours, settles.theirs],
    );

  const guard = guardOf(workspace.plan.workspace, workspace.base);
  let ref = '';
  const save = async () => {
    ref = await workspace.keep((await commitAs(work)).commit);
  };
  const undone = guard ? await worktree.enforce(guard, save) : [];
  const restored = undone.slice(0, MAX_NAMED_PATHS);
  if (restored.length > 0) journal.emit('loop.restored', { turn: run.turn, paths: restored, ref });
  work.onStaged?.();

  // The agent's words may speak of what was put back.
  const { commit, tree } = await commitAs(
    undone.length > 0 ? { remark: work.remark, trailers: work.trailers } : work,
  );
  await worktree.pointAt(commit);
  const halfDone = commit !== parent.commit && operationIn(worktree.agent.dir);
  if (halfDone)
    journal.notice(
      'warning',
      `Git in the worktree is in the middle of ${halfDone}. The checkpoint has the files as they are, which may hold conflict markers or lack some of the agent's commits.`,
    );
  const digest = await files;
  const position = { commit, tree, files: altered ? await workspace.saveFiles() : digest };
  workspace.holding.write({ position, visitor: null });
  const own = commit === parent.commit ? 0 : Math.max(1, staged.length - undone.length);
  // Only git can tell a rename, which is one change. It is asked only if a file has gone.
  const mayHaveMoved = own > 1 && staged.some((path) => !existsSync(join(worktree.path, path)));
  const since = work.since ?? (mayHaveMoved ? parent.commit : undefined);
  const filesChanged = since
    ? (await changedFiles(worktree.repo, since, commit, { renames: true })).length
    : own;
  journal.emit('loop.checkpoint', { turn: run.turn, commit, filesChanged });
  return { position, restored };
}

/** For what is staged. */
async function messageOf(
  { services, run, plan, worktree }: Checkpointed,
  parent: Position,
  { remark, title, startedAt, trailers, settles }: Work,
): Promise<string> {
  const mask = maskOfRun(services, run, plan);
  const ofFiles = async () => {
    const changes = await worktree.own.differences('diff-index', '--cached', parent.commit);
    return titleOfFiles(
      changes.map(({ raw, change }) => ({ path: readable(raw), change })),
      mask,
      remark,
    );
  };
  const committed = startedAt === undefined ? [] : titlesSince(worktree.path, parent.commit, startedAt);
  const subject =
    settles?.title ?? (remark ? undefined : (titleOfCommits(committed, mask) ?? title)) ?? (await ofFiles());
  const lines = Object.entries({ Run: run.id, Turn: run.turn, ...trailers });
  return `${subject}\n\n${lines.map(([key, value]) => `Pawl-${key}: ${value}\n`).join('')}`;
}
