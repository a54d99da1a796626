/** The branches that a run's work comes from and goes to, as they are now. */

import { forgeOf } from '../../forges/index.ts';
import { isAncestor } from '../../system/git/changes.ts';
import type { StepScope } from '../attempt/scope.ts';
import { type Branch, branchFrom, DeliveryError, findTip } from './shipment.ts';

export function nameOf({ remote, name }: Branch): string {
  return remote ? `${remote}/${name}` : name;
}

/** The one that its pull request is to be merged into, or else the one that it started from. */
export async function baseBranchOf(scope: StepScope): Promise<Branch | undefined> {
  const { baseBranch } = scope.run.workspace;
  const pull = scope.plan.deliver.find((each) => each.kind === 'pullRequest');
  if (!pull) return baseBranch;
  return {
    remote: pull.remote,
    name: await branchFrom(scope, 'pullRequest.base', pull.base, baseBranch?.name),
  };
}

/** A run that continues another adds to that one's pull request, and opens no other. */
export async function checkStillOpen({ run, plan, workspace, env }: StepScope): Promise<void> {
  const delivery = plan.deliver.find((each) => each.kind === 'pullRequest');
  if (!run.continues || !run.pushed || !delivery) return;
  const forge = await forgeOf(workspace.worktree.repo, delivery, env);
  const pulls = await forge.listFrom(run.pushed.name);
  const [last] = pulls.toSorted((a, b) => b.number - a.number);
  if (!last || pulls.some(({ state }) => state === 'open')) return;
  const next = last.state === 'merged' ? 'Start' : 'Reopen it and rerun, or start';
  throw new DeliveryError(
    'blocked',
    `The pull request ${last.url} has been ${last.state}, so nothing was pushed. ${next} a new run with \`pawl run\`.`,
  );
}

/** A push publishes the base too, so the remote's branch must still have it. */
export async function checkBaseStands(scope: StepScope): Promise<void> {
  const { run, plan, workspace } = scope;
  const { baseBranch, checkout, stacked } = run.workspace;
  // The items that it depends on have passed, and were for delivering too.
  const base = stacked?.commit === run.workspace.base ? stacked.on : run.workspace.base;
  const delivery = plan.deliver.find((each) => each.kind === 'push' || each.kind === 'pullRequest');
  if (!baseBranch || !delivery) return;
  const from = { name: baseBranch.name, remote: baseBranch.remote ?? delivery.remote };
  const git = workspace.worktree.repo;
  const tip = await findTip(scope, from);
  if (!tip || (await isAncestor(git, base, tip))) return;
  // The base may have moved on to the branch that the pull request goes into.
  const target = await findTip(scope, (await baseBranchOf(scope)) ?? from);
  if (target && (await isAncestor(git, base, target))) return;
  throw new DeliveryError(
    'blocked',
    `${nameOf(from)} no longer has the commit ${base}, which the run started from, and a push would publish it. ` +
      `Nothing was pushed. ${checkout ? `Take the run's own changes with \`pawl accept ${run.id}\`, or run` : 'Run'} the loop again.`,
  );
}

/**
 * The tip of the branch where people may have added to `work`: the one that it was pushed to or, for a
 * loop that pushes nothing, the local one of the run before. Throws if that branch has lost what it had.
 */
export async function findHead(
  scope: StepScope,
  work: string,
): Promise<{ commit: string; name: string } | undefined> {
  const { run, plan, state, workspace } = scope;
  const git = workspace.worktree.repo;
  const { pushed, continues } = run;
  if (!pushed) {
    if (!continues || plan.deliver.length > 0) return undefined;
    const commit = await findTip(scope, { name: continues.branch });
    return commit && (await isAncestor(git, work, commit)) ? { commit, name: continues.branch } : undefined;
  }
  const name = nameOf(pushed);
  const commit = await findTip(scope, pushed);
  const anew = 'Pawl brings nothing back, so nothing was pushed. Start a new run with `pawl run`.';
  if (!commit) throw new DeliveryError('blocked', `The branch ${name} has been deleted. ${anew}`);
  for (const seen of [pushed.commit, state.ground?.head ?? pushed.commit])
    if (!(await isAncestor(git, seen, commit)))
      throw new DeliveryError(
        'blocked',
        `The branch ${name} has been force-pushed, and no longer has the commit ${seen}. ${anew}`,
      );
  return { commit, name };
}
