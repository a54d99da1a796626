/** The `merge` delivery. A branch only ever moves forwards, and only to a tree that the gates have passed. */

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PawlError } from '../../protocol/errors.ts';
import { slug } from '../../protocol/home.ts';
import { shortList } from '../../protocol/text.ts';
import { isAncestor, mergeTrees } from '../../system/git/changes.ts';
import type { Git } from '../../system/git/git.ts';
import { fetchCommit, remoteBranch, remotesOf } from '../../system/git/remotes.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { StepScope } from '../attempt/scope.ts';
import { verifyRun } from '../gates/verify.ts';
import { branchFrom, type Delivered, DeliveryError, type DeliveryOf, push, withLock } from './shipment.ts';
import { commitToDeliver } from './signatures.ts';

type Target = { name: string; remote?: string };

export async function deliverMerge(attempt: Attempt, { into }: DeliveryOf<'merge'>): Promise<Delivered> {
  const target = await targetOf(attempt, into);
  // Merges that raced would each undo the other's check.
  return withLock(attempt, `merge ${attempt.run.workspace.repository}`, () => merge(attempt, target));
}

async function targetOf(scope: StepScope, into: string | undefined): Promise<Target> {
  const { baseBranch, gitDir } = scope.run.workspace;
  const name = await branchFrom(scope, 'merge.into', into, baseBranch?.name);
  if (into === undefined) return { name, remote: baseBranch?.remote };
  // Pawl's own clone of a URL has no branch that anybody would see.
  const cloned = gitDir.startsWith(scope.services.home.repository(''));
  return (
    remoteBranch(await remotesOf(scope.workspace.worktree.repo), name) ?? {
      name,
      remote: cloned ? 'origin' : undefined,
    }
  );
}

async function merge(attempt: Attempt, target: Target): Promise<Delivered> {
  const git = attempt.workspace.worktree.repo;
  const { commit } = attempt.state.position;
  const where = [target.remote, target.name].filter(Boolean).join('/');
  const tip = await tipOf(attempt, target);
  if (await isAncestor(git, commit, tip)) return { summary: `merged into ${where}` };
  const moved = !(await isAncestor(git, tip, commit));
  const result = moved ? await mergeAndCheck(attempt, tip, where) : commit;
  const landed = target.remote
    ? await push(attempt, target.remote, result, target.name)
    : await advance(attempt, target.name, tip, result);
  if (!landed) throw new DeliveryError('transient', `${where} moved during the merge.`);
  return {
    summary: `merged into ${where}${moved ? ', which had moved; the gates passed again on the merged tree' : ''}`,
  };
}

