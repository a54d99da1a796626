/** The folder that a hidden gate lays over its checkout, read into the plan. */
import { lstatSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join, posix } from 'node:path';
import { type Problem, quote } from '../diagnostics.ts';
import type { Isolation } from '../plan.ts';
import type { SpecDraft } from '../read/draft.ts';
import { whyUnreadable } from '../read/source.ts';
import type { Path } from '../read/tree.ts';

export type HiddenFiles = NonNullable<Isolation['files']>;

const MAX_FILES = 5000;
const MAX_MEGABYTES = 20;

/** Undefined when the folder cannot be used, which is reported at `path`. */
export function readHiddenFiles(draft: SpecDraft, path: Path, folder: string): HiddenFiles | undefined {
  const root = draft.resolve(folder);
  const read = readFolder(root);
  if ('files' in read) return read.files;
  draft.error(path, {
    message: `Cannot use the folder ${quote(folder)}: ${read.message}.`,
    hint: read.hint ?? `The path is relative to the spec: ${root}`,
  });
  return undefined;
}

function readFolder(root: string): { files: HiddenFiles } | Problem {
  const files = new Map<string, HiddenFiles[string]>();
  let bytes = 0;
  try {
    const stats = statSync(root, { throwIfNoEntry: false });
    if (!stats) return { message: 'there is no such folder' };
    if (!stats.isDirectory()) {
      return { message: 'it is a file', hint: 'Name a folder that is laid out as the repository is.' };
    }
    for (const name of namesBelow(root, '')) {
      const entry = lstatSync(join(root, name));
      if (isGit(name)) return { message: `it holds ${quote(name)}`, hint: 'Name a folder below that one.' };
      // A link's target would give the gate away from a place that is not known to be held out.
      if (!entry.isFile()) {
        const what = entry.isSymbolicLink() ? 'a symbolic link' : 'not a regular file';
        return { message: `${quote(name)} is ${what}`, hint: 'Put a plain file in its place, or remove it.' };
      }
      bytes += entry.size;
      if (files.size === MAX_FILES || bytes > MAX_MEGABYTES * 1024 * 1024) {
        return {
          message: `it holds more than ${files.size === MAX_FILES ? `${MAX_FILES} files` : `${MAX_MEGABYTES} MB`}`,
          hint: 'Keep only the tests there. The command can read larger data from "$PAWL_SPEC_DIR".',
        };
      }
      const base64 = readFileSync(join(root, name), 'base64');
      files.set(name, { base64, executable: (entry.mode & 0o100) !== 0 });
    }
  } catch (error) {
    const { path = root } = error as NodeJS.ErrnoException;
    return { message: whyUnreadable(error), hint: `This could not be read: ${path}` };
  }
  return files.size === 0 ? { message: 'it holds no files' } : { files: Object.fromEntries(files) };
}

/** In a fixed order, so that the same files give the same plan. */
function* namesBelow(root: string, folder: string): Generator<string> {
  const entries = readdirSync(join(root, folder), { withFileTypes: true });
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const name = posix.join(folder, entry.name);
    if (entry.isDirectory() && !isGit(name)) yield* namesBelow(root, name);
    else yield name;
  }
}

function isGit(name: string): boolean {
  return posix.basename(name).toLowerCase() === '.git';
}
