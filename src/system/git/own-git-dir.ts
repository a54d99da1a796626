/**
 * A git folder of Pawl's own for one checkout. It shares the repository's objects and nothing
 * else: its index is Pawl's, and its settings are fixed when the checkout is made. So no flag,
 * filter or setting of an agent's can keep a change out of a checkpoint.
 */
import { cpSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from '../files.ts';
import type { Git } from './git.ts';
import { configText, type Source } from './source.ts';

/** The settings that decide how files on disk become objects. */
const KEPT_SETTINGS =
  /^(core\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|sharedrepository|sparsecheckoutcone)|extensions\.objectformat|lfs\.storage|filter\..+)$/;

export function createOwnGitDir(dir: string, { gitDir, settings, excludes, sparse, keys }: Source): void {
  for (const folder of ['refs', 'info']) mkdirSync(join(dir, folder), { recursive: true });
  writeFileSync(join(dir, 'HEAD'), 'ref: refs/heads/none\n');
  writeFileSync(
    join(dir, 'config'),
    configText([
      ...settings.filter(({ key }) => KEPT_SETTINGS.test(key)),
      { key: 'core.sparseCheckout', value: String(sparse !== undefined) },
      { key: 'core.attributesFile', value: '/dev/null' },
    ]),
  );
  writeFileSync(join(dir, 'ignore'), excludes);
  writeFileSync(join(dir, 'info/attributes'), readText(join(gitDir, 'info/attributes')) ?? '');
  if (sparse !== undefined) writeFileSync(join(dir, 'info/sparse-checkout'), sparse);
  // Where filters keep their files and keys.
  if (existsSync(join(gitDir, 'lfs'))) symlinkSync(join(gitDir, 'lfs'), join(dir, 'lfs'));
  if (keys) symlinkSync(keys, join(dir, 'git-crypt'));
}

/** The same settings and ignore rules, with no index. */
export function copyOwnGitDir(from: string, dir: string): void {
  const names = ['HEAD', 'refs', 'config', 'ignore', 'info', 'lfs', 'git-crypt'];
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
