/** Finds the staged changes that a guard forbids, and what undoes each in the index. */
import { statSync } from 'node:fs';
import { type Git, onDisk, type RawPath, readable } from './git.ts';

export interface Guard {
  /** The commit whose files are protected. */
  base: string;
  /** `added` is for a path that the base does not have. */
  forbids(path: string, added: boolean): boolean;
  /** Whether a link to a folder, added at `path`, could make new files appear where they are forbidden. */
  forbidsFolderLink(path: string): boolean;
}

export interface Violation {
  path: RawPath;
  added: boolean;
  /** A line for `update-index --index-info` that puts the base's entry back. */
  undo: string;
}

const LINK = '120000';

/** `links` gives the target of each link in the base: what a protected link leads to is protected with it. */
export async function findViolations(
  git: Git,
  guard: Guard,
  links: Record<string, string>,
): Promise<Violation[]> {
  const fields = await git.fields([
    'diff-index',
    '--cached',
    '--raw',
    '-z',
    '--no-renames',
    '--no-abbrev',
    guard.base,
  ]);
  const linkedTo = Object.entries(links).flatMap(([link, target]) =>
    guard.forbids(link, false) ? target : [],
  );
  const violations: Violation[] = [];
  for (let at = 0; at < fields.length; at += 2) {
    const [oldMode, newMode, oldObject, , status] = (fields[at] ?? '').slice(1).split(' ');
    const path = fields[at + 1] ?? '';
    const name = readable(path);
    const added = status === 'A';
    const forbidden =
      guard.forbids(name, added) ||
      (!added && linkedTo.some((target) => name === target || name.startsWith(`${target}/`))) ||
      (newMode === LINK && guard.forbidsFolderLink(name) && !leadsToFile(onDisk(git.cwd, path)));
    if (forbidden) violations.push({ path, added, undo: `${oldMode} ${oldObject}\t${path}` });
  }
  return violations;
}

function leadsToFile(link: Buffer): boolean {
  try {
    return statSync(link).isFile();
  } catch {
    return false;
  }
}
