/** A run's commits outlive neither its repository nor a pruning of it, though its record does. */
import { existsSync } from 'node:fs';
import type { FileChange } from '../protocol/api.ts';
import type { RunRecord } from '../run/record.ts';
import { changedFiles } from '../system/git/changes.ts';
import type { Git } from '../system/git/git.ts';
import { bareGit } from '../system/git/repository.ts';
import type { EngineContext } from './context.ts';

/** Undefined if the repository is no longer there. */
export function repositoryOf({ workerEnv }: EngineContext, { workspace }: RunRecord): Git | undefined {
  return workspace && existsSync(workspace.gitDir) ? bareGit(workspace.gitDir, workerEnv) : undefined;
}

export async function firstMissing(git: Git, commits: string[]): Promise<string | undefined> {
  for (const commit of commits)
    if (!(await git.maybe(['rev-parse', '--verify', '--quiet', `${commit}^{commit}`]))) return commit;
  return undefined;
}

/** Undefined if the repository or either commit is gone. */
export async function filesBetween(
  context: EngineContext,
  run: RunRecord,
  from: string,
  to: string,
): Promise<FileChange[] | undefined> {
  const git = repositoryOf(context, run);
  if (!git) return undefined;
  try {
    return await changedFiles(git, from, to);
  } catch (error) {
    if (await firstMissing(git, [from, to])) return undefined;
    throw error;
  }
}
