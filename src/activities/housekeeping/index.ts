/** Removes what ended runs no longer need. Unless it is forgotten, a run can still be read, accepted and rerun. */

import type { Collected } from '../../protocol/api.ts';
import { messageOf } from '../../protocol/errors.ts';
import type { Role } from '../role.ts';
import type { Services } from '../services.ts';
import { removeDueBranches } from './branches.ts';
import { forgetRuns } from './forget.ts';
import { findOrphans, orphanAge, removeOrphan } from './orphans.ts';
import { removeWorktree } from './worktrees.ts';

export const FOREVER = Number.MAX_SAFE_INTEGER;

/** How long after a run's end each thing goes. */
export interface Retention {
  worktreesAfterMs: number;
  outputAfterMs: number;
  branchesAfterMs: number;
  /** Instead, for the branch of a run that was accepted or changed nothing. */
  settledAfterMs: number;
  /** The run itself. */
  forgetAfterMs: number;
  /** Also runs with work that was never accepted. Only a person asks for that. */
  unaccepted?: boolean;
  /** Also worktrees that the store has no run for. Only a person asks for that, since the store may yet be restored. */
  orphans?: boolean;
}

export async function collectGarbage(
  services: Services,
  role: Role,
  retention: Retention,
  dryRun: boolean,
): Promise<Collected> {
  const { store, hosting } = services;
  const worktrees: string[] = [];
  const output: string[] = [];
  const kept: Collected['kept'] = [];
  const note = (id: string, reason: string | undefined) =>
    reason ? kept.push({ id, reason }) : worktrees.push(id);
  const now = Date.now();
  const runs = await store.runs.withLeftovers(now - retention.outputAfterMs);
  for (const run of runs) {
    const { id, endedAt, removed } = run;
    const age = now - (endedAt ?? now);
    if (hosting.isHere(run) && !removed.worktree && age >= retention.worktreesAfterMs)
      note(id, await removeWorktree(services, id, dryRun));
    if (!removed.output && age >= retention.outputAfterMs) {
      if (!dryRun) await removeOutput(services, id);
      output.push(id);
    }
  }
  for (const id of retention.orphans ? await findOrphans(services) : [])
    if (orphanAge(services.home, id) >= retention.worktreesAfterMs)
      note(id, await removeOrphan(services, id, dryRun).catch(messageOf));
  if (!dryRun) await role.removeAbandoned?.(services, now - retention.worktreesAfterMs);

  const branches =
    retention.branchesAfterMs === FOREVER ? [] : await removeDueBranches(services, runs, retention, dryRun);
  const forgetting =
    retention.forgetAfterMs === FOREVER
      ? { forgotten: [], remembered: [] }
      : await forgetRuns(services, now - retention.forgetAfterMs, { ...retention, dryRun });
  return { dryRun, worktrees, branches, output, kept, ...forgetting };
}

function removeOutput({ store }: Services, id: string): Promise<void> {
  return store.change(id, async (tx) => {
    if (tx.run.removed.output) return;
    await tx.events.removeOutput(id);
    tx.apply({ kind: 'removed', what: { output: true } });
  });
}
