/** What changed inside the submodules that two commits have at different commits. */
import type { FileChange, PatchKind } from '../../protocol/api.ts';
import type { Environment } from '../../protocol/home.ts';
import { changedFiles, patch } from './changes.ts';
import { type Git, type RawPath, readable } from './git.ts';
import { type Edit, editsBetween } from './merge.ts';
import { bareGit, type Repository } from './repository.ts';
import { GITLINK, hasCommit, moduleStore, submoduleNames } from './submodules.ts';
import type { Move } from './update.ts';

/** Without `from` the submodule is new, and without `to` it is gone. */
export interface ModuleChange extends Partial<Move> {
  path: RawPath;
  /** The repository on this machine that has `to`, if one does. */
  store?: Repository;
  /** Where a `.gitmodules` has it. */
  listed?: { gitDir: string; commit: string; name: string };
}

/** `edits` are those that lead to `commit`. */
export async function moduleChanges(
  parent: Repository,
  commit: string,
  edits: Edit[],
  env: Environment,
): Promise<ModuleChange[]> {
  const changes = edits
    .map(({ raw, was, now }) => ({
      path: raw,
      from: was?.mode === GITLINK ? was.object : undefined,
      to: now?.mode === GITLINK ? now.object : undefined,
    }))
    .filter(({ from, to }) => from || to);
  if (changes.length === 0) return [];
  const names = await submoduleNames(bareGit(parent.gitDir, env), `--blob=${commit}:.gitmodules`);
  return Promise.all(
    changes.map(async (change) => {
      const { path, to } = change;
      const name = names.get(path);
      const store = to ? await moduleStore(parent, { path, name, commit: to }, env) : undefined;
      return { ...change, store, listed: name ? { gitDir: parent.gitDir, commit, name } : undefined };
    }),
  );
}

/** Nested ones too, each after its parent, with paths from the top. `git` is there if it has both commits. */
export async function allModuleChanges(
  parent: Repository,
  { from, to }: Move,
  env: Environment,
): Promise<(ModuleChange & { git?: Git })[]> {
  const edits = await editsBetween(bareGit(parent.gitDir, env), from, to);
  const found: (ModuleChange & { git?: Git })[] = [];
  for (const change of await moduleChanges(parent, to, edits, env)) {
    const { path, store, from, to } = change;
    const git = store && bareGit(store.gitDir, env);
    if (!git || !from || !to || !(await hasCommit(git, from))) {
      found.push(change);
      continue;
    }
    const inner = await allModuleChanges(store, { from, to }, env);
    found.push({ ...change, git }, ...inner.map((each) => ({ ...each, path: `${path}/${each.path}` })));
  }
  return found;
}

/** Git reads a smaller file whole to see whether it is text, and takes a larger one for binary. */
const COUNTED_UP_TO = ['-c', 'core.bigFileThreshold=16m'];

/** For the user: a repository's changes, and then each submodule's. */
export async function wholeDiff(
  repository: Repository,
  range: Move,
  kind: PatchKind,
  env: Environment,
): Promise<{ files: FileChange[]; patch: Buffer }> {
  const inner = (await allModuleChanges(repository, range, env)).flatMap(({ git, path, from, to }) =>
    git && from && to ? { git, from, to, prefix: `${readable(path)}/` } : [],
  );
  const files: FileChange[][] = [];
  const patches: Buffer[] = [];
  for (const { git, from, to, prefix } of [
    { git: bareGit(repository.gitDir, env), ...range, prefix: '' },
    ...inner,
  ]) {
    const [changed, text] = await Promise.all([
      changedFiles(git, from, to, { settings: COUNTED_UP_TO, renames: !prefix }),
      kind === 'none' ? Buffer.alloc(0) : patch(git, from, to, { binary: kind === 'full', prefix }),
    ]);
    files.push(changed.map((file) => ({ ...file, path: prefix + file.path })));
    patches.push(text);
  }
  return { files: files.flat(), patch: Buffer.concat(patches) };
}
