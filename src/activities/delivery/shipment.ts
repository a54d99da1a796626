/** What every kind of delivery gives, and the checks that those which use git share. */

import { setTimeout as sleep } from 'node:timers/promises';
import { slug } from '../../protocol/home.ts';
import type { Failure } from '../../protocol/outcomes.ts';
import type { StartedRun } from '../../run/record.ts';
import type { DeliveryPlan, Plan } from '../../spec/plan.ts';
import { fetchCommit, isBranchName, pushCommit } from '../../system/git/remotes.ts';
import { renderPlain } from '../agent/briefing.ts';
import type { CommandScope, StepScope } from '../attempt/scope.ts';

const LOCK_RETRY_MS = 200;

export type DeliveryOf<Kind> = Extract<DeliveryPlan, { kind: Kind }>;

export type Branch = { name: string; remote?: string };

export interface Delivered {
  summary: string;
  url?: string;
  executionId?: string;
}

/** `blocked` needs a person. The other kinds mean what they do for an agent. */
export class DeliveryError extends Error {
  override readonly name = 'DeliveryError';

  constructor(
    readonly kind: 'blocked' | Extract<Failure['kind'], 'transient' | 'usage-limit' | 'broken'>,
    message: string,
    readonly resetAt?: number,
  ) {
    super(message);
  }
}

/** Runs `work` once no other run, on any host, is at work under `name`. The wait is no working time. */
export async function withLock<T>(scope: CommandScope, name: string, work: () => Promise<T>): Promise<T> {
  const { run, clock, signal } = scope;
  const { store } = scope.services;
  const take = async () => {
    while (!(await store.exclusively('locks', ({ locks }) => locks.take(name, run))))
      await sleep(LOCK_RETRY_MS, undefined, { signal });
  };
  await clock.pausedFor(take());
  try {
    return await work();
  } finally {
    await store.locks.release(name, run);
  }
}

/** The key that one of the run's deliveries needs and lacks, if any. Asked before the work is paid for. */
export function missingBranch({ workspace }: StartedRun, { deliver }: Plan): string | undefined {
  if (workspace.baseBranch) return undefined;
  if (deliver.some((each) => each.kind === 'pullRequest' && each.base === undefined))
    return 'pullRequest.base';
  return deliver.some((each) => each.kind === 'merge' && each.into === undefined) ? 'merge.into' : undefined;
}

/** The branch that `template` names, or else `usual`. `key` is for the error. */
export async function branchFrom(
  scope: StepScope,
  key: string,
  template: string | undefined,
  usual: string | undefined,
): Promise<string> {
  const name = template === undefined ? usual : renderPlain(scope, template);
  if (name === undefined)
    throw new DeliveryError(
      'broken',
      `The run did not start from a branch. Give ${key}, and rerun with --spec.`,
    );
  if (await isBranchName(scope.workspace.worktree.repo, name)) return name;
  throw new DeliveryError(
    'broken',
    `${key} gives ${JSON.stringify(name)}, which cannot be a branch's name. Correct it, and rerun with --spec.`,
  );
}

/** Undefined if there is no such branch. A remote's is fetched. */
export async function findTip({ run, workspace }: StepScope, { name, remote }: Branch) {
  const [git, ref] = [workspace.forRemotes, `refs/heads/${name}`];
  if (!remote) return git.maybe(['rev-parse', '--verify', '--quiet', ref]);
  return fetchCommit(git, remote, ref, `refs/pawl/${slug(run.id)}/target`).catch((error: Error) => {
    if (/couldn't find remote ref/.test(error.message)) return undefined;
    throw new DeliveryError('transient', error.message);
  });
}

/** False if the branch there has commits that this one lacks. */
export async function push(
  { workspace, services, run }: StepScope,
  remote: string,
  commit: string,
  branch: string,
): Promise<boolean> {
  await services.store.checkLease(run.id, run.lease);
  const pushed = await pushCommit(workspace.forRemotes, remote, commit, branch);
  if (pushed.kind === 'pushed' || pushed.kind === 'behind') return pushed.kind === 'pushed';
  if (pushed.kind === 'failed')
    throw new DeliveryError('transient', `The push to ${remote} failed.\n${pushed.message}`);
  throw new DeliveryError(
    'blocked',
    `${remote} refused the push to ${branch}. Check the remote and your access to it.\n${pushed.message}`,
  );
}

export async function deliverPush(
  scope: StepScope,
  { remote, branch }: Pick<DeliveryOf<'push'>, 'remote' | 'branch'>,
): Promise<Delivered & { branch: string }> {
  const { run, state } = scope;
  const name = await branchFrom(scope, 'push.branch', branch, run.pushesAs ?? run.workspace.branch);
  const { commit } = state.position;
  const isOwn = run.pushed?.remote === remote && run.pushed.name === name;
  if (await push(scope, remote, commit, name)) {
    // Of several, the pull request's branch is the one that people add to.
    const opens = scope.plan.deliver[scope.index]?.kind === 'pullRequest';
    if (!run.pushed || isOwn || opens) scope.journal.note({ pushed: { remote, name, commit } });
    return { summary: `pushed to ${remote}/${name}`, branch: name };
  }
  if (isOwn) throw new DeliveryError('transient', `${remote}/${name} moved during the push.`);
  throw new DeliveryError(
    'blocked',
    `${remote}/${name} has commits that this run lacks, and Pawl never forces a push. Use \`merge: { into: ${remote}/${name} }\`, or another branch.`,
  );
}
