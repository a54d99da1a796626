/**
 * A git folder of Pawl's own for one worktree. It shares the repository's objects and nothing
 * else: its index, settings and ignore rules are fixed when the worktree is made. So no flag,
 * filter or ignore rule that an agent sets later can keep a change out of a checkpoint.
 */

import { cpSync, existsSync, mkdirSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from '../files.ts';
import type { Git } from './git.ts';
import type { Scan } from './stage.ts';

/** The settings that decide how files on disk become objects. */
const KEPT_SETTINGS =
  /^(core\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|sharedrepository)|extensions\.objectformat|lfs\.storage|filter\..+)$/;

/** About 10,000 files. */
const LARGE_INDEX_BYTES = 2 ** 20;

/** Where filters keep their files and keys. */
const FILTER_FOLDERS = ['lfs', 'git-crypt'];

export async function createOwnGitDir(
  dir: string,
  gitDir: string,
  git: Git,
  ignoreRules: string[],
): Promise<void> {
  rmSync(dir, { recursive: true, force: true });
  for (const folder of ['refs', 'info']) mkdirSync(join(dir, folder), { recursive: true });
  writeFileSync(join(dir, 'HEAD'), 'ref: refs/heads/none\n');
  writeFileSync(join(dir, 'config'), keptSettings(await git.text(['config', '--list', '-z'])));
  writeFileSync(join(dir, 'ignore'), `${ignoreRules.join('\n')}\n`);
  writeFileSync(join(dir, 'info/attributes'), readText(join(gitDir, 'info/attributes')) ?? '');
  for (const folder of FILTER_FOLDERS) {
    if (existsSync(join(gitDir, folder))) symlinkSync(join(gitDir, folder), join(dir, folder));
  }
}

/** The same settings and ignore rules, with no index. */
export function copyOwnGitDir(from: string, dir: string): void {
  rmSync(dir, { recursive: true, force: true });
  const names = ['HEAD', 'refs', 'config', 'ignore', 'info', ...FILTER_FOLDERS];
  for (const name of names.filter((each) => existsSync(join(from, each))))
    cpSync(join(from, name), join(dir, name), { recursive: true });
}

export function ownGit(dir: string, gitDir: string, worktree: string, git: Git): Git {
  const env = {
    GIT_DIR: dir,
    GIT_WORK_TREE: worktree,
    GIT_OBJECT_DIRECTORY: join(gitDir, 'objects'),
    GIT_CONFIG_GLOBAL: '/dev/null',
    GIT_CONFIG_NOSYSTEM: '1',
  };
  return git.with(env, worktree);
}

/** Git that sees the repository's objects and nothing else, for reading diffs. `commit` tells the objects' format. */
export function frozenGit(dir: string, gitDir: string, commit: string, git: Git): Git {
  mkdirSync(join(dir, 'refs'), { recursive: true });
  writeFileSync(join(dir, 'HEAD'), 'ref: refs/heads/none\n');
  const format =
    commit.length > 40 ? 'repositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n' : '';
  writeFileSync(join(dir, 'config'), `[core]\nattributesFile = /dev/null\n${format}`);
  return ownGit(dir, gitDir, dir, git);
}

export function ownScan(dir: string): Scan {
  const indexBytes = statSync(join(dir, 'index'), { throwIfNoEntry: false })?.size ?? 0;
  return { ignore: [`--exclude-from=${join(dir, 'ignore')}`], large: indexBytes > LARGE_INDEX_BYTES };
}

function keptSettings(listing: string): string {
  const quote = (text: string) => `"${text.replace(/["\\]/g, '\\$&').replace(/\n/g, '\\n')}"`;
  const settings = listing.split('\0').flatMap((entry) => {
    const [key = '', ...value] = entry.split('\n');
    if (!KEPT_SETTINGS.test(key)) return [];
    const [section, ...rest] = key.split('.');
    const name = rest.pop();
    const header = rest.length > 0 ? `${section} ${quote(rest.join('.'))}` : section;
    return [`[${header}]\n${name} = ${value.length > 0 ? quote(value.join('\n')) : 'true'}\n`];
  });
  return `${settings.join('')}[core]\nattributesFile = /dev/null\n`;
}
