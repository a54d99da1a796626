/** Reading a run's changes. */
import type { FileChange } from '../../protocol/api.ts';
import { type Git, readable } from './git.ts';

export async function changedFiles(
  git: Git,
  from: string,
  to: string,
  settings: string[] = [],
): Promise<FileChange[]> {
  const lines = await git.fields([
    ...settings,
    'diff-tree',
    '-r',
    '-z',
    '--numstat',
    '--no-renames',
    from,
    to,
  ]);
  return lines.map((line) => {
    const [added, removed, ...path] = line.split('\t');
    const lineCount = (text?: string) => (text === '-' ? null : Number(text));
    return { path: readable(path.join('\t')), added: lineCount(added), removed: lineCount(removed) };
  });
}

export async function addedFiles(git: Git, from: string, to: string): Promise<string[]> {
  const args = ['diff-tree', '-r', '-z', '--name-only', '--no-renames', '--diff-filter=A', from, to];
  return (await git.fields(args)).map(readable);
}

/** Of a submodule, at `prefix`, renames are not found: git would name them without it. */
export function patch(
  git: Git,
  from: string,
  to: string,
  { binary = true, prefix = '' } = {},
): Promise<Buffer> {
  const names = prefix
    ? ['--no-renames', `--src-prefix=a/${prefix}`, `--dst-prefix=b/${prefix}`]
    : ['--find-renames'];
  return git.bytes([
    '-c',
    'core.quotePath=false',
    'diff-tree',
    '-p',
    ...(binary ? ['--binary'] : []),
    ...names,
    from,
    to,
  ]);
}

/** For a reader: binary files are only named. */
export async function readablePatch(git: Git, from: string, to: string): Promise<string> {
  return (await patch(git, from, to, { binary: false })).toString().replace(/\n$/, '');
}

export async function isAncestor(git: Git, commit: string, of: string): Promise<boolean> {
  return (await git.maybe(['merge-base', '--is-ancestor', commit, of])) !== undefined;
}
