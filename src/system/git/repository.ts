/** Finds the repository that a run works on, and the commit that it starts from. */
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { PawlError } from '../../protocol/errors.ts';
import type { Environment, Home } from '../../protocol/home.ts';
import { copyKeepingTime, inTemporaryFolder } from '../files.ts';
import { Git } from './git.ts';

export interface Repository {
  gitDir: string;
  /** Null when there is no working tree. */
  checkout: string | null;
}

export function gitOf({ gitDir, checkout }: Repository, env: Environment): Git {
  return checkout ? Git.in(checkout, env) : bareGit(gitDir, env);
}

/** For objects and refs, which need no working tree. */
export function bareGit(gitDir: string, env: Environment): Git {
  return Git.in(gitDir, env).with({ GIT_DIR: gitDir });
}

export async function findRepository(path: string, env: Environment): Promise<Repository> {
  if (!existsSync(path)) {
    throw new PawlError('bad-request', `There is no folder ${path}. Correct workspace.repo in the spec.`);
  }
  const question = ['rev-parse', '--path-format=absolute', '--git-common-dir', '--show-toplevel'];
  const { stdout, stderr } = await Git.in(path, env).attempt(question);
  // In a bare repository only the first answer comes.
  const [gitDir, checkout] = stdout.toString().split('\n');
  if (gitDir?.startsWith('--'))
    throw new PawlError('bad-request', 'Pawl needs git 2.32 or later. Upgrade git.');
  if (gitDir) return { gitDir, checkout: checkout || null };
  throw new PawlError(
    'bad-request',
    stderr.includes('not a git repository')
      ? `${path} is not in a git repository. Run Pawl from inside one, make one with \`git init\`, ` +
          'or set workspace.repo to a path, a URL or none.'
      : `Git cannot open the repository at ${path}: ${stderr.trim()}`,
  );
}

/** Names a repository by its `origin`, however that is spelt, or else by its git folder. */
export async function repositoryKey(repository: Repository | undefined, env: Environment): Promise<string> {
  if (!repository) return 'none';
  const url = await gitOf(repository, env).maybe(['config', '--get', 'remote.origin.url']);
  const remote = url && parseRemote(url);
  if (remote) return `${remote.host}/${remote.path}`.toLowerCase();
  return url
    ? resolve(repository.checkout ?? repository.gitDir, url.replace(/^file:\/\//, ''))
    : repository.gitDir;
}

/** Undefined for a path on this machine. */
export function parseRemote(url: string): { host: string; path: string } | undefined {
  const [, host, path] =
    /^(?!file:)[\w+.-]+:\/\/(?:[^/]*@)?([^/:]+)(?::\d*)?\/(.+)$/.exec(url) ??
    /^(?:[^/@]+@)?([^/:]+):(?!\/\/)\/?(.+)$/.exec(url) ??
    [];
  return host && path ? { host, path: path.replace(/(\.git)?\/*$/, '') } : undefined;
}

export async function scratchRepository(gitDir: string, env: Environment): Promise<Repository> {
  mkdirSync(gitDir, { recursive: true });
  await Git.in(gitDir, env).bytes(['init', '--quiet', '--bare', '--template=']);
  return { gitDir, checkout: null };
}

/** Keeps one bare clone of a URL. Its branches are the remote's, so a base is always fetched. */
export async function cloneIn(home: Home, url: string, env: Environment): Promise<Repository> {
  const gitDir = home.repository(`clone-${createHash('sha256').update(url).digest('hex').slice(0, 16)}`);
  if (!existsSync(gitDir)) {
    mkdirSync(dirname(gitDir), { recursive: true });
    await inTemporaryFolder(`${gitDir}-`, async (unfinished) => {
      const git = gitOf(await scratchRepository(unfinished, env), env);
      await git.bytes(['remote', 'add', '--', 'origin', url]);
      if (!existsSync(gitDir)) renameSync(unfinished, gitDir);
    });
  }
  return { gitDir, checkout: null };
}

/** Gives `use` a git whose index is a throwaway copy of the user's, which therefore stays as it is. */
export async function withIndexCopy<T>(git: Git, use: (git: Git) => Promise<T>): Promise<T> {
  return inTemporaryFolder(join(tmpdir(), 'pawl-index-'), async (dir) => {
    const index = await git.text(['rev-parse', '--path-format=absolute', '--git-path', 'index']);
    if (existsSync(index)) copyKeepingTime(index, join(dir, 'index'));
    return use(git.with({ GIT_INDEX_FILE: join(dir, 'index') }));
  });
}
