/** Three-way merges that touch no working tree. Git's own, `merge-tree`, is too new, and cannot merge encrypted files. */
import { readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PawlError } from '../../protocol/errors.ts';
import { inTemporaryFolder } from '../files.ts';
import { type Difference, type Git, nulTerminated, type RawPath, readable, type Version } from './git.ts';
import { ancestors } from './stage.ts';
import { GITLINK } from './submodules.ts';

/** What a path is to become. Without `now`, it is deleted. */
export interface Edit {
  raw: RawPath;
  was?: Version;
  now?: Version;
}

export interface Conflict {
  raw: RawPath;
  /** Absent if they deleted it. */
  theirs?: Version;
  /** Both sides between conflict markers, where they are text. */
  marked?: Version;
}

export interface Sides {
  base: string;
  ours: string;
  theirs: string;
}

export interface MergeOptions {
  /** Leaves submodules to the caller. */
  filesOnly?: boolean;
  /** Files that a filter stores in another form, as git-crypt and LFS do. They are merged as they are on disk. */
  filtered?: (paths: RawPath[]) => Promise<Set<RawPath>>;
  /** Their name in conflict markers. */
  label?: string;
}

function editOf({ raw, change, was, now }: Difference): Edit {
  return { raw, was: change === 'added' ? undefined : was, now: change === 'deleted' ? undefined : now };
}

export async function editsBetween(git: Git, from: string, to: string): Promise<Edit[]> {
  return (await git.differences('diff-tree', from, to)).map(editOf);
}

/** As if there were no submodules. */
export function ofFiles(edits: Edit[]): Edit[] {
  const file = (version?: Version) => (version?.mode === GITLINK ? undefined : version);
  return edits
    .map(({ raw, was, now }) => ({ raw, was: file(was), now: file(now) }))
    .filter(({ was, now }) => was || now);
}

export function isSame(one: Version | undefined, other: Version | undefined): boolean {
  return one?.mode === other?.mode && one?.object === other?.object;
}

/** Makes the edits in git's index. Their entries lose all flags, and what was known of the files on disk. */
export async function editIndex(git: Git, edits: Edit[]): Promise<void> {
  const gone = edits.flatMap(({ raw, was, now }) => (was && !now ? `0 ${was.object}\t${raw}` : []));
  const made = edits.flatMap(({ raw, now }) => (now ? `${now.mode} ${now.object}\t${raw}` : []));
  if (edits.length > 0)
    await git.bytes(['update-index', '--replace', '-z', '--index-info'], {
      input: nulTerminated([...gone, ...made]),
    });
}

/** In the tree, a path in conflict is as `ours` has it, so that no marker can be committed by mistake. */
export async function mergeTrees(
  repo: Git,
  base: string,
  ours: string,
  theirs: string,
): Promise<{ tree: string; conflicts: string[] }> {
  const { edits, conflicts } = await mergeEdits(repo, { base, ours, theirs });
  return { tree: await treeWith(repo, ours, edits), conflicts: conflicts.map(({ raw }) => readable(raw)) };
}

export function treeWith(repo: Git, tree: string, edits: Edit[]): Promise<string> {
  return inTemporaryFolder(join(tmpdir(), 'pawl-merge-'), async (dir) => {
    const git = repo.with({ GIT_INDEX_FILE: join(dir, 'index') });
    await git.bytes(['read-tree', tree]);
    await editIndex(git, edits);
    // A partial clone has no need of the files that neither side changed.
    return git.text(['write-tree', '--missing-ok']);
  });
}

/** One file as all three have it. It has two names if a side renamed it. */
interface Meeting {
  from: RawPath;
  to: RawPath;
  base?: Version;
  ours: Version;
  theirs: Version;
}

/** Neither, for a conflict that markers cannot show. */
type Merged = { merged?: Version; marked?: Version };

/** The edits that bring their changes into `ours`, and the changes that cannot be brought. */
export async function mergeEdits(
  git: Git,
  sides: Sides,
  { filesOnly = false, filtered, label = 'theirs' }: MergeOptions = {},
): Promise<{ edits: Edit[]; conflicts: Conflict[] }> {
  const { edits, conflicts, meetings } = await compare(git, sides, filesOnly);
  const unsettled = meetings.filter((meeting) => settle(meeting) === 'by lines');
  const inOtherForm = (await filtered?.(unsettled.map(({ to }) => to))) ?? new Set();
  const byLines = await mergeLines(git, unsettled, label, inOtherForm);
  for (const meeting of meetings) {
    const { from, to, ours, theirs } = meeting;
    const settled = settle(meeting);
    const { merged, marked } = settled === 'by lines' ? (byLines.get(meeting) ?? {}) : settled;
    if (!merged) conflicts.push({ raw: to, theirs, marked });
    else if (from !== to) edits.push({ raw: from, was: ours }, { raw: to, now: merged });
    else if (!isSame(merged, ours)) edits.push({ raw: to, was: ours, now: merged });
  }
  const unplaced = await withoutRoom(git, sides.ours, edits);
  for (const { raw, now } of unplaced) conflicts.push({ raw, theirs: now });
  // A file that has nowhere to move stays.
  const staying = new Set(
    meetings
      .filter(({ from, to }) => from !== to && unplaced.some(({ raw }) => raw === to))
      .map(({ from }) => from),
  );
  const refused = new Set(unplaced);
  return {
    edits: edits.filter((edit) => !refused.has(edit) && !staying.has(edit.raw)).sort(byPath),
    conflicts: conflicts.sort(byPath),
  };
}

