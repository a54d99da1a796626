/** The `merge` delivery. A branch only ever moves forwards, and only to a tree that the gates have passed. */

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { PawlError } from '../../protocol/errors.ts';
import { shortList } from '../../protocol/text.ts';
import { basedOn } from '../../run/record.ts';
import { planFastForward } from '../../system/git/arrival.ts';
import { isAncestor } from '../../system/git/changes.ts';
import type { Git } from '../../system/git/git.ts';
import { mergeTrees } from '../../system/git/merge.ts';
import { remoteBranch, remotesOf } from '../../system/git/remotes.ts';
import { gitOf } from '../../system/git/repository.ts';
import { type Update, updateCheckout } from '../../system/git/update.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { StepScope } from '../attempt/scope.ts';
import { verifyRun } from '../gates/verify.ts';
import {
  type Branch,
  branchFrom,
  type Delivered,
  DeliveryError,
  type DeliveryOf,
  findTip,
  push,
  withLock,
} from './shipment.ts';
import { commitToDeliver } from './signatures.ts';

/** The trailer of a commit that has a checkpoint's changes without its history. */
const COPY_OF = 'Pawl-Checkpoint: ';

export async function deliverMerge(attempt: Attempt, { into }: DeliveryOf<'merge'>): Promise<Delivered> {
  const target = await targetOf(attempt, into);
  // Merges that raced would each undo the other's check.
  return withLock(attempt, `merge ${attempt.run.workspace.repository}`, () => merge(attempt, target));
}

export async function targetOf(scope: StepScope, into: string | undefined): Promise<Branch> {
  const { baseBranch, gitDir } = scope.run.workspace;
  const name = await branchFrom(scope, 'merge.into', into, baseBranch?.local ?? baseBranch?.name);
  if (into === undefined) return { name, remote: baseBranch?.local ? undefined : baseBranch?.remote };
  // Pawl's own clone of a URL has no branch that anybody would see.
  const cloned = gitDir.startsWith(scope.services.home.repository(''));
  return (
    remoteBranch(await remotesOf(scope.workspace.worktree.repo), name) ?? {
      name,
      remote: cloned ? 'origin' : undefined,
    }
  );
}

async function merge(attempt: Attempt, target: Branch): Promise<Delivered> {
  const { run, state, workspace } = attempt;
  const git = workspace.worktree.repo;
  const { commit } = state.position;
  const where = [target.remote, target.name].filter(Boolean).join('/');
  // An attempt that was killed may have moved the branch, and not yet the index.
  if (!target.remote) await update(attempt, async () => undefined);
  const tip = await tipOf(attempt, target);
  if (await isMerged(git, commit, tip)) return { summary: `merged into ${where}` };
  const hasBase = await isAncestor(git, run.workspace.base, tip);
  const moved = !hasBase || !(await isAncestor(git, tip, commit));
  const result = moved ? await mergeAndCheck(attempt, tip, where, hasBase) : commit;
  if (result === tip) return { summary: `${where} already has the changes, and the gates pass on it` };
  const landed = target.remote
    ? await push(attempt, target.remote, result, target.name)
    : await advance(attempt, target.name, tip, result);
  if (!landed) throw new DeliveryError('transient', `${where} moved during the merge.`);
  return {
    summary: `merged into ${where}${moved ? ', which had moved; the gates passed again on the merged tree' : ''}`,
  };
}

async function isMerged(git: Git, commit: string, tip: string): Promise<boolean> {
  const copies = ['rev-list', '--max-count=1', `--grep=^${COPY_OF}${commit}$`, tip, `^${commit}`];
  return (await isAncestor(git, commit, tip)) || (await git.text(copies)) !== '';
}

async function tipOf(scope: StepScope, target: Branch): Promise<string> {
  const { name, remote } = target;
  const tip = await findTip(scope, target);
  if (tip) return tip;
  throw new DeliveryError(
    'blocked',
    remote
      ? `${remote} has no branch ${name} to merge into. Create it, then rerun.`
      : `There is no branch ${name} to merge into. Create it, or write origin/${name} for the remote's.`,
  );
}

