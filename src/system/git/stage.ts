/** Brings an index of Pawl's own into line with the files on disk. */
import { type Git, nulTerminated, type RawPath } from './git.ts';

export interface Changes {
  /** Changed or deleted since the index was written. */
  tracked: RawPath[];
  /** Not in the index and not ignored. A nested repository is one entry, ending in a slash. */
  untracked: RawPath[];
}

export interface Scan {
  /** The `ls-files` options that name the ignore rules. */
  ignore: string[];
  /** There are so many files that two processes at once are faster than one. */
  large?: boolean;
}

/**
 * Sees each repository's changed paths, deleted ones too, before any is stored, and may edit the files.
 * `git.cwd` is its folder, `base` its commit in the run's base, and `prefix` its path with a slash, or ''.
 * It may instead stage some itself, and gives those.
 */
export type Screen = (
  repository: { git: Git; base: string; prefix: string },
  paths: RawPath[],
) => Promise<RawPath[] | undefined>;

export async function listChanges(git: Git, { ignore, large }: Scan): Promise<Changes> {
  const parts = large ? [['--modified'], ['--others']] : [['--modified', '--others']];
  const list = (part: string[]) => git.fields(['ls-files', '-z', '-t', ...part, ...ignore]);
  const entries = (await Promise.all(parts.map(list))).flat();
  const paths = (untracked: boolean) => [
    ...new Set(entries.filter((entry) => entry.startsWith('?') === untracked).map((entry) => entry.slice(2))),
  ];
  return { tracked: paths(false), untracked: paths(true) };
}

/** Stages every change that `wanted` accepts, nested repositories as plain files. Returns their paths. */
export function stageChanges(git: Git, scan: Scan, wanted: (path: RawPath) => boolean): Promise<RawPath[]> {
  return stageListed(git, () => listChanges(git, scan), wanted);
}

/** As {@link stageChanges}, of what `list` finds. `before` sees the paths before any is stored. */
export async function stageListed(
  git: Git,
  list: () => Promise<Changes>,
  wanted: (path: RawPath) => boolean,
  before?: (paths: RawPath[]) => ReturnType<Screen>,
): Promise<RawPath[]> {
  const opened = new Set<RawPath>();
  for (;;) {
    const { tracked, untracked } = await list();
    const nested = untracked.filter((path) => path.endsWith('/') && wanted(path) && !opened.has(path));
    if (nested.length > 0) {
      for (const path of nested) opened.add(path);
      await openAsFolders(git, nested);
      continue;
    }
    const added = new Set(untracked.filter((path) => !path.endsWith('/') && wanted(path)));
    // When a folder has become a file or a link, adding that drops the folder's entries; naming them too is an error.
    const changed = tracked.filter(
      (path) => wanted(path) && !ancestors(path).some((parent) => added.has(parent)),
    );
    const paths = [...changed, ...added];
    if (paths.length > 0) {
      const staged = new Set(await before?.(paths.filter((path) => !path.endsWith(PLACEHOLDER))));
      await git.bytes(['update-index', '--add', '--remove', '--replace', '-z', '--stdin'], {
        input: nulTerminated(paths.filter((path) => !staged.has(path))),
      });
    }
    return paths.filter((path) => !path.endsWith(PLACEHOLDER));
  }
}

const PLACEHOLDER = '.pawl-placeholder';

/** Git looks inside a nested repository once the index has an entry there. The entry then goes, as a deleted file. */
export async function openAsFolders(git: Git, dirs: RawPath[]): Promise<void> {
  const blob = await git.text(['hash-object', '-w', '--stdin'], { input: '' });
  const entries = dirs.map((dir) => `100644 ${blob}\t${dir}${PLACEHOLDER}`);
  await git.bytes(['update-index', '--add', '--replace', '-z', '--index-info'], {
    input: nulTerminated(entries),
  });
}

export function ancestors(path: RawPath): RawPath[] {
  const parts = path.split('/').slice(0, -1);
  return parts.map((_, index) => parts.slice(0, index + 1).join('/'));
}
