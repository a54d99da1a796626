/** The `merge` delivery. A branch only ever moves forwards, and only to a tree that the gates have passed. */
import { slug } from '../../protocol/home.ts';
import { shortList } from '../../protocol/text.ts';
import { isStarted } from '../../store/runs.ts';
import { commitTree, type Git } from '../../system/git/git.ts';
import { isAncestor, mergeTrees } from '../../system/git/merge.ts';
import { fetchCommit, remoteBranch, remotesOf } from '../../system/git/remotes.ts';
import type { Attempt } from '../attempt.ts';
import { Slots } from '../slots.ts';
import { verifyRun } from '../verify.ts';
import { branchFrom, type Delivered, DeliveryError, type DeliveryOf, push } from './shipment.ts';

type Target = { name: string; remote?: string };

/** Merges that raced would each undo the other's check. */
const turns = new Map<string, Slots>();

export async function deliverMerge(attempt: Attempt, { into }: DeliveryOf<'merge'>): Promise<Delivered> {
  const { gitDir } = attempt.run.workspace;
  const target = await targetOf(attempt, into);
  const slots = turns.get(gitDir) ?? new Slots(1);
  turns.set(gitDir, slots);
  await attempt.clock.pausedFor(slots.take(attempt.signal));
  try {
    return await merge(attempt, target);
  } finally {
    slots.release();
  }
}

async function targetOf(attempt: Attempt, into: string | undefined): Promise<Target> {
  const { baseBranch, gitDir } = attempt.run.workspace;
  const name = await branchFrom(attempt, 'merge.into', into, baseBranch?.name);
  if (into === undefined) return { name, remote: baseBranch?.remote };
  // Pawl's own clone of a URL has no branch that anybody would see.
  const cloned = gitDir.startsWith(attempt.services.home.repository(''));
  return (
    remoteBranch(await remotesOf(attempt.workspace.worktree.repo), name) ?? {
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

async function tipOf({ run, workspace }: Attempt, { name, remote }: Target): Promise<string> {
  const git = workspace.worktree.repo;
  if (remote)
    return fetchCommit(git, remote, `refs/heads/${name}`, `refs/pawl/${slug(run.id)}/target`).catch(
      (error: Error) => {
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

async function mergeAndCheck(attempt: Attempt, tip: string, where: string): Promise<string> {
  const { run, state, workspace, services } = attempt;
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
  const merged = await commitTree(git, tree, [tip, commit], message, run.workspace.identity);

  // A worklist's gates need an item, so they are those of the last one merged.
  const last = run.tip && (await services.store.runs.get(run.tip.child));
  const checked = last && isStarted(last) ? last : run;
  const baseTree = await git.text(['rev-parse', `${tip}^{tree}`]);
  const onTip = {
    ...checked,
    workspace: { ...checked.workspace, base: tip, baseTree },
    position: { commit: merged, tree, files: checked.position?.files ?? null },
  };
  const { passed, gates } = await verifyRun(
    services,
    onTip,
    attempt.shellEnv,
    attempt.signal,
    `merge-${run.id}`,
  );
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

/** Moves a local branch, with the files of the checkout that is on it. False if it is no longer at `from`. */
async function advance(
  { run, workspace, services }: Attempt,
  branch: string,
  from: string,
  to: string,
): Promise<boolean> {
  const git = workspace.worktree.repo;
  const ref = `refs/heads/${branch}`;
  await services.store.checkLease(run.id, run.lease);
  const checkout = await checkoutOn(git, ref);
  if (!checkout)
    return (await git.maybe(['update-ref', '-m', `pawl: merge ${run.id}`, ref, to, from])) !== undefined;
  const flags = ['--quiet', '--ff-only', '--no-overwrite-ignore', '--no-autostash', '--no-verify-signatures'];
  const { code, stderr } = await git
    .outside()
    .with({}, checkout)
    .attempt(['merge', ...flags, to]);
  if (code === 0) return true;
  if ((await git.maybe(['rev-parse', ref])) !== from) return false;
  throw new DeliveryError(
    'blocked',
    `The merge would overwrite uncommitted work in ${checkout}, so nothing was merged. Commit or stash it, then rerun.\n${stderr}`,
  );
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