/** A branch that lacks the run's base gets the run's own changes as one commit: a merge would bring the base along. */
async function mergeAndCheck(
  scope: StepScope,
  tip: string,
  where: string,
  hasBase: boolean,
): Promise<string> {
  const { run, state, workspace, services } = scope;
  const git = workspace.worktree.repo;
  const { commit } = state.position;
  const byHand = run.workspace.checkout
    ? `Take the work with \`pawl accept ${run.id}\`, or run the loop again.`
    : `Run the loop again. This run's work stays on the branch ${run.workspace.branch}.`;
  const base = hasBase ? await git.text(['merge-base', tip, commit]) : run.workspace.base;
  const { tree, conflicts } = await mergeTrees(workspace.forRemotes, base, tip, commit);
  if (conflicts.length > 0)
    throw new DeliveryError(
      'blocked',
      `${where} has moved, and conflicts with the run in ${shortList(conflicts, 20)}. Nothing was merged. ${byHand}`,
    );
  const baseTree = await git.text(['rev-parse', `${tip}^{tree}`]);
  const message = hasBase
    ? `Merge ${run.workspace.branch} into ${where}\n\nPawl-Run: ${run.id}\n`
    : `${await git.text(['log', '-1', '--no-show-signature', '--format=%s', commit])}\n\nPawl-Run: ${run.id}\n${COPY_OF}${commit}\n`;
  const merged =
    !hasBase && tree === baseTree
      ? tip
      : await commitToDeliver(scope, tree, hasBase ? [tip, commit] : [tip], message);

  const onTip = {
    ...run,
    workspace: basedOn(run.workspace, { commit: tip, tree: baseTree }),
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

/** The files of the checkout that is on it move too. False if it is no longer at `from`. */
async function advance(attempt: Attempt, branch: string, from: string, to: string): Promise<boolean> {
  const { run, workspace, services } = attempt;
  const { gitDir } = run.workspace;
  const git = workspace.worktree.repo;
  const ref = `refs/heads/${branch}`;
  return update(attempt, async () => {
    await services.store.checkLease(run.id, run.lease);
    if (isBeingRebased(gitDir, ref))
      throw new DeliveryError(
        'blocked',
        `${branch} is being rebased, so nothing was merged. Finish or abort the rebase, then rerun.`,
      );
    if ((await git.maybe(['rev-parse', ref])) !== from) return undefined;
    const checkout = await checkoutOn(attempt, ref);
    const move = { reason: `pawl: merge ${run.id}`, checkout, branch: { ref, from, to } };
    if (!checkout) return { ...move, parts: [] };
    const { parts, obstacles } = await planFastForward(
      { gitDir, checkout },
      { from, to },
      { runId: run.id, env: attempt.shellEnv },
    );
    if (obstacles.length === 0) return { ...move, parts };
    throw new DeliveryError(
      'blocked',
      `The merge would overwrite uncommitted work in ${checkout}, so nothing was merged: ${shortList(obstacles, 20)}. ` +
        `Commit it or move it away, then rerun. Or take the run's work with \`pawl accept ${run.id}\`.`,
    );
  });
}

/** False if `plan` gives none. */
async function update(
  { run, services, shellEnv: env, signal }: Attempt,
  plan: () => Promise<Update | undefined>,
): Promise<boolean> {
  try {
    const by = { home: services.home, log: services.log, env, signal };
    return (
      (await updateCheckout(by, run.workspace.gitDir, async () => ({ update: await plan() }))).update !==
      undefined
    );
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    throw new DeliveryError(error.code === 'unavailable' ? 'transient' : 'blocked', error.message);
  }
}

/** No checkout is on such a branch, but `git rebase --abort` would put it back and drop the merge. */
function isBeingRebased(gitDir: string, ref: string): boolean {
  const linked = join(gitDir, 'worktrees');
  const dirs = [gitDir, ...(existsSync(linked) ? readdirSync(linked).map((name) => join(linked, name)) : [])];
  return dirs
    .flatMap((dir) => ['rebase-merge', 'rebase-apply'].map((kind) => join(dir, kind, 'head-name')))
    .some((file) => existsSync(file) && readFileSync(file, 'utf8').trim() === ref);
}

async function checkoutOn(attempt: Attempt, ref: string): Promise<string | undefined> {
  const entries = (await attempt.workspace.worktree.repo.text(['worktree', 'list', '--porcelain']))
    .split('\n\n')
    .map((entry) => entry.split('\n'));
  const at = entries.findIndex(
    (lines) => lines.includes(`branch ${ref}`) && !lines.some((line) => line.startsWith('prunable')),
  );
  return at === 0 ? mainCheckout(attempt) : entries[at]?.[0]?.slice('worktree '.length);
}

/** Git's list goes by the git folder's place, which is wrong for a submodule and after `--separate-git-dir`. */
async function mainCheckout({ run, workspace, shellEnv }: Attempt): Promise<string> {
  const { gitDir, checkout } = run.workspace;
  const own = checkout && existsSync(checkout) && gitOf(run.workspace, shellEnv);
  if (own && (await own.maybe(['rev-parse', '--absolute-git-dir'])) === gitDir) return checkout;
  const set = await workspace.worktree.repo.maybe(['config', 'core.worktree']);
  if (set !== undefined || basename(gitDir) === '.git') return resolve(gitDir, set ?? '..');
  throw new DeliveryError(
    'blocked',
    `The branch is checked out in the main worktree of ${gitDir}, and git does not know where that is. ` +
      'Nothing was merged. Set `git config core.worktree` there to its path, then rerun.',
  );
}
