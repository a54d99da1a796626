/** Finds the staged changes that a guard forbids, and what undoes each in the index. */
import { statSync } from 'node:fs';
import { unlessThrown } from '../../protocol/errors.ts';
import { type Git, LINK, nulTerminated, onDisk, type RawPath, readable } from './git.ts';
import { listTree } from './snapshots.ts';

export interface Guard {
  /** The commit whose files are protected. */
  base: string;
  /** `added` is for a path that the base does not have. */
  forbids(path: string, added: boolean): boolean;
  /** For a new file that git ignores, by a rule that the base lacks. */
  forbidsIgnored?(path: string): boolean;
  /** Whether a link to a folder, added at `path`, could make new files appear where they are forbidden. */
  forbidsFolderLink(path: string): boolean;
}

/** The same rules, for the submodule at `prefix`, which was at `base`. */
export function guardInside(guard: Guard, prefix: string, base: string): Guard {
  return {
    base,
    forbids: (path, added) => guard.forbids(prefix + path, added),
    forbidsFolderLink: (path) => guard.forbidsFolderLink(prefix + path),
  };
}

export interface Violation {
  path: RawPath;
  added: boolean;
  /** A line for `update-index --index-info` that puts the base's entry back. */
  undo: string;
}

/**
 * `links` gives the target of each link in the base: what a protected link leads to is protected
 * with it. `spareIndex` is a file that may be overwritten.
 */
export async function findViolations(
  git: Git,
  guard: Guard,
  links: Record<string, string>,
  spareIndex: string,
): Promise<Violation[]> {
  const staged = await git.differences('diff-index', '--cached', guard.base);
  const linkedTo = Object.entries(links).flatMap(([link, target]) =>
    guard.forbids(link, false) ? target : [],
  );
  const keeps = (name: string) =>
    guard.forbids(name, false) || linkedTo.some((target) => name === target || name.startsWith(`${target}/`));
  const violations: Violation[] = [];
  const attributeFiles: Violation[] = [];
  for (const { raw: path, change, was, now } of staged) {
    const name = readable(path);
    const added = change === 'added';
    const forbidden =
      (added ? guard.forbids(name, true) : keeps(name)) ||
      (now.mode === LINK && guard.forbidsFolderLink(name) && !leadsToFile(onDisk(git.cwd, path)));
    const violation = { path, added, undo: `${was.mode} ${was.object}\t${path}` };
    if (forbidden) violations.push(violation);
    if (isAttributesFile(path)) attributeFiles.push(violation);
  }
  if (attributeFiles.length === 0) return violations;

  const atBase = git.with({ GIT_INDEX_FILE: spareIndex });
  const [tree] = await Promise.all([listTree(git, guard.base), atBase.bytes(['read-tree', guard.base])]);
  const kept = tree.filter(({ path, mode }) => mode.startsWith('100') && keeps(readable(path)));
  const differing = await convertedDifferently(
    atBase,
    git,
    kept.map(({ path }) => path),
  );
  if (differing.size === 0) return violations;
  const converted = kept
    .filter(({ path }) => differing.has(path))
    .map(({ path, mode, object }) => ({ path, added: false, undo: `${mode} ${object}\t${path}` }));
  return [
    ...new Map([...violations, ...attributeFiles, ...converted].map((each) => [each.path, each])).values(),
  ];
}

function leadsToFile(link: Buffer): boolean {
  return unlessThrown(() => statSync(link).isFile()) ?? false;
}

/** By these, a `.gitattributes` can change what a file holds on disk, and leave its object as it is. */
const CONVERSIONS = ['eol', 'working-tree-encoding', 'filter', 'ident'];
/** Values that leave the bytes alone. */
const NEUTRAL = /^(unspecified|unset|lf)$/;

export function isAttributesFile(path: RawPath): boolean {
  return /(^|\/)\.gitattributes$/.test(path);
}

/** Those of `paths` that the attributes in one index would write to disk differently from those in the other. */
async function convertedDifferently(one: Git, other: Git, paths: RawPath[]): Promise<Set<RawPath>> {
  const read = (git: Git) =>
    git.fields(['check-attr', '--cached', '-z', '--stdin', ...CONVERSIONS], { input: nulTerminated(paths) });
  const [before, after] = await Promise.all([read(one), read(other)]);
  const differing = new Set<RawPath>();
  // Each answer is a path, an attribute and its value.
  for (let at = 0; at < before.length; at += 3) {
    const [was, is] = [before, after].map((fields) => fields[at + 2]?.replace(NEUTRAL, ''));
    if (was !== is) differing.add(before[at] ?? '');
  }
  return differing;
}
