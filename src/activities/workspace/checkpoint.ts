/** Turns what a worktree holds into the run's next checkpoint. */
import { setImmediate } from 'node:timers/promises';
import type { StartedRun } from '../../run/record.ts';
import type { Plan } from '../../spec/plan.ts';
import { changedFiles } from '../../system/git/changes.ts';
import type { Worktree } from '../../system/git/worktree.ts';
import type { Journal } from '../attempt/journal.ts';
import type { Services } from '../services.ts';
import type { HoldingNote } from './holding.ts';
import { guardOf } from './private-files.ts';

/** What a checkpoint needs of a workspace. */
interface Checkpointed {
  services: Services;
  run: StartedRun;
  plan: Plan;
  journal: Journal;
  worktree: Worktree;
  holding: HoldingNote;
  base: string;
  dir: string;
  keep(commit: string): Promise<string>;
  saveFiles(): Promise<string | null>;
}

const MAX_NAMED_PATHS = 100;

/** Commits the agent's work on the run's branch, with protected paths put back first. `since` is for work that came as commits. */
export async function checkpoint(
  workspace: Checkpointed,
  subject: string,
  trailers: Record<string, string | number>,
  since?: string,
) {
  const { worktree, journal, run } = workspace;
  const { position: parent } = workspace.holding.read();
  const lines = Object.entries({ Run: run.id, Turn: run.turn, ...trailers });
  const message = `${run.loop}: ${subject}\n\n${lines.map(([key, value]) => `Pawl-${key}: ${value}\n`).join('')}`;
  // They are stored while git is at work. A failure is heard of below.
  const files = setImmediate().then(() => workspace.saveFiles());
  files.catch(() => {});
  const staged = await worktree.stage();

  const guard = guardOf(workspace.plan.workspace, workspace.base);
  let ref = '';
  const save = async () => {
    ref = await workspace.keep((await worktree.commit(parent, message)).commit);
  };
  const undone = guard ? await worktree.enforce(guard, save) : [];
  const restored = undone.slice(0, MAX_NAMED_PATHS);
  if (restored.length > 0) journal.emit('loop.restored', { turn: run.turn, paths: restored, ref });

  const { commit, tree } = await worktree.commit(parent, message);
  await worktree.pointAt(commit);
  const position = { commit, tree, files: await files };
  workspace.holding.write({ position, visitor: null });
  const own = commit === parent.commit ? 0 : Math.max(1, staged.length - undone.length);
  const filesChanged = since ? (await changedFiles(worktree.repo, since, commit)).length : own;
  journal.emit('loop.checkpoint', { turn: run.turn, commit, filesChanged });
  return { position, restored };
}
