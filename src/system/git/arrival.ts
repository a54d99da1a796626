/** Plans how a run's work arrives in the user's checkout and its submodules. Only update.ts changes them. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Accepted } from '../../protocol/api.ts';
import { PawlError } from '../../protocol/errors.ts';
import { type Environment, slug } from '../../protocol/home.ts';
import { quote } from '../supervisor.ts';
import { isAncestor } from './changes.ts';
import { filteredAmong, type OnDisk, outsideSparse, readDisk, unfinishedOperation } from './disk.ts';
import { Git, type RawPath, readable } from './git.ts';
import { byPath, type Conflict, type Edit, editsBetween, isSame, mergeEdits, ofFiles } from './merge.ts';
import { type ModuleChange, moduleChanges } from './module-changes.ts';
import { isUnderRefs } from './refs.ts';
import { fetchCommit } from './remotes.ts';
import { withIndexCopy } from './repository.ts';
import { ancestors, stageChanges } from './stage.ts';
import { GITLINK, gitDirOf, hasCommit } from './submodules.ts';
import { ChangedMeanwhile, nameBeside, obstacleTo } from './swap.ts';
import type { Move, Part, Update, Write } from './update.ts';

interface Checkout {
  gitDir: string;
  checkout: string;
}

interface Arriving {
  runId: string;
  env: Environment;
}

// `pawl accept`: the changes are merged into the files as they are, and nothing is staged.

type Outcome = Omit<Accepted, 'repo'>;

/** The update leaves any conflicts for the user to settle, so make it only if they have asked for that. */
export async function planAccept(
  top: Checkout,
  range: Move,
  run: Arriving,
): Promise<Outcome & { update?: Update }> {
  const found: Outcome & { parts: Part[] } = { files: [], conflicts: [], submodules: [], parts: [] };

  async function visit(repository: Checkout, at: RawPath, { from, to }: Move): Promise<void> {
    const git = await idleGit(repository, run);
    const changes = await editsBetween(git, from, to);
    const { writes, show, conflicts } = await withIndexCopy(git, (copy) =>
      mergeIntoFiles(copy, { from, to }, changes, run),
    );
    const moves = at !== '' && conflicts.length === 0 && (await canDetach(git, { from, to }, changes));
    const shown = (path: string) => readable(at) + path;
    const name = readable(at.slice(0, -1));
    if (moves) found.files.push(name);
    found.files.push(...writes.map(({ raw }) => shown(readable(raw))));
    found.conflicts.push(
      ...conflicts.map(({ path, left, copy }) => ({ path: shown(path), left, copy: copy && shown(copy) })),
    );
    if (at !== '' && (moves || writes.length > 0))
      found.submodules.push({ path: name, outcome: moves ? 'moved' : 'merged' });
    if (moves || writes.length > 0)
      found.parts.push({ at, writes, show, hide: [], head: moves ? { from, to } : undefined });

    for (const change of await moduleChanges(repository, to, changes, run.env)) {
      const entry = await git.text([
        '--literal-pathspecs',
        'ls-files',
        '--stage',
        '--',
        readable(change.path),
      ]);
      const listed = entry.startsWith(GITLINK);
      if (!change.to) {
        if (!moves && listed) found.submodules.push({ path: readable(at + change.path), outcome: 'removed' });
        continue;
      }
      const copy = copyOf(repository, change);
      if (!copy) throw noCopy(at, change);
      // They took this new submodule before, and may have gone on in it.
      if (!change.from && listed && (await isAncestor(Git.in(copy.checkout, run.env), change.to, 'HEAD')))
        continue;
      const move = { from: change.from ?? (await headOf(copy, run)), to: change.to };
      if (await isNeeded(copy, at + change.path, move, change, run))
        await visit(copy, `${at}${change.path}/`, move);
    }
  }

  await visit(top, '', range);
  const { parts, ...outcome } = found;
  const update = { reason: `pawl: accept ${run.runId}`, checkout: top.checkout, parts };
  return { ...outcome, update: parts.length > 0 ? update : undefined };
}

