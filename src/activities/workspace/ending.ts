/** What becomes of a run's worktree when the run ends. */
import { slug } from '../../protocol/home.ts';
import type { Position } from '../../protocol/workflow.ts';
import { removeTree } from '../../system/files.ts';
import { removeFromRemote } from '../../system/git/run-remote.ts';
import type { Workspace } from './workspace.ts';

/** Leaves the branch at `wanted` or, for null, wherever the work has got to. Returns where that is. */
export async function leave(workspace: Workspace, wanted: Position | null): Promise<Position | null> {
  const { worktree, holding, base } = workspace;
  const ready = workspace.isReady();
  const position = wanted ?? (ready ? await workspace.salvage() : holding.find()?.position);
  if (!position) {
    if (worktree.exists()) await worktree.release(base);
    return null;
  }
  if (ready) await workspace.enter(position, null);
  await worktree.release(position.commit);
  return position;
}

/** For a run that leaves nothing to come back to. A checkpoint with changes stays under a ref. */
export async function discard({ worktree, run, base, dir }: Workspace, { commit }: Position): Promise<void> {
  const { branch, uncommitted, remote } = run.workspace;
  const own = `refs/pawl/${slug(run.id)}`;
  const needsBase = commit !== base || uncommitted;
  const input = `delete refs/heads/${branch}\n${needsBase ? `update ${own}/end ${commit}\n` : ''}delete ${own}/base\n`;
  await worktree.repo.bytes(['update-ref', '--stdin'], { input });
  if (remote && !needsBase) await removeFromRemote(worktree.repo, remote, run.id);
  worktree.destroy();
  removeTree(dir);
}
