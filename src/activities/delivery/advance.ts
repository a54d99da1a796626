/** Moves a branch of the user's own repository, where they may be at work. */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Git } from '../../system/git/git.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { DeliveryError } from './shipment.ts';

const FLAGS = ['--quiet', '--ff-only', '--no-overwrite-ignore', '--no-autostash', '--no-verify-signatures'];

/** The files of the checkout that is on it move too. False if it is no longer at `from`. */
export async function advance(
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
