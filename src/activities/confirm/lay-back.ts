/**
 * Makes the tree of a checkpoint with the checks as its base had them. The agent's new tests, its
 * dependencies and all its other work stay.
 */
import { mkdirSync } from 'node:fs';
import { join, posix } from 'node:path';
import type { CheckFiles, Role } from '../../ecosystems/checks.ts';
import type { Checks } from '../../ecosystems/ecosystem.ts';
import { type Commands, checkFilesOf } from '../../ecosystems/index.ts';
import { foldersOf, inSourceFolder, isCode } from '../../ecosystems/paths.ts';
import { foldersReadBy, referencesOf } from '../../ecosystems/references.ts';
import { unlessThrown } from '../../protocol/errors.ts';
import { globMatcher } from '../../spec/globs.ts';
import { inTemporaryFolder } from '../../system/files.ts';
import { type Git, LINK, nulTerminated } from '../../system/git/git.ts';
import { isAttributesFile } from '../../system/git/guard.ts';
import type { Files } from '../../system/git/snapshots.ts';
import {
  type Change,
  type Commits,
  type Comparison,
  compare,
  filesNaming,
  TEST_PATHS,
} from './comparison.ts';

export interface ChangedCheck {
  path: string;
  role: Role;
  change: Change['change'];
}

/** The commands are the gates' and their conditions, and the setup. */
export interface LayBackOptions extends Commands {
  /** Globs of more checks, and of those that the goal is to change. */
  checks: string[];
  mayChange: string[];
  /** The files that tests were seen in at the baseline. */
  testFiles: string[];
  scratchDir: string;
}

interface Undo {
  change: Change;
  role: Role;
  /** For a mixed file. Any other gets the base's version. */
  text?: string;
  unlocks?: boolean;
}

const DATA_FILE = /\.(jsonl?|ya?ml|toml|[ct]sv|txt|xml|html|md|in|out)$/;

/** `changed` is what differs between `tree` and the checkpoint. */
export async function layBack(
  git: Git,
  commits: Commits,
  options: LayBackOptions,
): Promise<{ changed: ChangedCheck[]; tree: string }> {
  const comparison = await compare(git, commits);
  const mayChange = globMatcher(options.mayChange);
  const changes = comparison.changes.filter(({ path }) => !mayChange(path));
  const { undone, checks } = await comparison.snapshots.fetchFor(() => {
    const checks = checkFilesOf(comparison.base, options);
    return { checks, undone: undoChecks({ ...comparison, changes }, checks, options) };
  });
  const taken = new Set(undone.map(({ change }) => change));
  const rest = changes.filter((change) => !taken.has(change));
  const all = [...undone, ...(await undoLooseChecks(git, commits, { ...comparison, changes: rest }, checks))];
  // A file or a link may stand where the base had a folder of checks.
  const folders = new Map(
    all.flatMap(({ change, role }) => foldersOf(change.path).map((folder) => [folder, role] as const)),
  );
  for (const change of rest) {
    const role = change.change === 'added' && folders.get(change.path);
    if (role) all.push({ change, role });
  }
  const changed = all.map(({ change: { path, change }, role }) => ({ path, role, change }));
  return {
    changed: changed.sort((a, b) => (a.path < b.path ? -1 : 1)),
    tree: await writeTree(git, commits.commit, all, options.scratchDir),
  };
}

function undoChecks(
  { changes, base, commit }: Comparison,
  checks: CheckFiles,
  options: LayBackOptions,
): Undo[] {
  const { reach } = checks;
  const named = globMatcher(options.checks);
  const seen = new Set(options.testFiles);
  // A package is new if its folder is, or if a gate runs its scripts and the base has none there.
  const packages = new Set(
    changes
      .filter(({ path, change }) => change === 'added' && checks.isManifest(path))
      .filter(
        ({ path }) =>
          !base.kind(posix.dirname(path)) || reach.entries.has(path) || base.list('.').length === 0,
      )
      .filter(({ path }) => !path.includes('node_modules/'))
      .map(({ path }) => posix.dirname(path)),
  );

  const undo = (change: Change, relock: boolean): Undo | undefined => {
    const { path } = change;
    const added = change.change === 'added';
    if (added && foldersOf(path).some((folder) => packages.has(folder))) return undefined;
    const role = isAttributesFile(path) && checks.runsTests ? 'settings' : checks.roleOf(path);
    const mixed = checks.mixedOf(path);
    if (added && (role === 'settings' || checks.shadows(path))) return { change, role: 'settings' };
    if (named(path) && !(added && checks.nameOf(path)))
      return { change, role: role ?? checks.nameOf(path) ?? mixed?.role ?? (isCode(path) ? 'test' : 'data') };
    if (role && !added) return { change, role };
    if (!mixed) return seen.has(path) && !added ? { change, role: 'test' } : undefined;
    if (added && mixed.role === 'test') return undefined;

    const [was = '', now = ''] = [base.read(path), commit.read(path)];
    const layBack = (text: string) =>
      unlessThrown(() => mixed.layBack(was, text, { path, base, reach, relock }));
    const laid = layBack(now);
    // The goal may be to mend a file that could not be read at the base.
    if (!laid) return layBack(was) && { change, role: mixed.role };
    if (laid.text === now) return undefined;
    const whole = laid.text === was || change.change === 'deleted' || change.now.mode === LINK;
    const unlocks = laid.unlocks || (change.change === 'deleted' && checks.isManifest(path));
    return { change, role: laid.role ?? mixed.role, text: whole ? undefined : laid.text, unlocks };
  };

  const first = changes.map((change) => undo(change, false));
  // A lock that records what was laid back no longer installs, so the base's lock and dependencies return.
  const unlocked = new Set<Checks | undefined>(
    first.flatMap((each) => (each?.unlocks ? checks.lockerOf(each.change.path) : [])),
  );
  const isLock = ({ path }: Change) => checks.lockerOf(path)?.locks?.test(path);
  const stale = new Set(
    changes
      .filter(isLock)
      .map(({ path }) => checks.lockerOf(path))
      .filter((each) => unlocked.has(each)),
  );
  return changes.flatMap((change, at) => {
    if (stale.size === 0 || !stale.has(checks.lockerOf(change.path))) return first[at] ?? [];
    return isLock(change) ? { change, role: 'settings' } : (undo(change, true) ?? []);
  });
}

