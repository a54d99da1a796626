/**
 * A fleet run's commits on the repository's remote, under `refs/pawl/RUN/`: `base`, `head`,
 * `kept/*` and `host`. Each push also swaps `host` for a new commit, atomically and only if it
 * has the value last seen. So once a new host has pushed, no push of the old one can land, however
 * long it has been on its way.
 */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Unreachable } from '../../protocol/errors.ts';
import { type Environment, type Home, slug } from '../../protocol/home.ts';
import { commitTree, type Git, type Identity } from './git.ts';
import { FETCH_FLAGS, fetchCommit, NETWORK, PUSH_FLAGS } from './remotes.ts';
import { bareGit, cloneIn } from './repository.ts';

const PUSH_TRIES = 3;
const RETRY_MS = 500;
const PUSH = { timeoutMs: 10 * 60_000 };
const MAX_REMEMBERED = 2000;

export interface SharedRun {
  id: string;
  lease: number;
  busy: boolean;
  lineage: { id: string }[];
  parent: string | null;
  tip?: { child?: string };
  position: { commit: string } | null;
  workspace: { gitDir: string; remote?: string; base: string; baseTree: string; identity: Identity } | null;
}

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
export async function localCopy<Run extends SharedRun>(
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
function kinOf({ id, lineage, parent, tip }: SharedRun): string[] {
  return [id, ...lineage.map((origin) => origin.id), parent ?? [], tip?.child ?? []].flat();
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
  { id, workspace }: SharedRun & { workspace: object },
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
    const host = await commitTree(git, baseTree, base, `Pawl's claim ${randomUUID()}`, identity);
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
export async function removeFromRemote(git: Git, remote: string, runId: string): Promise<void> {
  pushed.delete(runId);
  await push(
    git,
    remote,
    ['base', 'head', 'host'].map((name) => `:${remoteRef(runId, name)}`),
  );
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
