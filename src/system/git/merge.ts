/** Three-way merges that touch no working tree. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Git, nulTerminated, type RawPath, readable } from './git.ts';

interface Side {
  mode: string;
  object: string;
}

/** In the tree, a path in conflict is as `ours` has it, so that no marker can be committed by mistake. */
export async function mergeTrees(
  repo: Git,
  base: string,
  ours: string,
  theirs: string,
): Promise<{ tree: string; conflicts: string[] }> {
  const dir = mkdtempSync(join(tmpdir(), 'pawl-merge-'));
  try {
    const git = repo.with({ GIT_INDEX_FILE: join(dir, 'index') });
    await git.bytes(['read-tree', '-m', '-i', '--aggressive', base, ours, theirs]);
    const unmerged = new Map<RawPath, Side[]>();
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
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

async function mergeFile(git: Git, dir: string, [base, ours, theirs]: Side[]): Promise<Side | undefined> {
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
