/**
 * A fleet run's commits on the repository's remote, under `refs/pawl/RUN/`: `base`, `head`,
 * `kept/*` and `host`. Each push also swaps `host` for a new commit, atomically and only if it
 * has the value last seen. So once a new host has pushed, no push of the old one can land, however
 * long it has been on its way.
 */

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { PawlError, Unreachable } from '../protocol/errors.ts';
import { type Environment, type Home, slug } from '../protocol/home.ts';
import type { RunRecord, StartedRun, WorkspaceRecord } from '../run/record.ts';
import { removeTree } from '../system/files.ts';
import { commitTree, unsigned } from '../system/git/commits.ts';
import { Git } from '../system/git/git.ts';
import { FETCH_FLAGS, fetchCommit, NETWORK, PUSH_FLAGS, refsOf } from '../system/git/remotes.ts';
import { bareGit, cloneIn, findRepository, repositoryKey } from '../system/git/repository.ts';

const PUSH_TRIES = 3;
const RETRY_MS = 500;
const PUSH = { timeoutMs: 10 * 60_000 };
const MAX_REMEMBERED = 2000;

/** What this process last pushed for each run. Forgetting costs one question to the remote. */
const pushed = new Map<string, { host: string; head?: string }>();
/** How far each run had come when a clone last fetched it. */
const fetched = new Map<string, string>();
/** Two fetches into one ref would fight over its lock. */
const fetches = new Map<string, Promise<unknown>>();

export function remoteRef(runId: string, name: string): string {
  return `refs/pawl/${slug(runId)}/${name}`;
}

export function fetchedRef(runId: string, name: string): string {
  return `refs/fetched/${slug(runId)}/${name}`;
}

/** The run, with a git folder on this machine that holds its commits. Any but a fleet's run has that already. */
export async function localCopy<Run extends RunRecord>(
  home: Home,
  env: Environment,
  run: Run,
  wanted = run.position?.commit,
): Promise<Run> {
  const { workspace } = run;
  if (!workspace?.remote) return run;
  const { gitDir } = await cloneIn(home, workspace.remote, env);
  const git = bareGit(gitDir, env);
  const head = await git.maybe(['rev-parse', '--verify', '--quiet', fetchedRef(run.id, 'head')]);
  // The same head is not enough: a turn that was rolled back, or an item that was merged, leaves it as it was.
  const [key, progress] = [`${gitDir} ${run.id}`, `${run.lease} ${run.busy} ${wanted}`];
  if (!head || fetched.get(key) !== progress) {
    try {
      await fetchRuns(git, workspace.remote, kinOf(run));
      if (fetched.size >= MAX_REMEMBERED) fetched.clear();
      fetched.set(key, progress);
    } catch (error) {
      // While the remote is away, what is here still serves for a diff or an accept.
      if (!head || head !== wanted) throw error;
    }
  }
  // A run that changed nothing may have no refs left.
  if (!head && (await git.maybe(['cat-file', '-e', workspace.base])) === undefined)
    await fetchCommit(git, workspace.remote, workspace.base, fetchedRef(run.id, 'base'));
  return { ...run, workspace: { ...workspace, gitDir } };
}

/** A run may start from commits that only these have pushed. */
function kinOf({ id, lineage, continues, parent, tip }: RunRecord): string[] {
  return [
    id,
    ...lineage.map((origin) => origin.id),
    continues?.kin ?? [],
    parent ?? [],
    tip?.child ?? [],
  ].flat();
}

export async function fetchRuns(git: Git, remote: string, ids: string[]): Promise<void> {
  const specs = ids.map((id) => `+${remoteRef(id, '*')}:${fetchedRef(id, '*')}`);
  const fetch = () => git.attempt(['fetch', ...FETCH_FLAGS, '--', remote, ...specs], NETWORK);
  const fetching = (fetches.get(git.cwd) ?? Promise.resolve()).then(fetch, fetch);
  fetches.set(git.cwd, fetching);
  const { code, stderr } = await fetching;
  if (code !== 0)
    throw new Unreachable(`Could not fetch the run's commits from its remote: ${stderr.trim()}`);
}

/** Gives git's complaint, if it has one. */
export async function push(
  git: Git,
  remote: string,
  specs: string[],
  flags: string[] = [],
): Promise<string | undefined> {
  const { code, stderr } = await git.attempt(
    ['push', '--quiet', ...PUSH_FLAGS, ...flags, '--', remote, ...specs],
    PUSH,
  );
  return code === 0 ? undefined : stderr.trim() || `exit ${code}`;
}

