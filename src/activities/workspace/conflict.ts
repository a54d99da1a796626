/** The conflict of the last merge into a run's work, and what is left of it. */
import type { Ground } from '../../protocol/workflow.ts';
import { type MarkedMerge, markersLeft } from '../../system/git/conflicts.ts';
import type { StepScope } from '../attempt/scope.ts';

/** What {@link Ground}'s `conflict` is the digest of. */
export interface Conflict extends MarkedMerge {
  /** The merge commit's. */
  title: string;
  /** The commit that has the markers. */
  commit: string;
}

/** Undefined once `commit` is past that merge and has none of its markers. `left` names the files that have some. */
export async function conflictAt(
  { state, services, workspace }: StepScope,
  commit: string,
): Promise<(Conflict & { left: string[] }) | undefined> {
  if (state.ground?.conflict === undefined) return undefined;
  const conflict = await services.store.blobs.get<Conflict>(state.ground.conflict);
  const left = await markersLeft(workspace.worktree.repo, conflict, commit);
  return left.length > 0 || commit === conflict.commit ? { ...conflict, left } : undefined;
}

export async function markedFiles(scope: StepScope, commit: string): Promise<string[]> {
  return (await conflictAt(scope, commit))?.left ?? [];
}
