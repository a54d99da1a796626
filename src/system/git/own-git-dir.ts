/**
 * A git folder of Pawl's own for one checkout. It shares the repository's objects and nothing
 * else: its index is Pawl's, and its settings are fixed when the checkout is made. So no flag,
 * filter or setting of an agent's can keep a change out of a checkpoint.
 */
import { cpSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { readText } from '../files.ts';
import { quote } from '../supervisor.ts';
import type { Git } from './git.ts';
import { configText, type Setting, type Source } from './source.ts';

/** The settings that decide how files on disk become objects. */
const KEPT_SETTINGS =
  /^(core\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|sharedrepository|sparsecheckoutcone)|extensions\.objectformat|filter\..+)$/;

export function createOwnGitDir(dir: string, { gitDir, settings, excludes, sparse, keys }: Source): void {
  for (const folder of ['refs', 'info']) mkdirSync(join(dir, folder), { recursive: true });
  writeFileSync(join(dir, 'HEAD'), 'ref: refs/heads/none\n');
  const storage = settings.findLast(({ key }) => key === 'lfs.storage')?.value ?? 'lfs';
  writeFileSync(
    join(dir, 'config'),
    configText([
      ...settings
        .filter(({ key }) => KEPT_SETTINGS.test(key))
        .map((each) => atHome(each, keys ? dirname(keys) : gitDir)),
      { key: 'lfs.storage', value: resolve(gitDir, storage) },
      { key: 'core.sparseCheckout', value: String(sparse !== undefined) },
      { key: 'core.attributesFile', value: '/dev/null' },
    ]),
  );
  writeFileSync(join(dir, 'ignore'), excludes);
  writeFileSync(join(dir, 'info/attributes'), readText(join(gitDir, 'info/attributes')) ?? '');
  if (sparse !== undefined) writeFileSync(join(dir, 'info/sparse-checkout'), sparse);
}

/** A filter finds its keys and settings in the repository that it was set up in. LFS needs only its storage. */
function atHome({ key, value }: Setting, gitDir: string): Setting {
  const kind = /^filter\.(?!lfs\.).+\.(clean|smudge|process)$/.exec(key)?.[1];
  if (!kind || value === '') return { key, value };
  const path = kind === 'process' ? gitDir : gitDir.replaceAll('%', '%%');
  return { key, value: `export GIT_DIR=${quote(path)}; ${value}` };
}

/** The same settings and ignore rules, with no index. A folder of 0.1.0 has a link for LFS. */
export function copyOwnGitDir(from: string, dir: string): void {
  const names = ['HEAD', 'refs', 'config', 'ignore', 'info', 'lfs'];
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
