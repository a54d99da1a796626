/** A run's changes: reading them, and merging them into the user's working tree. */
import { lstatSync } from 'node:fs';
import type { FileChange } from '../../protocol/api.ts';
import { type Git, onDisk, type RawPath, readable } from './git.ts';
import { mergeTrees } from './merge.ts';
import { withIndexCopy } from './repository.ts';
import { ancestors, stageChanges } from './stage.ts';

export async function changedFiles(git: Git, from: string, to: string): Promise<FileChange[]> {
  const lines = await git.fields(['diff-tree', '-r', '-z', '--numstat', '--no-renames', from, to]);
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

export function patch(git: Git, from: string, to: string): Promise<Buffer> {
  return git.bytes(['-c', 'core.quotePath=false', 'diff-tree', '-p', '--binary', '--find-renames', from, to]);
}

/** For a reader: binary files are only named. */
export function readablePatch(git: Git, from: string, to: string): Promise<string> {
  return git.text(['-c', 'core.quotePath=false', 'diff-tree', '-p', '--find-renames', from, to]);
}

export type Merge = { kind: 'merged'; files: string[] } | { kind: 'conflict'; files: string[] };

/** Three-way, from `base` to `theirs`. The user's index stays as it is, and a conflict changes nothing. */
export function mergeIntoCheckout(checkout: Git, base: string, theirs: string): Promise<Merge> {
  return withIndexCopy(checkout, async (git) => {
    await git.attempt(['update-index', '-q', '--refresh']);
    await stageChanges(git, { ignore: ['--exclude-standard'] }, () => true);
    const ours = await git.text(['write-tree']);
    const { tree: merged, conflicts } = await mergeTrees(git, base, ours, theirs);
    if (conflicts.length > 0) return { kind: 'conflict', files: conflicts };

    const changes = await git.fields([
      'diff-tree',
      '-r',
      '-z',
      '--name-status',
      '--no-renames',
      ours,
      merged,
    ]);
    const paths = (status: RegExp) =>
      changes.filter((_, at) => at % 2 === 1 && status.test(changes[at - 1] ?? ''));
    const blocked = inTheWay(git.cwd, paths(/A/), paths(/D/));
    if (blocked.length > 0) return { kind: 'conflict', files: blocked.map(readable) };

    await git.bytes(['read-tree', '-m', '-u', ours, merged]);
    return { kind: 'merged', files: paths(/./).map(readable) };
  });
}

/** Git overwrites ignored files without asking, so look for them wherever a file is to be added. */
function inTheWay(root: string, added: RawPath[], deleted: RawPath[]): RawPath[] {
  const leaving = new Set(deleted.flatMap((path) => [path, ...ancestors(path)]));
  return added.filter((path) => {
    for (const each of [...ancestors(path), path]) {
      const stats = lstatSync(onDisk(root, each), { throwIfNoEntry: false });
      if (!stats) return false;
      if (each === path || !stats.isDirectory()) return !leaving.has(each);
    }
    return false;
  });
}