export function byPath(one: { raw: RawPath }, other: { raw: RawPath }): number {
  return one.raw < other.raw ? -1 : Number(one.raw > other.raw);
}

/** Sorts their changes into those that ours does not touch, those that cannot be merged, and those that may be. */
async function compare(git: Git, sides: Sides, filesOnly: boolean) {
  const changesOf = async (side: string) => {
    const all = await editsBetween(git, sides.base, side);
    return new Map((filesOnly ? ofFiles(all) : all).map((edit) => [edit.raw, edit]));
  };
  const [ours, theirs] = await Promise.all([changesOf(sides.ours), changesOf(sides.theirs)]);
  const renamesOf = async (side: string, changes: typeof ours, others: typeof ours) =>
    [...changes.values()].some(({ raw, now }) => !now && others.has(raw))
      ? renames(git, sides.base, side)
      : new Map<RawPath, RawPath>();
  const [ourNames, theirNames] = await Promise.all([
    renamesOf(sides.ours, ours, theirs),
    renamesOf(sides.theirs, theirs, ours),
  ]);

  const edits: Edit[] = [];
  const conflicts: Conflict[] = [];
  const meetings: Meeting[] = [];
  const followed = new Set([...theirNames].flatMap(([old, name]) => (ours.has(old) ? name : [])));
  for (const change of theirs.values()) {
    const { raw, was: base } = change;
    if (followed.has(raw)) continue;
    if (!ours.has(raw)) {
      edits.push(change);
      continue;
    }
    const [from = raw, theirName = raw] = [ourNames.get(raw), theirNames.get(raw)];
    const versions = { ours: ours.get(from)?.now, theirs: theirs.get(theirName)?.now };
    const to = theirName === raw ? from : theirName;
    const taken = from !== to && (from !== raw || ours.has(to));
    if (taken || Boolean(versions.ours) !== Boolean(versions.theirs))
      conflicts.push({ raw: to, theirs: versions.theirs });
    else if (versions.ours && versions.theirs)
      meetings.push({ from, to, base, ours: versions.ours, theirs: versions.theirs });
  }
  return { edits, conflicts, meetings };
}

/** New names by old ones. */
async function renames(git: Git, from: string, to: string): Promise<Map<RawPath, RawPath>> {
  const fields = await git.fields([
    'diff-tree',
    '-r',
    '-z',
    '-M',
    '--no-rename-empty',
    '--name-status',
    '--diff-filter=R',
    from,
    to,
  ]);
  const found = new Map<RawPath, RawPath>();
  for (let at = 0; at < fields.length; at += 3) found.set(fields[at + 1] ?? '', fields[at + 2] ?? '');
  return found;
}

/** The additions that would be below a file, or in the place of a folder, once the edits are made. */
async function withoutRoom(git: Git, tree: string, edits: Edit[]): Promise<Edit[]> {
  const added = edits.filter(({ was }) => !was);
  if (added.length === 0) return [];
  const files = new Set(await git.fields(['ls-tree', '-r', '-z', '--full-tree', '--name-only', tree]));
  for (const { raw, now } of edits) if (!now) files.delete(raw);
  const folders = new Set([...files].flatMap(ancestors));
  return added.filter(({ raw }) => folders.has(raw) || ancestors(raw).some((each) => files.has(each)));
}

/** The side that changed it, unless both did, each in its own way. */
function pick({ base, ours, theirs }: Meeting, part: keyof Version): string | undefined {
  if (ours[part] === theirs[part] || theirs[part] === base?.[part]) return ours[part];
  return ours[part] === base?.[part] ? theirs[part] : undefined;
}

function withContent(meeting: Meeting, object: string): Version {
  return { mode: pick(meeting, 'mode') ?? meeting.theirs.mode, object };
}

/** As far as that can be done without reading the file. */
function settle(meeting: Meeting): Merged | 'by lines' {
  const { base, ours, theirs } = meeting;
  if (![base ?? ours, ours, theirs].every(({ mode }) => mode.startsWith('100')))
    return { merged: isSame(ours, theirs) ? ours : undefined };
  const object = pick(meeting, 'object');
  if (object) return { merged: withContent(meeting, object) };
  // Two files that only share a name are not one.
  return base ? 'by lines' : {};
}

