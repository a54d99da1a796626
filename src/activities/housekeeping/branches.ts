/** Takes ended runs' branches out of `git branch`. A ref of the run's keeps each one's commits. */

import { existsSync } from 'node:fs';
import { slug } from '../../protocol/home.ts';
import { hasUnacceptedWork, heirOf } from '../../run/family.ts';
import { isStarted, type RunRecord, type StartedRun } from '../../run/record.ts';
import { mergedByHand } from '../../system/git/by-hand.ts';
import { deleteBranches, listRefs, setRefs } from '../../system/git/refs.ts';
import { bareGit } from '../../system/git/repository.ts';
import type { Services } from '../services.ts';

/** Returns the ids of the runs whose branches go. */
export async function removeDueBranches(
  services: Services,
  ended: RunRecord[],
  { branchesAfterMs, settledAfterMs }: { branchesAfterMs: number; settledAfterMs: number },
  dryRun: boolean,
): Promise<string[]> {
  const { store } = services;
  // A fleet's branches are in its workers' clones.
  const runs = ended.filter(isStarted).filter(({ workspace }) => !workspace.remote);
  const known = await withHandMerges(services, runs, dryRun);
  for (const run of known.values()) {
    const id = heirOf(run);
    const heir = id !== undefined && !known.has(id) && (await store.runs.get(id));
    if (heir) known.set(heir.id, heir);
  }

  const due: StartedRun[] = [];
  for (const run of runs) {
    const age = Date.now() - (run.endedAt ?? 0);
    const isSettled = !hasUnacceptedWork(known.get(run.id) ?? run, known);
    // Without a working tree to accept into, the branch is how its work is taken.
    const isOld = age >= branchesAfterMs && run.workspace.checkout !== null;
    if (isSettled ? age >= settledAfterMs : isOld && (await store.pulls.of(run))?.state !== 'open')
      due.push(run);
  }
  const removed: string[] = [];
  for (const [gitDir, ofRepository] of byRepository(due))
    removed.push(
      ...(await removeBranches(services, gitDir, ofRepository, dryRun).catch((error) => {
        services.log.warn({ gitDir, err: error }, 'could not remove old branches');
        return [];
      })),
    );
  return removed;
}

/** The runs by id, each as accepted if a person has merged its work with git. */
export async function withHandMerges({ store, workerEnv }: Services, runs: RunRecord[], dryRun: boolean) {
  const known = new Map(runs.map((run) => [run.id, run]));
  const open = runs.filter(({ acceptedAt, endedAt }) => acceptedAt === undefined && endedAt !== null);
  for (const run of await mergedByHand(open, workerEnv))
    known.set(
      run.id,
      dryRun
        ? { ...run, acceptedAt: Date.now() }
        : await store.apply(run.id, { kind: 'accepted', how: 'hand' }),
    );
  return known;
}

/** Of the repositories that are there. */
export function byRepository(runs: StartedRun[]): Map<string, StartedRun[]> {
  const groups = new Map<string, StartedRun[]>();
  for (const run of runs) {
    const group = groups.get(run.workspace.gitDir) ?? [];
    groups.set(run.workspace.gitDir, group);
    group.push(run);
  }
  return new Map([...groups].filter(([gitDir]) => existsSync(gitDir)));
}

/** A branch that a person has moved, or has checked out, is theirs and stays. */
export async function removeBranches(
  { store, workerEnv }: Services,
  gitDir: string,
  runs: StartedRun[],
  dryRun: boolean,
): Promise<string[]> {
  const git = bareGit(gitDir, workerEnv);
  const refOf = ({ workspace }: StartedRun) => `refs/heads/${workspace.branch}`;
  const endOf = ({ position, workspace }: StartedRun) => position?.commit ?? workspace.base;
  const tips = await listRefs(git, 'refs/heads');
  const untouched = runs.filter(
    (run) => !run.removed.branch && !run.uncommitted && tips.get(refOf(run)) === endOf(run),
  );
  if (dryRun) return untouched.map(({ id }) => id);

  await setRefs(
    git,
    untouched.map((run) => [`refs/pawl/${slug(run.id)}/end`, endOf(run)]),
  );
  const deleted = await deleteBranches(
    git,
    untouched.map(({ workspace }) => workspace.branch),
  );
  for (const name of deleted) tips.delete(`refs/heads/${name}`);
  const isGone = (run: StartedRun) => !tips.has(refOf(run));
  for (const { id, lease } of runs.filter(isGone))
    await store.change(
      id,
      (tx) => tx.run.lease === lease && tx.apply({ kind: 'removed', what: { branch: true } }),
    );
  return untouched.filter(isGone).map(({ id }) => id);
}