async function tipOf({ run, workspace }: StepScope, { name, remote }: Target): Promise<string> {
  const git = workspace.worktree.repo;
  if (remote)
    return fetchCommit(git, remote, `refs/heads/${name}`, `refs/pawl/${slug(run.id)}/target`).catch(
      (error: Error) => {
        if (/couldn't find remote ref/.test(error.message))
          throw new DeliveryError(
            'blocked',
            `${remote} has no branch ${name} to merge into. Create it, then rerun.`,
          );
        throw new DeliveryError('transient', error.message);
      },
    );
  const tip = await git.maybe(['rev-parse', '--verify', '--quiet', `refs/heads/${name}`]);
  if (tip) return tip;
  throw new DeliveryError(
    'blocked',
    `There is no branch ${name} to merge into. Create it, or write origin/${name} for the remote's.`,
  );
}

async function mergeAndCheck(scope: StepScope, tip: string, where: string): Promise<string> {
  const { run, state, workspace, services } = scope;
  const git = workspace.worktree.repo;
  const { commit } = state.position;
  const byHand = `Merge ${run.workspace.branch} by hand, or run the loop again.`;
  const base = await git.maybe(['merge-base', tip, commit]);
  if (!base)
    throw new DeliveryError('blocked', `${where} shares no history with the run. Nothing was merged.`);
  const { tree, conflicts } = await mergeTrees(workspace.frozenGit(), base, tip, commit);
  if (conflicts.length > 0)
    throw new DeliveryError(
      'blocked',
      `${where} has moved, and conflicts with the run in ${shortList(conflicts, 20)}. Nothing was merged. ${byHand}`,
    );
  const message = `Merge ${run.workspace.branch} into ${where}\n\nPawl-Run: ${run.id}\n`;
  const merged = await commitToDeliver(scope, tree, [tip, commit], message);

  const baseTree = await git.text(['rev-parse', `${tip}^{tree}`]);
  const onTip = {
    ...run,
    workspace: { ...run.workspace, base: tip, baseTree },
    position: { commit: merged, tree, files: run.position?.files ?? null },
  };
  const { passed, gates } = await verifyRun(
    services,
    onTip,
    scope.shellEnv,
    scope.signal,
    `merge-${run.id}`,
  ).catch((error) => {
    if (!(error instanceof PawlError)) throw error;
    throw new DeliveryError(
      'blocked',
      `${where} has moved, and the merged tree could not be checked. Nothing was merged. ${byHand}\n${error.message}`,
    );
  });
  if (passed) return merged;
  const failing = gates
    .filter(({ status }) => status === 'failed')
    .map(({ gate, summary }) => `${gate} (${summary})`);
  const why =
    failing.length > 0
      ? `these gates fail on the merged tree: ${shortList(failing)}`
      : 'no level 1 or 2 gate can check the merged tree';
  throw new DeliveryError('blocked', `${where} has moved, and ${why}. Nothing was merged. ${byHand}`);
}

// Moves a branch of the user's own repository, where they may be at work.

const FLAGS = ['--quiet', '--ff-only', '--no-overwrite-ignore', '--no-autostash', '--no-verify-signatures'];

/** The files of the checkout that is on it move too. False if it is no longer at `from`. */
async function advance(
  { run, workspace, services }: Attempt,
  branch: string,
  from: string,
  to: string,
): Promise<boolean> {
  const git = workspace.worktree.repo;
  const ref = `refs/heads/${branch}`;
  const moved = async () => (await git.maybe(['rev-parse', ref])) !== from;
  await services.store.checkLease(run.id, run.lease);
  if (isBeingRebased(run.workspace.gitDir, ref))
    throw new DeliveryError(
      'blocked',
      `${branch} is being rebased, so nothing was merged. Finish or abort the rebase, then rerun.`,
    );
  const checkout = await checkoutOn(git, ref);
  if (!checkout)
    return (await git.maybe(['update-ref', '-m', `pawl: merge ${run.id}`, ref, to, from])) !== undefined;
  // A fast-forward would bring back commits that were taken off the branch meanwhile.
  if (await moved()) return false;
  const { code, stderr } = await git
    .outside()
    .with({}, checkout)
    .attempt(['merge', ...FLAGS, to]);
  if (code === 0) return true;
  if (await moved()) return false;
  if (/\.lock': File exists/.test(stderr))
    throw new DeliveryError('transient', `Another git command is at work in ${checkout}.\n${stderr}`);
  throw new DeliveryError(
    'blocked',
    `The merge would overwrite uncommitted work in ${checkout}, so nothing was merged. Commit or stash it, then rerun.\n${stderr}`,
  );
}

/** No checkout is on such a branch, but `git rebase --abort` would put it back and drop the merge. */
function isBeingRebased(gitDir: string, ref: string): boolean {
  const linked = join(gitDir, 'worktrees');
  const dirs = [gitDir, ...(existsSync(linked) ? readdirSync(linked).map((name) => join(linked, name)) : [])];
  return dirs
    .flatMap((dir) => ['rebase-merge', 'rebase-apply'].map((kind) => join(dir, kind, 'head-name')))
    .some((file) => existsSync(file) && readFileSync(file, 'utf8').trim() === ref);
}

async function checkoutOn(git: Git, ref: string): Promise<string | undefined> {
  const entries = (await git.text(['worktree', 'list', '--porcelain']))
    .split('\n\n')
    .map((entry) => entry.split('\n'));
  const found = entries.find(
    (lines) => lines.includes(`branch ${ref}`) && !lines.some((line) => line.startsWith('prunable')),
  );
  return found?.[0]?.slice('worktree '.length);
}
