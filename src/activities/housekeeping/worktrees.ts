/** Removes an ended run's worktree, unless it holds the only copy of something. */

import { existsSync } from 'node:fs';
import { messageOf } from '../../protocol/errors.ts';
import { slug } from '../../protocol/home.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import { neverArrived } from '../../run/record.ts';
import { removeTree } from '../../system/files.ts';
import { Journal } from '../attempt/journal.ts';
import { workspaceOf } from '../run/finish.ts';
import type { Services } from '../services.ts';
import { unsavedEdits } from '../workspace/edits.ts';

/** What an ended run's worktree holds that is stored nowhere else, if anything. */
export async function unsavedWork(services: Services, id: string): Promise<string | undefined> {
  const run = await services.store.runs.get(id);
  // What a former host has left of it says nothing.
  if (run?.host && !services.hosting.isHere(run))
    return run.uncommitted
      ? `Its last changes could not be committed, and are in ${run.host.worktree} on the worker ${run.host.name}.`
      : undefined;
  if (!run?.position || !existsSync(services.home.worktree(id))) return undefined;
  const workspace = await workspaceOf(services, run, new Journal(async () => {}));
  if (!workspace?.worktree.exists() || !existsSync(workspace.worktree.repo.cwd))
    return 'Its repository no longer knows it, so its files may be the only copy.';
  return workspace.isReady() ? unsavedEdits(workspace, run.position) : undefined;
}

/** Returns why it must stay, if it must. */
export function removeWorktree(services: Services, id: string, dryRun: boolean): Promise<string | undefined> {
  return services.activityLock.ifFree(id, () => remove(services, id, dryRun)).catch(messageOf);
}

async function remove(services: Services, id: string, dryRun: boolean): Promise<string | undefined> {
  const { store, home } = services;
  const run = await store.runs.get(id);
  if (!run || !isFinal(run.state)) return 'It has been reset, and is live again.';
  const reason = await unsavedWork(services, id);
  if (reason) return reason;
  if (dryRun) return undefined;
  const workspace = neverArrived(run)
    ? undefined
    : await workspaceOf(services, run, new Journal(async () => {}));
  // Its files go first, since on a full disk a ref needs their room.
  removeTree(home.worktree(id));
  // For a run that could not leave this ref when it ended. Its branch may have been deleted since.
  if (workspace && run.position && existsSync(workspace.worktree.repo.cwd))
    await workspace.worktree.setRef(`refs/pawl/${slug(id)}/end`, run.position.commit);
  workspace?.worktree.destroy();
  removeTree(home.runDir(id));
  await store.apply(id, { kind: 'removed', what: { worktree: true } });
  return undefined;
}
