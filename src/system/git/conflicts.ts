/** A merge that leaves its conflicts marked in the files, and the search for markers that are still there. */
import { type Git, type RawPath, readable, type Version } from './git.ts';
import { mergeEdits, mergeText, type Sides, treeWith } from './merge.ts';

export interface MarkedMerge {
  ours: string;
  theirs: string;
  /** Their name in the markers. */
  label: string;
  /** The files that have markers. */
  marked: string[];
  /** Those that cannot have any: one side deleted them, or they are no text. They are as `ours` has them. */
  unmarked: string[];
}

export async function mergeWithMarkers(
  git: Git,
  sides: Sides,
  label: string,
): Promise<MarkedMerge & { tree: string }> {
  const { ours, theirs } = sides;
  const { edits, conflicts } = await mergeEdits(git, sides, { label });
  const merge: MarkedMerge = { ours, theirs, label, marked: [], unmarked: [] };
  for (const { raw, theirs: version, marked } of conflicts) {
    const now = marked ?? (version && (await markBoth(git, ours, raw, version, label)));
    if (now) edits.push({ raw, now });
    merge[now ? 'marked' : 'unmarked'].push(readable(raw));
  }
  return { ...merge, tree: await treeWith(git, ours, edits) };
}

/** For a file that each side has added. */
async function markBoth(git: Git, ours: string, raw: RawPath, theirs: Version, label: string) {
  const own = await git.attempt(['cat-file', 'blob', `${ours}:${readable(raw)}`]);
  if (own.code !== 0 || !theirs.mode.startsWith('100')) return undefined;
  const texts = [own.stdout, Buffer.alloc(0), await git.bytes(['cat-file', 'blob', theirs.object])];
  const { clean, text } = await mergeText(git, texts, label);
  if (clean || !text) return undefined;
  const object = await git.text(['hash-object', '-w', '--no-filters', '--stdin'], { input: text });
  return { mode: theirs.mode, object };
}

const ANY_MARKER = '^(<{7}|={7}|>{7}|[|]{7})([[:space:]]|$)';

/** The files of `commit` with more marker lines than either side has: those that were marked, and any that the markers were moved to. */
export async function markersLeft(git: Git, merge: MarkedMerge, commit: string): Promise<string[]> {
  const search = ['diff-tree', '-r', '-z', '--name-only', '--no-renames', '--text', '-G^<{7} yours'];
  const moved = (await git.fields([...search, merge.theirs, commit])).map(readable);
  const paths = [...new Set([...merge.marked, ...moved])];
  if (paths.length === 0) return [];
  const [now, ours, theirs] = await Promise.all([
    countMarkers(git, commit, paths),
    countMarkers(git, merge.ours, paths),
    countMarkers(git, merge.theirs, paths),
  ]);
  return paths.filter((path) => (now.get(path) ?? 0) > Math.max(ours.get(path) ?? 0, theirs.get(path) ?? 0));
}

async function countMarkers(git: Git, commit: string, paths: string[]): Promise<Map<string, number>> {
  const args = ['--literal-pathspecs', 'grep', '--no-color', '-c', '-z', '-a', '-E', ANY_MARKER, commit];
  const { code, stdout, stderr } = await git.attempt([...args, '--', ...paths]);
  if (code > 1) throw new Error(`git grep failed: ${stderr.trim()}`);
  const counts = [...stdout.toString().matchAll(/([^\0]+)\0(\d+)\n/g)];
  return new Map(counts.map(([, name = '', count]) => [name.slice(commit.length + 1), Number(count)]));
}