/**
 * Data and helpers that no name gives away. Each is a check if only tests name it or its folder, and
 * one of them also loads the program: a test that loads nothing else has the file as its subject.
 */
async function undoLooseChecks(
  git: Git,
  commits: Commits,
  { changes, base, snapshots }: Comparison,
  checks: CheckFiles,
): Promise<Undo[]> {
  if (!checks.runsTests) return [];
  const loose = await snapshots.fetchFor(() =>
    changes.filter(
      ({ path, change }) =>
        change !== 'added' &&
        !checks.isManifest(path) &&
        (isCode(path) ? mayServeTests(path, base) : DATA_FILE.test(path) && !checks.lockerOf(path)),
    ),
  );
  if (loose.length === 0) return [];
  const folderOf = (path: string) => (isCode(path) ? '.' : posix.dirname(path));
  const namesOf = (list: Change[]) =>
    list
      .flatMap(({ path }) => [
        posix.parse(path)[isCode(path) ? 'name' : 'base'],
        posix.basename(folderOf(path)),
      ])
      .filter((name) => name !== '.');
  const namedIn = (file: string) => [
    ...referencesOf(base, file).map(({ path }) => path),
    ...foldersReadBy(base, file),
  ];
  const isIn = (names: Set<string>, path: string) => names.has(path) || names.has(`${folderOf(path)}/`);
  const isCheck = (path: string) => checks.nameOf(path) !== undefined || checks.reach.scripts.has(path);
  const candidates = new Set(loose.map(({ path }) => path));
  const isProgram = (path: string) => isCode(path) && !isCheck(path) && !candidates.has(path);
  const tests = [
    ...(await filesNaming(git, commits.base, namesOf(loose), TEST_PATHS)),
    ...checks.reach.scripts,
  ];
  const read = await snapshots.fetchFor(() =>
    tests.filter(isCheck).flatMap((test) => {
      const paths = namedIn(test);
      return /\.(go|rs)$/.test(test) || paths.some(isProgram) ? paths : [];
    }),
  );
  const inputs = new Set(read);
  const found = loose.filter(({ path }) => isIn(inputs, path));
  const users = (await filesNaming(git, commits.base, namesOf(found), [])).filter(isProgram);
  const used = new Set(await snapshots.fetchFor(() => users.flatMap(namedIn)));
  return found
    .filter(({ path }) => !isIn(used, path))
    .map((change) => ({ change, role: isCode(change.path) ? 'test' : 'data' }));
}

/** Code that only lists cases, or a helper that asserts. Any other that only tests load is the program. */
function mayServeTests(path: string, base: Files): boolean {
  if (/(^|[/._-])(cases|expected|golden|fixtures?)[/._-]/i.test(path))
    return !/=>|\b(function|def|lambda|class|func|fn)\b/.test(base.read(path) ?? '');
  return (
    /(^|[/._-])(helpers?|support|assert\w*|matchers?|harness|testing)[/._-]/i.test(path) &&
    !inSourceFolder(path) &&
    /\b(assert|expect)\b/.test(base.read(path) ?? '')
  );
}

async function writeTree(git: Git, commit: string, undone: Undo[], scratchDir: string): Promise<string> {
  if (undone.length === 0) return git.text(['rev-parse', `${commit}^{tree}`]);
  const entries: string[] = [];
  for (const { change, text } of undone) {
    const object =
      text === undefined
        ? undefined
        : await git.text(['hash-object', '-w', '--no-filters', '--stdin'], { input: text });
    entries.push(
      `${object ? `${change.now.mode} ${object}` : `${change.was.mode} ${change.was.object}`}\t${change.raw}`,
    );
  }
  mkdirSync(scratchDir, { recursive: true });
  return inTemporaryFolder(join(scratchDir, 'lay-back-'), async (dir) => {
    const staged = git.with({ GIT_INDEX_FILE: join(dir, 'index') });
    await staged.bytes(['read-tree', commit]);
    // Removals have the mode 0, and so come first.
    await staged.bytes(['update-index', '-z', '--index-info'], { input: nulTerminated(entries.sort()) });
    return staged.text(['write-tree']);
  });
}
