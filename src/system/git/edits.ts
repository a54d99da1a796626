/** Changes that were made in a worktree while no step was in it. */
import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import { unlessThrown } from '../../protocol/errors.ts';
import { refsIn } from './agent-repository.ts';
import { operationIn } from './disk.ts';
import { onDisk, type RawPath } from './git.ts';
import { everyCheckout } from './modules.ts';
import { ancestors, type Screen } from './stage.ts';
import type { Snapshot, Worktree } from './worktree.ts';

/** The paths that differ from the checkpoint and were touched after `time`. A deletion has its folder's time. */
export function editsSince(worktree: Worktree, time: number): Promise<string[]> {
  return worktree.inEach(async (checkout) => {
    const { tracked, untracked } = await checkout.work();
    const touchedAt = (path: RawPath) => unlessThrown(() => lstatSync(onDisk(checkout.path, path)).ctimeMs);
    return [...tracked, ...untracked].filter((path) => {
      const times = [path, ...ancestors(path).reverse(), '.'].map(touchedAt);
      return Math.floor(times.find((each) => each !== undefined) ?? 0) > time;
    });
  });
}

/** A commit of those paths on top of `parent`. Pawl's own index stays as it is. */
export async function commitEdits(
  worktree: Worktree,
  paths: string[],
  parent: Snapshot,
  screen?: Screen,
): Promise<string> {
  const spare = worktree.withSpareIndex();
  const wanted = new Set(paths);
  await spare.stage(
    screen,
    (path) => wanted.has(path) || ancestors(path).some((folder) => wanted.has(`${folder}/`)),
  );
  return (await spare.commit(parent, 'Changes made between steps\n')).commit;
}

/** The stashes, branches and half-done rebases in the worktree's own repositories whose files the user's have never held. */
export async function strandedRefs(worktree: Worktree): Promise<string[]> {
  const stranded: string[] = [];
  for (const { repo, path, agent, place } of everyCheckout(worktree)) {
    if (!agent.exists()) continue;
    const where = place.prefix && ` in ${place.prefix}`;
    const operation = operationIn(agent.dir);
    if (operation?.includes('rebase')) stranded.push(`${operation}${where}`);
    const refs = [...(await refsIn(repo, path))].filter(([ref]) => /^refs\/(heads\/|stash$)/.test(ref));
    if (refs.length === 0) continue;
    const objects = { GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(agent.dir, 'objects')) };
    const check = ['cat-file', '--batch-check=%(objectname)'];
    const trees = await repo
      .with(objects)
      .text(check, { input: refs.map(([, id]) => `${id}^{tree}\n`).join('') });
    const held = (await repo.text(check, { input: `${trees}\n` })).split('\n');
    // A stash keeps untracked files in a commit beside its tree.
    const lost = refs.filter(([ref], at) => ref === 'refs/stash' || /^\w+ missing$/.test(held[at] ?? ''));
    stranded.push(...lost.map(([ref]) => ref + where));
  }
  return stranded;
}