/** `git` has a copy of the index, which becomes our side of the merge. */
async function mergeIntoFiles(git: Git, { from, to }: Move, changes: Edit[], { runId }: Arriving) {
  const disk = await readDisk(
    git,
    changes.filter(({ now }) => now?.mode !== GITLINK).map(({ raw }) => raw),
  );
  // A file that is missing may have been renamed.
  if (ofFiles(changes).some(({ raw, was }) => was && !disk.get(raw)?.version))
    await stageChanges(git, { ignore: ['--exclude-standard'] }, () => true);
  const merge = await mergeEdits(
    git,
    { base: from, ours: await git.text(['write-tree']), theirs: to },
    { filesOnly: true, label: runId, filtered: (paths) => filteredAmong(git, paths) },
  );
  const unread = [...merge.edits, ...merge.conflicts].map(({ raw }) => raw).filter((raw) => !disk.has(raw));
  if (unread.length > 0) for (const [raw, state] of await readDisk(git, unread)) disk.set(raw, state);

  const leaving = deletedBy(merge.edits);
  const writes: Write[] = [];
  for (const edit of merge.edits) {
    const { raw, was, now } = edit;
    const { version, found } = disk.get(raw) ?? {};
    if (was && !isSame(version, was)) throw new ChangedMeanwhile(readable(raw));
    if (now && (found ? !was : obstacleTo(git.cwd, raw, leaving))) merge.conflicts.push({ raw, theirs: now });
    else writes.push({ ...edit, found });
  }
  const conflicts = await leaveToSettle(git, merge.conflicts.sort(byPath), disk, leaving);
  const all = [...writes, ...conflicts.flatMap(({ write }) => write ?? [])].sort(byPath);
  return { writes: all, conflicts, show: all.map(({ raw }) => raw).filter((raw) => disk.get(raw)?.hidden) };
}

type Left = Accepted['conflicts'][number] & { write?: Write };

/** Text that both sides changed gets markers. Any other file of the user's is untouched, and the run's goes beside it. */
async function leaveToSettle(
  git: Git,
  conflicts: Conflict[],
  disk: Map<RawPath, OnDisk>,
  leaving: Set<RawPath>,
): Promise<Left[]> {
  if (conflicts.length === 0) return [];
  const obstacle = (raw: RawPath) => (disk.get(raw)?.hidden ? raw : obstacleTo(git.cwd, raw, leaving));
  const beside = (raw: RawPath, isFree: (name: RawPath) => boolean) =>
    nameBeside(raw, obstacle(raw) ?? raw, 'pawl', isFree);
  const copies = await readDisk(
    git,
    conflicts.map(({ raw }) => beside(raw, () => true)),
  );
  const filtered = await filteredAmong(
    git,
    conflicts.map(({ raw }) => raw),
  );
  const left: Left[] = [];
  for (const { raw, theirs, marked } of conflicts) {
    const path = readable(raw);
    const { version, found } = disk.get(raw) ?? {};
    if (!theirs) left.push({ path, left: 'yours' });
    else if (marked && (version || !obstacle(raw)))
      left.push({
        path,
        left: 'markers',
        write: isSame(marked, version) ? undefined : { raw, now: marked, found },
      });
    else if (!obstacle(raw)) left.push({ path, left: 'copy', copy: path, write: { raw, now: theirs } });
    else {
      const isThere = (name: RawPath) => isSame(copies.get(name)?.version, theirs);
      const name = beside(raw, (each) => isThere(each) || !obstacleTo(git.cwd, each));
      // Under its new name no filter would know it.
      const text = filtered.has(raw)
        ? await git.bytes(['cat-file', '--filters', `--path=${path}`, theirs.object])
        : undefined;
      left.push({
        path,
        left: 'copy',
        copy: readable(name),
        write: isThere(name) ? undefined : { raw: name, now: theirs, text },
      });
    }
  }
  return left;
}

/** Whether a submodule's HEAD is at `from`, and can leave it without losing a commit or what is staged. */
async function canDetach(git: Git, move: Move, changes: Edit[]): Promise<boolean> {
  return (await canLeave(git, move)) && (await stagedAgainst(git, move.from, changes)).length === 0;
}

async function canLeave(git: Git, { from, to }: Move): Promise<boolean> {
  if ((await git.maybe(['rev-parse', 'HEAD'])) !== from) return false;
  return (
    (await isAncestor(git, from, to)) || isUnderRefs(git, from, 'refs/heads', 'refs/remotes', 'refs/tags')
  );
}

// A `merge` delivery: the checkout follows its branch, where that overwrites nothing.

