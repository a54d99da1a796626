/**
 * A git folder of Pawl's own for one worktree. It shares the repository's objects and nothing
 * else: its index, settings and ignore rules are fixed when the worktree is made. So no flag,
 * filter or ignore rule that an agent sets later can keep a change out of a checkpoint.
 */
import { cpSync, existsSync, mkdirSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Environment } from '../../protocol/home.ts';
import { readText } from '../files.ts';
import { type Git, readable } from './git.ts';
import type { TreeEntry } from './snapshots.ts';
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

/** These tools ignore their caches with a `.gitignore` of their own, which no base holds. */
const SELF_IGNORING = ['.pytest_cache/', '.mypy_cache/', '.ruff_cache/'];

/** A commit's ignore rules as one list, so that later edits to `.gitignore` change nothing. In git's order of precedence, weakest first. */
export async function ignoreRules(
  git: Git,
  gitDir: string,
  env: Environment,
  tree: TreeEntry[],
): Promise<string[]> {
  const globalFile =
    (await git.maybe(['config', '--path', 'core.excludesFile'])) ??
    join(env.XDG_CONFIG_HOME || join(env.HOME ?? '/', '.config'), 'git/ignore');
  const rules = [
    ...SELF_IGNORING,
    ...lines(readText(globalFile) ?? ''),
    ...lines(readText(join(gitDir, 'info/exclude')) ?? ''),
  ];
  const files = tree
    .filter(({ path, mode }) => /(^|\/)\.gitignore$/.test(path) && mode.startsWith('100'))
    .sort((a, b) => a.path.split('/').length - b.path.split('/').length);
  for (const { path, object } of files) {
    const dir = dirname(readable(path));
    const own = lines(await git.text(['cat-file', 'blob', object]));
    rules.push(...(dir === '.' ? own : own.map((rule) => moveRule(rule, dir))));
  }
  return rules;
}

/** A rule that matches this path from the root, and nothing else. */
export function literalRule(path: string): string {
  return `/${path.replace(/[\\*?[ ]/g, '\\$&')}`;
}

function lines(text: string): string[] {
  return text
    .replace(/^\uFEFF/, '')
    .split(/\r?\n/)
    .filter((line) => line.trim() !== '' && !line.startsWith('#'));
}

/** Rewrites a rule of `dir/.gitignore` to mean the same from the root. */
function moveRule(rule: string, dir: string): string {
  const negation = rule.startsWith('!') ? '!' : '';
  const pattern = rule.slice(negation.length);
  const anchored = pattern.trimEnd().replace(/\/$/, '').includes('/');
  return `${negation}${literalRule(dir)}/${anchored ? pattern.replace(/^\//, '') : `**/${pattern}`}`;
}
