/** A commit's ignore rules as one file, so that later edits to `.gitignore` change nothing. */

import { dirname, join } from 'node:path';
import type { Environment } from '../../protocol/home.ts';
import { readText } from '../files.ts';
import { type Git, readable } from './git.ts';
import type { TreeEntry } from './tree.ts';

/** These tools ignore their caches with a `.gitignore` of their own, which no base holds. */
const SELF_IGNORING = ['.pytest_cache/', '.mypy_cache/', '.ruff_cache/'];

/** In git's order of precedence, weakest first. */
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