/** Make no update if there are `obstacles`: paths where the user has work of their own. */
export async function planFastForward(
  top: Checkout,
  range: Move,
  run: Arriving,
): Promise<{ parts: Part[]; obstacles: string[] }> {
  const parts: Part[] = [];
  const obstacles: RawPath[] = [];

  async function visit(repository: Checkout, at: RawPath, head: Move): Promise<void> {
    const git = await idleGit(repository, run);
    const changes = await editsBetween(git, head.from, head.to);
    const disk = await withIndexCopy(git, (copy) =>
      readDisk(
        copy,
        changes.map(({ raw }) => raw),
      ),
    );
    const added = changes.filter(({ raw, was }) => !was && !disk.get(raw)?.found);
    const outside = new Set(
      await outsideSparse(
        git,
        added.map(({ raw }) => raw),
      ),
    );
    const files = ofFiles(changes);
    const leaving = deletedBy(files);
    const writes: Write[] = [];
    const blocked = await stagedAgainst(git, head.from, changes);
    for (const edit of files) {
      const { raw, was, now } = edit;
      const { version, found, hidden } = disk.get(raw) ?? {};
      if (hidden || outside.has(raw) || isSame(version, now)) continue;
      const obstacle = isSame(version, was) ? !found && obstacleTo(git.cwd, raw, leaving) : raw;
      if (obstacle) blocked.push(obstacle);
      else writes.push({ ...edit, found });
    }
    obstacles.push(...blocked.map((path) => at + path));
    const hide = changes.map(({ raw }) => raw).filter((raw) => outside.has(raw) || disk.get(raw)?.skipped);
    parts.push({ at, writes, head, hide, show: [] });

    for (const change of await moduleChanges(repository, head.to, changes, run.env)) {
      const copy = copyOf(repository, change);
      if (!copy || !change.to) continue;
      const move = { from: change.from ?? (await headOf(copy, run)), to: change.to };
      if (!(await isNeeded(copy, at + change.path, move, change, run))) continue;
      if (await canLeave(Git.in(copy.checkout, run.env), move))
        await visit(copy, `${at}${change.path}/`, move);
      else obstacles.push(at + change.path);
    }
  }

  await visit(top, '', range);
  return { parts, obstacles: [...new Set(obstacles)].map(readable) };
}

// What both need.

async function idleGit({ checkout }: Checkout, { env }: Arriving): Promise<Git> {
  const git = Git.in(checkout, env);
  const operation = await unfinishedOperation(git);
  if (!operation) return git;
  throw new PawlError(
    'conflict',
    `${checkout} is in the middle of ${operation}, so nothing was merged. Finish that, and try again.`,
  );
}

function deletedBy(edits: Edit[]): Set<RawPath> {
  return new Set(edits.filter(({ now }) => !now).map(({ raw }) => raw));
}

/** The staged changes that `changes` would replace in the index. */
async function stagedAgainst(git: Git, head: string, changes: Edit[]): Promise<RawPath[]> {
  const coming = new Map(changes.map(({ raw, now }) => [raw, now]));
  const folders = new Set(changes.flatMap(({ raw, now }) => (now ? ancestors(raw) : [])));
  return (await git.differences('diff-index', '--cached', head))
    .filter(({ raw, change, now }) =>
      coming.has(raw)
        ? !isSame(coming.get(raw), change === 'deleted' ? undefined : now)
        : folders.has(raw) || ancestors(raw).some((each) => coming.get(each)),
    )
    .map(({ raw }) => raw);
}

function copyOf(parent: Checkout, { path }: ModuleChange): Checkout | undefined {
  const checkout = join(parent.checkout, readable(path));
  return existsSync(join(checkout, '.git')) ? { checkout, gitDir: gitDirOf(checkout) } : undefined;
}

function headOf({ checkout }: Checkout, { env }: Arriving): Promise<string> {
  return Git.in(checkout, env).text(['rev-parse', 'HEAD']);
}

/** False if the user's copy of a submodule has the work already. Otherwise it is given the commits, or this throws. */
async function isNeeded(
  copy: Checkout,
  path: RawPath,
  { from, to }: Move,
  { store }: ModuleChange,
  run: Arriving,
): Promise<boolean> {
  const git = Git.in(copy.checkout, run.env);
  if (store && !store.checkout)
    await fetchCommit(git, store.gitDir, to, `refs/pawl/${slug(run.runId)}/kept/${to.slice(0, 10)}`);
  for (const commit of [from, to])
    if (!(await hasCommit(git, commit)))
      throw new PawlError(
        'conflict',
        `The run changed the submodule ${readable(path)}, and your copy lacks its commit ${commit}, so nothing was merged. ` +
          'Fetch that commit there, from its remote or from the machine where the run worked, and try again.',
      );
  const head = await headOf(copy, run);
  return head !== to && !((await isAncestor(git, to, head)) && !(await isAncestor(git, to, from)));
}

function noCopy(at: RawPath, { path, from }: ModuleChange): PawlError {
  const git = at ? `git -C ${quote(readable(at))}` : 'git';
  const how = from
    ? `Get one with \`${git} submodule update --init -- ${quote(readable(path))}\``
    : 'Clone it there, from the URL that `pawl diff` shows in .gitmodules';
  return new PawlError(
    'conflict',
    `The run ${from ? 'changed' : 'added'} the submodule ${readable(at + path)}, of which you have no copy, so nothing was merged. ${how}, and try again.`,
  );
}
