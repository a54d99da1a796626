/** A checkpoint beside its base: the paths that differ, and both as files to read. */
import { type Difference, type Git, readable } from '../../system/git/git.ts';
import { type Files, Snapshots } from '../../system/git/snapshots.ts';

export interface Commits {
  base: string;
  commit: string;
}

export type Change = Difference & { path: string };

export interface Comparison {
  changes: Change[];
  base: Files;
  commit: Files;
  /** Both may be read only within its `fetchFor`. */
  snapshots: Snapshots;
}

export async function compare(git: Git, { base, commit }: Commits): Promise<Comparison> {
  const differences = await git.differences('diff-tree', base, commit);
  const changes = differences.map((each) => ({ ...each, path: readable(each.raw) }));
  const snapshots = new Snapshots(git);
  return { changes, snapshots, base: snapshots.of(base), commit: snapshots.of(commit) };
}

/** Where tests may be. Git opens no other file, however large the repository. */
export const TEST_PATHS = [':(icase)*test*', ':(icase)*spec*'];

/** The text files of `commit`, among `paths`, that hold one of `words`. */
export async function filesNaming(
  git: Git,
  commit: string,
  words: string[],
  paths: string[],
): Promise<string[]> {
  const input = words.filter((word) => word && !word.includes('\n')).join('\n');
  if (!input) return [];
  const args = ['grep', '-l', '-z', '-I', '-F', '-w', '-f', '-', commit, '--', ...paths];
  const { code, stdout, stderr } = await git.attempt(args, { input });
  if (code > 1) throw new Error(`git grep failed: ${stderr.trim()}`);
  return stdout
    .toString()
    .split('\0')
    .slice(0, -1)
    .map((name) => name.slice(commit.length + 1));
}
