/** What a user's checkout holds on disk at the paths that an update would change. */
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { inTemporaryFolder } from '../files.ts';
import { type Git, nulTerminated, onDisk, type RawPath, type Version } from './git.ts';
import { type Edit, editIndex } from './merge.ts';
import { ancestors } from './stage.ts';
import { fingerprint } from './swap.ts';

export interface OnDisk {
  version?: Version;
  /** The file's fingerprint, taken before git read it. */
  found?: string;
  /** The index has it, and says that it is off the disk, as in a sparse checkout. */
  hidden: boolean;
  /** The index tells git not to look at it. */
  skipped: boolean;
}

/**
 * Reads the files into git's index, which must be a copy. It goes by their content, whatever
 * ignore rules, `assume-unchanged` or times say.
 */
export async function readDisk(git: Git, paths: RawPath[]): Promise<Map<RawPath, OnDisk>> {
  const before = await entriesOf(git);
  const isNamedSo = exactNames(git.cwd, paths);
  const seen = paths.map((raw) => {
    const entry = before.get(raw);
    const found = isNamedSo(raw) ? fingerprint(git.cwd, raw) : undefined;
    const skipped = entry?.skipped ?? false;
    return { raw, entry, found, skipped, hidden: skipped && !found };
  });
  const present = seen.filter(({ found }) => found).map(({ raw }) => raw);
  await editIndex(
    git,
    seen.flatMap(({ raw, entry, found, hidden }) =>
      entry && !hidden ? { raw, was: entry.version, now: found ? entry.version : undefined } : [],
    ),
  );
  if (present.length > 0)
    await git.bytes(['update-index', '--add', '--remove', '--replace', '-z', '--stdin'], {
      input: nulTerminated(present),
    });
  const after = await entriesOf(git);
  return new Map(seen.map(({ raw, entry, ...rest }) => [raw, { ...rest, version: after.get(raw)?.version }]));
}

async function entriesOf(git: Git): Promise<Map<RawPath, { version: Version; skipped: boolean }>> {
  const lines = await git.fields(['ls-files', '-z', '-t', '--stage']);
  return new Map(
    lines.map((line) => {
      const [, tag, mode = '', object = '', path = ''] = /^(.) (\d+) (\w+) \d\t(.*)$/s.exec(line) ?? [];
      return [path, { version: { mode, object }, skipped: tag === 'S' }];
    }),
  );
}

/** Where case is ignored, a file that is renamed from `a` to `A` answers to both. */
function exactNames(root: string, paths: RawPath[]): (path: RawPath) => boolean {
  const spellings = new Map<RawPath, number>();
  for (const each of new Set(paths.flatMap((path) => [...ancestors(path), path])))
    spellings.set(each.toLowerCase(), (spellings.get(each.toLowerCase()) ?? 0) + 1);
  const isListed = (path: RawPath) =>
    !existsSync(onDisk(root, path)) ||
    readdirSync(onDisk(root, dirname(path)), 'latin1').includes(path.slice(path.lastIndexOf('/') + 1));
  return (path) =>
    [...ancestors(path), path].every((each) => spellings.get(each.toLowerCase()) === 1 || isListed(each));
}

/** Those of these new paths that a sparse checkout keeps off the disk. Git tells by checking out empty files. */
export async function outsideSparse(checkout: Git, paths: RawPath[]): Promise<RawPath[]> {
  if (paths.length === 0 || (await checkout.maybe(['config', '--bool', 'core.sparseCheckout'])) !== 'true')
    return [];
  return inTemporaryFolder(join(tmpdir(), 'pawl-sparse-'), async (dir) => {
    const files = join(dir, 'files');
    mkdirSync(files);
    const GIT_DIR = await checkout.text(['rev-parse', '--absolute-git-dir']);
    const withIndex = (name: string) =>
      checkout.with({ GIT_DIR, GIT_WORK_TREE: files, GIT_INDEX_FILE: join(dir, name) }, files);
    const [maker, git] = [withIndex('made'), withIndex('read')];
    const now = { mode: '100644', object: await git.text(['hash-object', '-w', '--stdin'], { input: '' }) };
    await editIndex(
      maker,
      paths.map((raw): Edit => ({ raw, now })),
    );
    await git.bytes(['read-tree', '-m', '-u', await maker.text(['write-tree'])]);
    return [...(await entriesOf(git))].filter(([, { skipped }]) => skipped).map(([path]) => path);
  });
}

/** Those that a filter stores in another form than they have on disk. */
export async function filteredAmong(git: Git, paths: RawPath[]): Promise<Set<RawPath>> {
  if (paths.length === 0) return new Set();
  const fields = await git.fields(['check-attr', '-z', '--stdin', 'filter'], { input: nulTerminated(paths) });
  return new Set(paths.filter((_, index) => !/^(unspecified|unset)$/.test(fields[index * 3 + 2] ?? '')));
}

const OPERATIONS = {
  'rebase-merge': 'a rebase',
  'rebase-apply': 'a rebase or `git am`',
  MERGE_HEAD: 'a merge',
  CHERRY_PICK_HEAD: 'a cherry-pick',
  REVERT_HEAD: 'a revert',
};

export function operationIn(gitDir: string): string | undefined {
  return Object.entries(OPERATIONS).find(([name]) => existsSync(join(gitDir, name)))?.[1];
}

/** What git is in the middle of, if anything. To abort it would take whatever came meanwhile along. */
export async function unfinishedOperation(git: Git): Promise<string | undefined> {
  const found = operationIn(await git.text(['rev-parse', '--absolute-git-dir']));
  return found ?? ((await git.text(['ls-files', '--unmerged'])) ? 'settling conflicts' : undefined);
}
