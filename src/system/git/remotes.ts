/** Git over the network: finding a base, and pushing. */
import { createHash } from 'node:crypto';
import { PawlError } from '../../protocol/errors.ts';
import type { Git } from './git.ts';

export const NETWORK = { timeoutMs: 30 * 60_000 };
export const FETCH_FLAGS = [
  '--quiet',
  '--no-tags',
  '--no-write-fetch-head',
  '--refmap=',
  '--no-recurse-submodules',
];
export const PUSH_FLAGS = ['--no-verify', '--no-follow-tags', '--no-signed', '--recurse-submodules=no'];

export interface Base {
  commit: string;
  /** Set if it is the tip of a branch. */
  branch?: { name: string; remote?: string; local?: string };
  /** It came from a remote. */
  fetched?: boolean;
}

/** Fetches `name` into `into`, a ref of Pawl's own, and moves no other ref. */
export async function fetchCommit(git: Git, remote: string, name: string, into: string): Promise<string> {
  if (!isRefName(name))
    throw new PawlError('bad-request', `workspace.base is "${name}", which is no ref's name. Correct it.`);
  const { code, stderr } = await git.attempt(
    ['fetch', ...FETCH_FLAGS, '--', remote, `+${name}:${into}`],
    NETWORK,
  );
  if (code !== 0) {
    throw new PawlError(
      'bad-request',
      `Could not fetch ${name} from ${remote}: ${stderr.trim()}\nCheck workspace.repo, workspace.base and your access.`,
    );
  }
  return git.text(['rev-parse', '--verify', `${into}^{commit}`]);
}

/** `name` is a ref of the remote's, or `HEAD` for its default branch. */
export async function fetchBase(git: Git, remote: string, name: string, into: string): Promise<Base> {
  const [commit, branch] = await Promise.all([
    fetchCommit(git, remote, name, into),
    name === 'HEAD'
      ? defaultBranch(git, remote)
      : /^(?:refs\/heads\/|(?!refs\/|[0-9a-f]{40}))(.+)$/.exec(name)?.[1],
  ]);
  return { commit, branch: branch ? { name: branch, remote } : undefined, fetched: true };
}

/** The remote's refs that fit `patterns`, or all of them, each with its commit. */
export async function refsOf(git: Git, remote: string, ...patterns: string[]): Promise<Map<string, string>> {
  const { code, stdout, stderr } = await git.attempt(['ls-remote', '--', remote, ...patterns], NETWORK);
  if (code !== 0)
    throw new PawlError(
      'bad-request',
      `Could not read the remote ${remote}: ${stderr.trim()}\nCheck the remote and your access to it.`,
    );
  const refs = [...stdout.toString().matchAll(/^(\w+)\t(.+)$/gm)];
  return new Map(refs.map(([, commit = '', name = '']) => [name, commit]));
}

async function defaultBranch(git: Git, remote: string): Promise<string | undefined> {
  const { stdout } = await git.attempt(['ls-remote', '--symref', '--', remote, 'HEAD'], NETWORK);
  return /^ref: refs\/heads\/(\S+)/.exec(stdout.toString())?.[1];
}

export async function remotesOf(git: Git): Promise<string[]> {
  return (await git.text(['remote'])).split('\n').filter(Boolean);
}

/** What a name such as `origin/main` stands for, if it starts with one of `remotes`. */
export function remoteBranch(remotes: string[], ref: string): { name: string; remote: string } | undefined {
  const name = ref.replace(/^refs\/remotes\//, '');
  const remote = remotes.find((each) => name.startsWith(`${each}/`));
  return remote && isRefName(name) ? { remote, name: name.slice(remote.length + 1) } : undefined;
}

/** The commit that `ref` names. `origin/main`, and a ref that only a remote has, are fetched first. */
export async function resolveBase(git: Git, ref: string, into: string): Promise<Base> {
  const remotes = await remotesOf(git);
  const far = remoteBranch(remotes, ref);
  if (far) return fetchBase(git, far.remote, far.name, into);
  const commit = await git.maybe(['rev-parse', '--verify', '--quiet', '--end-of-options', `${ref}^{commit}`]);
  if (commit) return { commit, branch: await localBranch(git, ref) };
  if (remotes.includes('origin') && isRefName(ref)) return fetchBase(git, 'origin', ref, into);
  throw new PawlError(
    'bad-request',
    `workspace.base is "${ref}", which names no commit in ${git.cwd}. Correct it.`,
  );
}

export async function localBranch(git: Git, ref: string): Promise<Base['branch']> {
  const full = await git.maybe(['rev-parse', '--verify', '--symbolic-full-name', '--end-of-options', ref]);
  const name = /^refs\/heads\/(.+)$/.exec(full ?? '')?.[1];
  return name ? { name } : undefined;
}

function isRefName(name: string): boolean {
  return /^[^-+\s:*?[\\~^][^\s:*?[\\~^]*$/.test(name);
}

export async function isBranchName(git: Git, name: string): Promise<boolean> {
  return (
    isRefName(name) &&
    name !== 'HEAD' &&
    (await git.maybe(['check-ref-format', `refs/heads/${name}`])) !== undefined
  );
}

export type Pushed = { kind: 'pushed' } | { kind: 'behind' | 'refused' | 'failed'; message: string };

/** Never forced, and of this one commit only, whatever the repository's settings would add. */
export async function pushCommit(git: Git, remote: string, commit: string, branch: string): Promise<Pushed> {
  if (await usesLfs(git, commit)) {
    const { code, stderr } = await git.attempt(['lfs', 'push', '--', remote, commit], NETWORK);
    if (code !== 0) return { kind: 'failed', message: stderr.trim() };
  }
  const { code, stdout, stderr } = await git.attempt(
    ['push', '--porcelain', ...PUSH_FLAGS, '--', remote, `${commit}:refs/heads/${branch}`],
    NETWORK,
  );
  if (code === 0) return { kind: 'pushed' };
  const verdict = /^!\t.*\t(.*)$/m.exec(stdout.toString())?.[1] ?? '';
  const message = [verdict, ...stderr.split('\n').filter((line) => !line.startsWith('hint:'))]
    .join('\n')
    .trim();
  if (/fetch first|non-fast-forward|failed to update ref|cannot lock ref/.test(verdict))
    return { kind: 'behind', message };
  const refused =
    verdict !== '' ||
    /denied|authentication failed|could not read username|error: 40[13]|not found|not appear to be/i.test(
      stderr,
    );
  return { kind: refused ? 'refused' : 'failed', message };
}

/** Git LFS uploads its files from a hook, and no hook runs here. */
async function usesLfs(git: Git, commit: string): Promise<boolean> {
  const attributes = ['grep', '--quiet', 'filter=lfs', commit, '--', ':(top,glob)**/.gitattributes'];
  return (
    Boolean(await git.maybe(['config', 'filter.lfs.clean'])) && (await git.maybe(attributes)) !== undefined
  );
}

/** A digest of the repository's own settings that decide where a push goes, and what it runs. */
export async function pushSettings(git: Git): Promise<string> {
  const keys =
    '^(remote\\..*\\.(url|pushurl|receivepack|uploadpack|vcs|proxy|mirror|lfsurl|lfspushurl)$|lfs\\.(url|pushurl|customtransfer)|url\\.|credential\\.|http\\.|core\\.(sshcommand|askpass|gitproxy)$)';
  const settings = await git.maybe(['config', '--local', '--includes', '--get-regexp', keys]);
  return createHash('sha256')
    .update(settings ?? '')
    .digest('hex')
    .slice(0, 16);
}
