/** Reading a run's changes. */
import type { FileChange } from '../../protocol/api.ts';
import { type Git, readable } from './git.ts';

/** With `renames`, as a person is shown them: a file that has moved is one change, and not two. */
export async function changedFiles(
  git: Git,
  from: string,
  to: string,
  { settings = [] as string[], renames = false } = {},
): Promise<FileChange[]> {
  const how = renames ? '--find-renames' : '--no-renames';
  const fields = (
    await git.fields([...settings, 'diff-tree', '-r', '-z', '--numstat', how, from, to])
  ).values();
  const nextPath = () => readable(fields.next().value ?? '');
  const lineCount = (text?: string) => (text === '-' ? null : Number(text));
  const files: FileChange[] = [];
  for (const line of fields) {
    const [added, removed, ...rest] = line.split('\t');
    const path = rest.join('\t');
    const names = path === '' ? { from: nextPath(), path: nextPath() } : { path: readable(path) };
    files.push({ ...names, added: lineCount(added), removed: lineCount(removed) });
  }
  return files;
}

export async function addedFiles(git: Git, from: string, to: string): Promise<string[]> {
  return (await git.differences('diff-tree', '--diff-filter=A', from, to)).map(({ raw }) => readable(raw));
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