/** `refs` maps names under the run's to commits. `mayWrite` throws if this host no longer has the run. */
export async function pushAsHost(
  { id, workspace }: StartedRun,
  env: Environment,
  refs: Record<string, string>,
  mayWrite: () => Promise<void>,
): Promise<void> {
  // By its URL, since an agent can change what `origin` means.
  const { gitDir, remote = 'origin', base, baseTree, identity } = workspace;
  const git = bareGit(gitDir, env);
  const hostRef = remoteRef(id, 'host');
  const specs = Object.entries(refs).map(([name, commit]) => `+${commit}:${remoteRef(id, name)}`);
  if (refs.head && refs.head === pushed.get(id)?.head) return mayWrite();
  for (let tries = 1; ; tries++) {
    const last = pushed.get(id);
    pushed.delete(id);
    // In this order: a value that was seen while the run was still ours predates any other host's.
    const seen = last?.host ?? (await valueOnRemote(git, remote, hostRef));
    await mayWrite();
    const host = await commitTree(git, baseTree, base, `Pawl's claim ${randomUUID()}`, unsigned(identity));
    const flags = ['--atomic', `--force-with-lease=${hostRef}:${seen}`];
    const complaint = await push(git, remote, [`${host}:${hostRef}`, ...specs], flags);
    if (!complaint) {
      if (pushed.size >= MAX_REMEMBERED) pushed.clear();
      pushed.set(id, { host, head: refs.head ?? last?.head });
      return;
    }
    if (tries === PUSH_TRIES)
      throw new Unreachable(`Could not push the checkpoint to the remote: ${complaint}`);
    await sleep(RETRY_MS);
  }
}

/** For a run that changed nothing. Refs that stay do no harm, so a failure is none. */
export async function removeFromRemote({ id, workspace }: StartedRun, env: Environment): Promise<void> {
  const { gitDir, remote } = workspace;
  pushed.delete(id);
  const specs = ['base', 'head', 'host'].map((name) => `:${remoteRef(id, name)}`);
  if (remote) await push(bareGit(gitDir, env), remote, specs);
}

export async function forgetOnRemote(
  home: Home,
  { id, workspace }: StartedRun,
  env: Environment,
): Promise<void> {
  const { remote } = workspace;
  if (!remote) return;
  const git = bareGit((await cloneIn(home, remote, env)).gitDir, env);
  const specs = [...(await refsOf(git, remote, remoteRef(id, '*'))).keys()].map((ref) => `:${ref}`);
  const complaint = specs.length > 0 && (await push(git, remote, specs));
  if (complaint) throw new Unreachable(`Could not remove its refs from the remote: ${complaint}`);
}

/** For a host that gets a run back, since another has pushed in between. */
export function forgetPushes(runId: string): void {
  pushed.delete(runId);
}

async function valueOnRemote(git: Git, remote: string, ref: string): Promise<string> {
  const { code, stdout, stderr } = await git.attempt(['ls-remote', '--', remote, ref], PUSH);
  if (code !== 0) throw new Unreachable(`Could not reach the run's remote: ${stderr.trim()}`);
  return stdout.toString().split('\t')[0] ?? '';
}

/** Of a run's refs, the remote gets its branch and what it has set aside. */
export function shareRef(
  run: StartedRun,
  env: Environment,
  ref: string,
  commit: string,
  mayWrite: () => Promise<void>,
): Promise<void> {
  const { remote, branch } = run.workspace;
  const name = ref === `refs/heads/${branch}` ? 'head' : /kept\/\w+$/.exec(ref)?.[0];
  return remote && name ? pushAsHost(run, env, { [name]: commit }, mayWrite) : mayWrite();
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

/** A fleet's run is merged into any clone of its repository, which first gets the run's commits. */
export async function receivingClone(
  { id, workspace, position, startedFrom }: StartedRun,
  homeId: string,
  env: Environment,
  cwd: string | undefined,
): Promise<string | null> {
  const { repository, remote, gitDir, branch, checkout } = workspace;
  if (!remote || !position) return checkout;
  for (const path of [cwd, startedFrom?.home === homeId ? startedFrom.checkout : undefined]) {
    const found = path === undefined ? undefined : await findRepository(path, env).catch(() => undefined);
    if (!found?.checkout || (await repositoryKey(found, env)) !== repository) continue;
    await fetchCommit(Git.in(found.checkout, env), gitDir, position.commit, remoteRef(id, 'head'));
    return found.checkout;
  }
  const where = cwd
    ? `${cwd} is no clone of ${remote}. Accept the run in one.`
    : `Run \`pawl accept\` in a clone of ${remote}.`;
  throw new PawlError(
    'conflict',
    `${where} Or get the work with \`git fetch ${remote} ${remoteRef(id, 'head')}:${branch}\`.`,
  );
}
