/** Puts a fleet run's base and checkpoints on the remote, before the store names them. */
import { PawlError, Unreachable } from '../../protocol/errors.ts';
import type { Environment } from '../../protocol/home.ts';
import type { StartedRun, WorkspaceRecord } from '../../run/record.ts';
import type { Store } from '../../store/store.ts';
import { removeTree } from '../../system/files.ts';
import { bareGit } from '../../system/git/repository.ts';
import { push, pushAsHost, remoteRef } from '../../system/git/run-remote.ts';

/** What comes before each write to one of the run's refs. */
export function refGuard(store: Store, run: StartedRun, env: Environment) {
  const checkLease = () => store.checkLease(run.id, run.lease);
  return (ref: string, commit: string): Promise<void> => {
    const { remote, branch } = run.workspace;
    const name = ref === `refs/heads/${branch}` ? 'head' : /kept\/\w+$/.exec(ref)?.[0];
    return remote && name ? pushAsHost(run, env, { [name]: commit }, checkLease) : checkLease();
  };
}

export async function shareBase(
  runId: string,
  workspace: WorkspaceRecord,
  env: Environment,
): Promise<WorkspaceRecord> {
  const git = bareGit(workspace.gitDir, env);
  const scratch = workspace.repository === 'none' && !workspace.remote;
  const remote =
    workspace.remote ??
    (scratch ? env.PAWL_SCRATCH_REMOTE : await git.maybe(['config', '--get', 'remote.origin.url']));
  if (scratch && !remote)
    throw new PawlError(
      'bad-request',
      'A fleet keeps checkpoints on a remote, and this loop has `repo: none`. Set PAWL_SCRATCH_REMOTE on the workers to the URL of a repository for such runs.',
    );
  // Only a checkout can put uncommitted work into a base.
  if (!remote || workspace.checkout)
    throw new PawlError(
      'bad-request',
      "A fleet does not work in a host's own folder. Set workspace.repo to a URL.",
    );
  const complaint = await push(git, remote, [`+${workspace.base}:${remoteRef(runId, 'base')}`], ['--atomic']);
  // A child or a rerun has a remote that has taken pushes before, so it is only away.
  if (complaint && workspace.remote)
    throw new Unreachable(`Could not push the base to the remote: ${complaint}`);
  if (complaint)
    throw new PawlError(
      'bad-request',
      `The worker could not push to the remote: ${complaint}\nEvery worker needs to write refs/pawl/ there.`,
    );
  if (scratch) removeTree(workspace.gitDir);
  return { ...workspace, remote };
}

/** For a commit that a child run, on whichever host, is to start from. */
export async function shareCommit(
  store: Store,
  run: StartedRun,
  env: Environment,
  commit: string | undefined,
): Promise<void> {
  if (run.workspace.remote && commit && commit !== run.workspace.base)
    await refGuard(store, run, env)(`kept/${commit.slice(0, 10)}`, commit);
}
