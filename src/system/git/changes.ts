/** A run's changes: reading them, and merging them into a tree or into the user's checkout. */
import { lstatSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { FileChange } from '../../protocol/api.ts';
import { inTemporaryFolder } from '../files.ts';
import {
  type Difference,
  type Git,
  nulTerminated,
  onDisk,
  type RawPath,
  readable,
  type Version,
} from './git.ts';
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

    const changes = await git.differences('diff-tree', ours, merged);
    const paths = (kind: Difference['change']) =>
      changes.filter(({ change }) => change === kind).map(({ raw }) => raw);
    const blocked = inTheWay(git.cwd, paths('added'), paths('deleted'));
    if (blocked.length > 0) return { kind: 'conflict', files: blocked.map(readable) };

    await git.bytes(['read-tree', '-m', '-u', ours, merged]);
    return { kind: 'merged', files: changes.map(({ raw }) => readable(raw)) };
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

/** Three-way, touching no working tree. In the tree, a path in conflict is as `ours` has it, so that no marker can be committed by mistake. */
export async function mergeTrees(
  repo: Git,
  base: string,
  ours: string,
  theirs: string,
): Promise<{ tree: string; conflicts: string[] }> {
  return inTemporaryFolder(join(tmpdir(), 'pawl-merge-'), async (dir) => {
    const git = repo.with({ GIT_INDEX_FILE: join(dir, 'index') });
    await git.bytes(['read-tree', '-m', '-i', '--aggressive', base, ours, theirs]);
    const unmerged = new Map<RawPath, Version[]>();
    for (const line of await git.fields(['ls-files', '-z', '--unmerged'])) {
      const [, mode = '', object = '', stage, path = ''] = /^(\d+) (\w+) (\d)\t(.*)$/s.exec(line) ?? [];
      const sides = unmerged.get(path) ?? [];
      sides[Number(stage) - 1] = { mode, object };
      unmerged.set(path, sides);
    }

    const resolved: string[] = [];
    const conflicts: RawPath[] = [];
    for (const [path, sides] of unmerged) {
      const side = await mergeFile(git, dir, sides);
      if (!side) conflicts.push(path);
      const { mode, object } = side ?? sides[1] ?? { mode: '0', object: '0'.repeat(base.length) };
      resolved.push(`${mode} ${object}\t${path}`);
    }
    if (resolved.length > 0)
      await git.bytes(['update-index', '--replace', '-z', '--index-info'], {
        input: nulTerminated(resolved),
      });
    return { tree: await git.text(['write-tree']), conflicts: conflicts.map(readable) };
  });
}

async function mergeFile(
  git: Git,
  dir: string,
  [base, ours, theirs]: Version[],
): Promise<Version | undefined> {
  if (!base || !ours || !theirs || ![base, ours, theirs].every(({ mode }) => mode.startsWith('100')))
    return undefined;
  const files: string[] = [];
  for (const [name, { object }] of Object.entries({ ours, base, theirs })) {
    writeFileSync(join(dir, name), await git.bytes(['cat-file', 'blob', object]));
    files.push(join(dir, name));
  }
  const { code, stdout } = await git.attempt(['merge-file', '--stdout', '--quiet', ...files]);
  if (code !== 0) return undefined;
  const object = await git.text(['hash-object', '-w', '--no-filters', '--stdin'], { input: stdout });
  return { mode: ours.mode === base.mode ? theirs.mode : ours.mode, object };
}

export async function isAncestor(git: Git, commit: string, of: string): Promise<boolean> {
  return (await git.maybe(['merge-base', '--is-ancestor', commit, of])) !== undefined;
}
