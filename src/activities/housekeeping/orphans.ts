/** Worktrees whose runs the store does not have, as when it has been lost. Only what is on disk is known of them. */
import { existsSync, mkdirSync, readdirSync, renameSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { type Home, slug } from '../../protocol/home.ts';
import { shortList } from '../../protocol/text.ts';
import { readText, removeTree } from '../../system/files.ts';
import { editsSince, strandedRefs } from '../../system/git/edits.ts';
import { Worktree } from '../../system/git/worktree.ts';
import type { Services } from '../services.ts';
import { RUN_FILES_DIR } from '../workspace/run-files.ts';

/** Those of `pawl evidence --verify`, which never had a run. */
const THROWAWAY = /^verify-[0-9a-f]{8}$/;

const ownDirOf = (home: Home, name: string) => join(home.runDir(name), 'git');

/** Their folders' names. One that was deleted by hand is among them while its branch may still be claimed. */
export async function findOrphans({ home, store }: Pick<Services, 'home' | 'store'>): Promise<string[]> {
  const namesBeside = (path: string) => (existsSync(dirname(path)) ? readdirSync(dirname(path)) : []);
  // Before the store is read, since a run is stored before its folders are made.
  const names = new Set([
    ...namesBeside(home.worktree('any')),
    ...namesBeside(home.runDir('any')).filter((name) => existsSync(ownDirOf(home, name))),
  ]);
  const known = new Set((await store.runs.ids()).map(slug));
  return [...names].filter((name) => name === slug(name) && !known.has(name) && !THROWAWAY.test(name)).sort();
}

export function orphanAge(home: Home, name: string): number {
  const touchedAt = (path: string) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return Date.now() - Math.floor(Math.max(touchedAt(home.worktree(name)), touchedAt(ownDirOf(home, name))));
}

/** Returns why it must stay, if it must. Its branch stays either way, and so do its notes. */
export async function removeOrphan(
  services: Services,
  name: string,
  dryRun: boolean,
): Promise<string | undefined> {
  const { home } = services;
  const path = home.worktree(name);
  const worktree = worktreeOf(services, name);
  if (existsSync(path)) {
    const saved = await checkpointOf(worktree);
    if ('unsaved' in saved)
      return `The store has no such run. ${saved.unsaved} Take what you need from ${path}, delete it, and run \`pawl gc\` again.`;
    if (dryRun) return undefined;
    await worktree.setRef(`refs/pawl/${name}/kept/${saved.commit.slice(0, 10)}`, saved.commit);
    const notes = join(path, RUN_FILES_DIR);
    if (existsSync(notes)) {
      mkdirSync(dirname(home.recovered(name)), { recursive: true });
      renameSync(notes, home.recovered(name));
    }
  }
  if (dryRun) return undefined;
  worktree.destroy();
  removeTree(home.runDir(name));
  return undefined;
}

function worktreeOf({ home, workerEnv: env }: Services, name: string): Worktree {
  const ownDir = ownDirOf(home, name);
  const path = home.worktree(name);
  const selfContained = !existsSync(join(ownDir, 'repository'));
  const agentDir = selfContained ? join(path, '.git') : join(ownDir, 'repository');
  const objects = readText(join(agentDir, 'objects/info/alternates'))?.trim() ?? '';
  const head = readText(join(agentDir, 'HEAD'))?.trim() ?? '';
  const ref = /^ref: (refs\/heads\/.+)/.exec(head)?.[1];
  const base = ref ? readText(join(agentDir, ref))?.trim() : head;
  return new Worktree({
    path,
    ownDir,
    selfContained,
    repository: { gitDir: dirname(objects), checkout: null },
    // The run's own is not known. What is checked out will do to find changes.
    base: base && /^[0-9a-f]{40,64}$/.test(base) ? base : '',
    branch: null,
    identity: { name: 'Pawl', email: 'pawl@localhost' },
    env,
    refs: `refs/pawl/${name}`,
    mayWrite: async () => {},
    leftOut() {},
  });
}

/** The commit in the user's repository that holds all of its work. */
async function checkpointOf(worktree: Worktree): Promise<{ commit: string } | { unsaved: string }> {
  const { gitDir } = worktree.place.repository;
  if (!worktree.exists() || !isAbsolute(gitDir) || !existsSync(gitDir))
    return { unsaved: 'Its repository no longer knows it, so its files may be the only copy.' };
  const { base: commit } = worktree.place;
  const tree = commit && (await worktree.repo.maybe(['rev-parse', '--verify', '-q', `${commit}^{tree}`]));
  if (!tree) return { unsaved: 'It has commits that its repository lacks.' };
  const edits = await editsSince(worktree, -1);
  if (edits.length > 0) return { unsaved: `It has changes to ${shortList(edits)}.` };
  if (tree !== (await worktree.writeTree())) return { unsaved: 'Its last changes were not committed.' };
  const stranded = await strandedRefs(worktree);
  return stranded.length > 0
    ? { unsaved: `Its own repository has work that no checkpoint holds: ${shortList(stranded)}.` }
    : { commit };
}
