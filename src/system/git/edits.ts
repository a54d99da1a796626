/** Changes that were made in a worktree while no step was in it. */
import { lstatSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { unlessThrown } from '../../protocol/errors.ts';
import { copyKeepingTime } from '../files.ts';
import { commitTree, type Identity } from './commits.ts';
import { onDisk, type RawPath } from './git.ts';
import { ownScan } from './own-git-dir.ts';
import { ancestors, listChanges, type Screen, stageChanges } from './stage.ts';
import type { Worktree } from './worktree.ts';

/** The paths that differ from the checkpoint and were touched after `time`. A deletion has its folder's time. */
export async function editsSince({ own, ownDir, path: root }: Worktree, time: number): Promise<RawPath[]> {
  const { tracked, untracked } = await listChanges(own, ownScan(ownDir));
  const touchedAt = (path: RawPath) => unlessThrown(() => lstatSync(onDisk(root, path)).ctimeMs);
  return [...tracked, ...untracked].filter((path) => {
    const times = [path, ...ancestors(path).reverse(), '.'].map(touchedAt);
    return Math.floor(times.find((each) => each !== undefined) ?? 0) > time;
  });
}

/** A commit of those paths on top of `parent`. Pawl's own index stays as it is. */
export async function commitEdits(
  worktree: Worktree,
  paths: RawPath[],
  parent: string,
  by: Identity,
  screen?: Screen,
): Promise<string> {
  const { own, ownDir, repo } = worktree;
  const index = join(ownDir, 'edits-index');
  rmSync(`${index}.lock`, { force: true });
  copyKeepingTime(join(ownDir, 'index'), index);
  const git = own.with({ GIT_INDEX_FILE: index });
  const wanted = new Set(paths);
  const inNested = (path: RawPath) => ancestors(path).some((folder) => wanted.has(`${folder}/`));
  await stageChanges(
    git,
    ownScan(ownDir),
    (path) => wanted.has(path) || inNested(path),
    worktree.screened(screen),
  );
  return commitTree(repo, await git.text(['write-tree']), parent, 'Changes made between steps\n', by);
}
