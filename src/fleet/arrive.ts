/** What a worker does before its first step of a run, and long after its last. */

import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { baseEnvironment } from '../activities/attempt/environment.ts';
import { Journal } from '../activities/attempt/journal.ts';
import { clearLeftovers } from '../activities/attempt/perform.ts';
import { workspaceOf } from '../activities/run/finish.ts';
import type { Services } from '../activities/services.ts';
import type { Environment } from '../protocol/home.ts';
import { type Host, isStarted, type RunRecord, type StartedRun } from '../run/record.ts';
import { LeaseLost } from '../store/store.ts';
import { readText, removeTree } from '../system/files.ts';
import { bareGit, cloneIn } from '../system/git/repository.ts';
import { checkOutSpecDir } from './portable.ts';
import { fetchedRef, fetchRuns, forgetPushes, localCopy, pushAsHost } from './remote.ts';

/** Names the run that a folder is for, since the folder's own name is a slug. */
const ID_FILE = 'run-id';

/** Throws unless this worker is the run's host. Gets the run's commits if it has not got them. */
export async function arrive(services: Services, hostId: string, runId: string): Promise<void> {
  const { store, home } = services;
  const found = await store.runs.get(runId);
  assertHost(found, hostId);
  if (!isStarted(found) || (found.host.worktree && existsSync(home.runDir(runId)))) return;

  const env = baseEnvironment(services, runId);
  const run = await localCopy(home, env, found);
  await removeCopy(services, run);
  mkdirSync(home.runDir(runId), { recursive: true, mode: 0o700 });
  writeFileSync(join(home.runDir(runId), ID_FILE), runId);
  if (run.host.tookOver) await claim(run, env, async () => assertHost(await store.runs.get(runId), hostId));
  await checkOutSpecDir(home.runDir(runId), run, await store.blobs.plan(run.plan), env);
  await store.apply(runId, { kind: 'arrived', gitDir: run.workspace.gitDir, worktree: home.worktree(runId) });
}

/** Shuts the last host out of the remote, and keeps its last checkpoint, which the store may not have heard of. */
async function claim(run: StartedRun, env: Environment, mayWrite: () => Promise<void>): Promise<void> {
  const git = bareGit(run.workspace.gitDir, env);
  forgetPushes(run.id);
  await pushAsHost(run, env, {}, mayWrite);
  await fetchRuns(git, run.workspace.remote ?? 'origin', [run.id]);
  const head = await git.maybe(['rev-parse', '--verify', '--quiet', fetchedRef(run.id, 'head')]);
  if (!head) return;
  await git.bytes(['update-ref', `refs/heads/${run.workspace.branch}`, head]);
  if (head !== run.workspace.base)
    await pushAsHost(run, env, { [`kept/${head.slice(0, 10)}`]: head }, mayWrite);
}

/** What is here from an earlier time as the run's host says nothing of the run now. */
async function removeCopy(services: Services, run: StartedRun): Promise<void> {
  if (!existsSync(services.home.runDir(run.id))) return;
  const workspace = await workspaceOf(services, run, new Journal(async () => {}));
  await clearLeftovers(services, run.id, workspace);
  workspace?.worktree.destroy();
  removeTree(services.home.runDir(run.id));
}

/** Removes the worktrees of runs that another worker took over, and that ended before `time`. */
export async function removeAbandoned(services: Services, hostId: string, time: number): Promise<void> {
  const { home, store, activityLock, workerEnv } = services;
  const dir = dirname(home.runDir('any'));
  for (const name of existsSync(dir) ? readdirSync(dir) : []) {
    const run = await store.runs.get(readText(join(dir, name, ID_FILE)) ?? '');
    if (!run?.workspace?.remote || run.host?.id === hostId || (run.endedAt ?? time) >= time) continue;
    const { gitDir } = await cloneIn(home, run.workspace.remote, workerEnv);
    const workspace = { ...run.workspace, gitDir };
    await activityLock.ifFree(run.id, () => removeCopy(services, { ...run, workspace }));
  }
}

export function assertHost(
  run: RunRecord | undefined,
  hostId: string,
): asserts run is RunRecord & { host: Host } {
  if (run?.host?.id !== hostId) throw new LeaseLost(`The worker ${run?.host?.name} has the run now.`);
}
