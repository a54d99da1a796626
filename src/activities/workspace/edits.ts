/** What a run's worktree holds beyond its checkpoint: a person's edits between steps, or an agent's work so far. */
import { shortList } from '../../protocol/text.ts';
import type { Action, Position } from '../../protocol/workflow.ts';
import { commitEdits, editsSince, strandedRefs } from '../../system/git/edits.ts';
import { screenOf, screenOfCopies } from './screen.ts';
import type { Workspace } from './workspace.ts';

/**
 * Before a step, the edits since `now` become part of its work. Before a gate, or the end, they are
 * set aside, since gates must see the checkpoint and no more.
 */
export async function noticeEdits(
  workspace: Workspace,
  { now, next }: { now: number; next?: Action },
): Promise<void> {
  if (!workspace.isReady()) return;
  const { worktree, journal } = workspace;
  const holding = workspace.holding.read();
  if (holding.visitor === 'agent' || holding.moving) return;
  const edits = await editsSince(worktree, now);
  if (edits.length === 0) return;
  const paths = new Set(edits);
  const named = shortList([...paths]);
  if (next?.kind === 'step') {
    await worktree.discardChanges((path) => !paths.has(path));
    workspace.holding.write({ ...holding, visitor: 'agent' });
    workspace.editedByPerson = true;
    journal.notice('info', `The turn builds on changes made in the worktree: ${named}.`);
    return;
  }
  const ref = await workspace.keep(await commitEdits(worktree, edits, holding.position, screenOf(workspace)));
  await worktree.discardChanges((path) => paths.has(path));
  journal.notice('warning', `Changes since the checkpoint were set aside under ${ref}: ${named}.`);
}

/** A commit of the files under `root` as they are in the middle of a step, for a person to read. Nothing builds on it. */
export async function commitForReading(
  workspace: Workspace,
  root: string,
  parent: Position,
): Promise<string> {
  const spare = workspace.worktreeAt(root)?.withSpareIndex();
  if (!spare) return parent.commit;
  await spare.stage(screenOfCopies(workspace), () => true);
  const { commit } = await spare.commit(parent, 'The files when the agent asked to act\n');
  if (commit !== parent.commit) await workspace.keep(commit);
  return commit;
}

/** Why an ended run's worktree must stay, if it holds anything that is stored nowhere else. */
export async function unsavedEdits(
  { worktree, files, holding, run }: Workspace,
  position: Position,
): Promise<string | undefined> {
  const edits = await editsSince(worktree, run.endedAt ?? 0);
  if (edits.length > 0) return `It has changes to ${shortList(edits)}.`;
  const head = await worktree.repo.outside().with({}, worktree.path).maybe(['rev-parse', 'HEAD']);
  if (head !== position.commit) return 'Its HEAD is no longer at the checkpoint.';
  const stranded = await strandedRefs(worktree);
  if (stranded.length > 0)
    return `Its own repository has work that no checkpoint holds: ${shortList(stranded)}.`;
  if (!(await files.holds(position.files))) return 'Its .pawl-run folder has files that are not stored.';
  return holding.read().visitor === 'agent' ? 'Its last changes could not be committed.' : undefined;
}
