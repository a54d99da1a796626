/** What a run changed: showing it, and taking it into the user's working tree. */

import type { Accepted, Diff } from '../protocol/api.ts';
import { PawlError } from '../protocol/errors.ts';
import { slug } from '../protocol/home.ts';
import { isFinal } from '../protocol/outcomes.ts';
import { shortList } from '../protocol/text.ts';
import type { RunRecord } from '../run/record.ts';
import { changedFiles, mergeIntoCheckout, patch } from '../system/git/changes.ts';
import { commitTree, Git } from '../system/git/git.ts';
import { fetchCommit } from '../system/git/remotes.ts';
import { findRepository, identityOf, repositoryKey } from '../system/git/repository.ts';
import { remoteRef } from '../system/git/run-remote.ts';
import { firstMissing, repositoryOf } from './commits.ts';
import type { EngineContext } from './context.ts';
import { findRunHere } from './runs.ts';

type Range = { from?: string; to?: string };

export async function diffRun(context: EngineContext, ref: string, range: Range = {}): Promise<Diff> {
  const { git, base, checkpoint } = await commitsOf(context, await findRunHere(context, ref), range);
  const [files, text] = await Promise.all([
    changedFiles(git, base, checkpoint),
    patch(git, base, checkpoint),
  ]);
  return { base, checkpoint, files, patchBase64: text.toString('base64') };
}

export async function acceptRun(context: EngineContext, ref: string, cwd?: string): Promise<Accepted> {
  const run = await findRunHere(context, ref);
  if (!isFinal(run.state)) {
    throw new PawlError(
      'conflict',
      `${run.id} is still ${run.state}. Wait for it with \`pawl wait\`, or cancel it.`,
    );
  }
  const commits = await commitsOf(context, run);
  const { base, checkpoint, branch, gitDir, remote } = commits;
  const checkout = remote ? await receivingClone(context, run, commits, cwd) : commits.checkout;
  if (!checkout) {
    const where = `Its files are in ${context.home.worktree(run.id)}, and on the branch ${branch} of ${gitDir}.`;
    throw new PawlError(
      'conflict',
      `${run.id} did not start from a working tree, so there is none to merge into. ${where}`,
    );
  }
  const git = Git.in(checkout, context.workerEnv);
  const { kind, files } = await mergeIntoCheckout(git, base, checkpoint);
  if (kind === 'merged') {
    await context.store.apply(run.id, { kind: 'accepted' });
    return { repo: checkout, files };
  }
  // One commit, since git picks a range only as far as its first conflict or merge.
  const whole = await commitTree(git, `${checkpoint}^{tree}`, base, run.id, await identityOf(git));
  throw new PawlError(
    'conflict',
    `The run's changes conflict with yours in ${shortList(files, 20)}. Nothing was changed. To settle it by hand, ` +
      `commit your work and run \`git cherry-pick --no-commit ${whole.slice(0, 10)}\`.`,
  );
}

/** A fleet's run is merged into any clone of its repository, which first gets the run's commits. */
async function receivingClone(
  { fleet, workerEnv }: EngineContext,
  run: RunRecord,
  { repository, remote, gitDir, branch, checkpoint }: Awaited<ReturnType<typeof commitsOf>>,
  cwd?: string,
): Promise<string> {
  const { startedFrom } = run;
  for (const path of [cwd, startedFrom?.home === fleet?.homeId ? startedFrom?.checkout : undefined]) {
    const found =
      path === undefined ? undefined : await findRepository(path, workerEnv).catch(() => undefined);
    if (!found?.checkout || (await repositoryKey(found, workerEnv)) !== repository) continue;
    await fetchCommit(
      Git.in(found.checkout, workerEnv),
      gitDir,
      checkpoint,
      `refs/pawl/${slug(run.id)}/head`,
    );
    return found.checkout;
  }
  throw new PawlError(
    'conflict',
    `Run \`pawl accept\` in a clone of ${remote}. Or get the work with \`git fetch ${remote} ${remoteRef(run.id, 'head')}:${branch}\`.`,
  );
}

async function commitsOf(context: EngineContext, run: RunRecord, range: Range = {}) {
  const { id, workspace, position } = run;
  if (!workspace || !position) throw new PawlError('conflict', `${id} has no base, and so no changes.`);
  const place = workspace.checkout ?? workspace.gitDir;
  const git = repositoryOf(context, run);
  if (!git) throw new PawlError('not-found', `The repository of ${id} is no longer at ${place}.`);
  const { from: base = workspace.base, to: checkpoint = position.commit } = range;
  const missing = await firstMissing(git, [base, checkpoint]);
  if (missing)
    throw new PawlError('not-found', `The repository of ${id}, at ${place}, has no commit ${missing}.`);
  return { ...workspace, git, base, checkpoint };
}
