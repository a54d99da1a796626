/** Removes what ended runs no longer need. A run can still be read, accepted and rerun afterwards. */

import { existsSync } from 'node:fs';
import type { Collected } from '../../protocol/api.ts';
import { messageOf } from '../../protocol/errors.ts';
import { slug } from '../../protocol/home.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import { neverArrived } from '../../run/record.ts';
import { removeTree } from '../../system/files.ts';
import { Journal } from '../attempt/journal.ts';
import type { Role } from '../role.ts';
import type { Services } from '../services.ts';
import { unsavedEdits } from '../workspace/edits.ts';
import { workspaceOf } from './finish.ts';
import { findOrphans, orphanAge, removeOrphan } from './orphans.ts';

export interface Retention {
  worktreesAfterMs: number;
  outputAfterMs: number;
  /** Also worktrees that the store has no run for. Only a person asks for that, since the store may yet be restored. */
  orphans?: boolean;
}

export async function collectGarbage(
  services: Services,
  role: Role,
  retention: Retention,
  dryRun: boolean,
): Promise<Collected> {
  const { store, activityLock, hosting } = services;
  const collected: Collected = { dryRun, worktrees: [], output: [], kept: [] };
  const now = Date.now();
  for (const run of await store.runs.withLeftovers(now - retention.outputAfterMs)) {
    const { id, endedAt, removed } = run;
    const age = now - (endedAt ?? now);
    if (hosting.isHere(run) && !removed.worktree && age >= retention.worktreesAfterMs) {
      const reason = await activityLock
        .ifFree(id, () => removeWorktree(services, id, dryRun))
        .catch(messageOf);
      if (reason) collected.kept.push({ id, reason });
      else collected.worktrees.push(id);
    }
    if (!removed.output && age >= retention.outputAfterMs) {
      if (!dryRun) await removeOutput(services, id);
      collected.output.push(id);
    }
  }
  for (const id of retention.orphans ? await findOrphans(services) : []) {
    if (orphanAge(services.home, id) < retention.worktreesAfterMs) continue;
    const reason = await removeOrphan(services, id, dryRun).catch(messageOf);
    if (reason) collected.kept.push({ id, reason });
    else collected.worktrees.push(id);
  }
  if (!dryRun) await role.removeAbandoned?.(services, now - retention.worktreesAfterMs);
  return collected;
}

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
async function removeWorktree(services: Services, id: string, dryRun: boolean): Promise<string | undefined> {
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

function removeOutput({ store }: Services, id: string): Promise<void> {
  return store.change(id, async (tx) => {
    if (tx.run.removed.output) return;
    await tx.events.removeOutput(id);
    tx.apply({ kind: 'removed', what: { output: true } });
  });
}
