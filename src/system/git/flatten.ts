/** Two commits as trees in which each submodule that differs is a plain folder, so that a diff sees inside it. */
import { mkdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { Environment } from '../../protocol/home.ts';
import { inTemporaryFolder } from '../files.ts';
import { type Git, nulTerminated, readable } from './git.ts';
import { allModuleChanges } from './module-changes.ts';
import type { Repository } from './repository.ts';

export interface Flattened {
  /** The only git that has these trees. */
  git: Git;
  base: string;
  commit: string;
  /** The submodules, each with a slash. */
  opened: string[];
}

/** `frozen` is git on the repository's objects, and new ones go to its own folder. */
export async function flatten(
  frozen: Git,
  repository: Repository,
  { base, commit }: { base: string; commit: string },
  env: Environment,
): Promise<Flattened> {
  const changes = (await allModuleChanges(repository, { from: base, to: commit }, env)).filter(
    ({ git }) => git,
  );
  if (changes.length === 0) return { git: frozen, base, commit, opened: [] };
  const objects = join(frozen.cwd, 'objects');
  mkdirSync(objects, { recursive: true });
  const borrowed = [repository, ...changes.flatMap(({ store }) => store ?? [])];
  const git = frozen.with({
    GIT_OBJECT_DIRECTORY: objects,
    GIT_ALTERNATE_OBJECT_DIRECTORIES: borrowed
      .map(({ gitDir }) => JSON.stringify(join(gitDir, 'objects')))
      .join(delimiter),
  });
  const treeOf = (top: string, side: 'from' | 'to') =>
    inTemporaryFolder(join(frozen.cwd, 'index-'), async (dir) => {
      const staged = git.with({ GIT_INDEX_FILE: join(dir, 'index') });
      await staged.bytes(['read-tree', top]);
      for (const { path, [side]: inner = '' } of changes) {
        await staged.bytes(['update-index', '--force-remove', '-z', '--stdin'], {
          input: nulTerminated([path]),
        });
        await staged.bytes(['read-tree', `--prefix=${readable(path)}/`, inner]);
      }
      return staged.text(['write-tree', '--missing-ok']);
    });
  const [from, to] = await Promise.all([treeOf(base, 'from'), treeOf(commit, 'to')]);
  return { git, base: from, commit: to, opened: changes.map(({ path }) => `${readable(path)}/`) };
}