/** It starts one git for each file, and a few for them all. */
function mergeLines(
  git: Git,
  meetings: Meeting[],
  label: string,
  filtered: Set<RawPath>,
): Promise<Map<Meeting, Merged>> {
  return inTemporaryFolder(join(tmpdir(), 'pawl-merge-'), async (dir) => {
    const found = new Map<Meeting, Merged>();
    const note = (meeting: Meeting, clean: boolean, object = '') =>
      found.set(meeting, { [clean ? 'merged' : 'marked']: withContent(meeting, object) });
    const toStore: { meeting: Meeting; clean: boolean; file: string }[] = [];
    const marker = `\n>>>>>>> ${label}`;
    for await (const [meeting, texts] of textsOf(git, meetings, filtered)) {
      // It still has the markers of this very merge.
      if (texts[0]?.includes(marker) && !texts[1]?.includes(marker)) {
        found.set(meeting, { marked: meeting.ours });
        continue;
      }
      const { clean, text } = await mergeText(git, texts, label);
      if (!text) continue;
      if (filtered.has(meeting.to)) {
        note(
          meeting,
          clean,
          await git.text(['hash-object', '-w', `--path=${readable(meeting.to)}`, '--stdin'], { input: text }),
        );
        continue;
      }
      const file = join(dir, `${toStore.length}`);
      writeFileSync(file, text);
      toStore.push({ meeting, clean, file });
    }
    if (toStore.length === 0) return found;
    const input = toStore.map(({ file }) => `${file}\n`).join('');
    const objects = (await git.text(['hash-object', '-w', '--no-filters', '--stdin-paths'], { input })).split(
      '\n',
    );
    for (const [index, { meeting, clean }] of toStore.entries()) note(meeting, clean, objects[index]);
    return found;
  });
}

const BATCH_BYTES = 2 ** 24;

/** Ours, the base and theirs of each. */
async function* textsOf(
  git: Git,
  meetings: Meeting[],
  filtered: Set<RawPath>,
): AsyncGenerator<[Meeting, Buffer[]]> {
  const objectsOf = ({ ours, base, theirs }: Meeting) =>
    [ours, base ?? ours, theirs].map(({ object }) => object);
  for (const meeting of meetings.filter(({ to }) => filtered.has(to))) {
    const read = (object: string) =>
      git.bytes(['cat-file', '--filters', `--path=${readable(meeting.to)}`, object]);
    yield [meeting, await Promise.all(objectsOf(meeting).map(read))];
  }
  const plain = meetings.filter(({ to }) => !filtered.has(to));
  if (plain.length === 0) return;
  const ask = (how: string, some: Meeting[]) =>
    git.bytes(['cat-file', `${how}=%(objectsize)`], { input: `${some.flatMap(objectsOf).join('\n')}\n` });
  const sizes = (await ask('--batch-check', plain)).toString().split('\n').map(Number);
  if (sizes.some(Number.isNaN))
    throw new Error(`The repository at ${git.cwd} lacks a file that is to be merged.`);
  for (let first = 0, end = 0; first < plain.length; first = end) {
    const sizesOf = (index: number) => sizes.slice(index * 3, index * 3 + 3);
    const bytesOf = (index: number) => sizesOf(index).reduce((sum, size) => sum + size);
    for (let bytes = bytesOf(end++); end < plain.length && bytes + bytesOf(end) < BATCH_BYTES; )
      bytes += bytesOf(end++);
    const batch = plain.slice(first, end);
    const answer = await ask('--batch', batch);
    let at = 0;
    const next = (size: number) => {
      const start = answer.indexOf('\n', at) + 1;
      at = start + size + 1;
      return answer.subarray(start, start + size);
    };
    for (const [index, meeting] of batch.entries()) yield [meeting, sizesOf(first + index).map(next)];
  }
}

/** Of ours, the base and theirs. The text has markers unless it is `clean`, and there is none if a side is binary. */
export function mergeText(
  git: Git,
  texts: Buffer[],
  label: string,
): Promise<{ clean: boolean; text?: Buffer }> {
  return inTemporaryFolder(join(tmpdir(), 'pawl-merge-'), async (dir) => {
    const file = (index: number) => join(dir, `${index}`);
    for (const [index, text] of texts.entries()) writeFileSync(file(index), text);
    const labels = ['yours', 'base', label].flatMap((name) => ['-L', name]);
    // The code counts conflicts up to 127, which from any other command means that git could not be run.
    const { code } = await git
      .attempt(['merge-file', '--quiet', ...labels, file(0), file(1), file(2)])
      .catch((error) => (error instanceof PawlError ? { code: 127 } : Promise.reject(error)));
    return { clean: code === 0, text: code < 128 ? readFileSync(file(0)) : undefined };
  });
}
