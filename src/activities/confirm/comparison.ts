/** A checkpoint beside its base: the paths that differ, and both as files to read. */
import { type Git, type RawPath, readable } from '../../system/git/git.ts';
import { type Files, Snapshots } from '../../system/git/snapshots.ts';

export interface Commits {
  base: string;
  commit: string;
}

export interface Version {
  mode: string;
  object: string;
}

export interface Change {
  path: string;
  raw: RawPath;
  change: 'edited' | 'deleted' | 'added';
  /** All zeros on the side that lacks it. */
  was: Version;
  now: Version;
}

export interface Comparison {
  changes: Change[];
  base: Files;
  commit: Files;
  /** Both may be read only within its `reading`. */
  snapshots: Snapshots;
}

export const LINK = '120000';
const CHANGES: Record<string, Change['change']> = { A: 'added', D: 'deleted' };

export async function compare(git: Git, { base, commit }: Commits): Promise<Comparison> {
  const fields = await git.fields(['diff-tree', '-r', '-z', '--no-renames', '--no-abbrev', base, commit]);
  const changes: Change[] = [];
  for (let at = 0; at < fields.length; at += 2) {
    const [oldMode = '', mode = '', oldObject = '', object = '', status = ''] = (fields[at] ?? '')
      .slice(1)
      .split(' ');
    const raw = fields[at + 1] ?? '';
    const change = CHANGES[status] ?? 'edited';
    changes.push({
      path: readable(raw),
      raw,
      change,
      was: { mode: oldMode, object: oldObject },
      now: { mode, object },
    });
  }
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
