/** A workspace: packages that share one install and one lock file. */
import { posix } from 'node:path';
import picomatch from 'picomatch';
import { shellWord } from '../protocol/text.ts';
import { type Folder, filesOf } from './folder.ts';
import { expandGlob } from './paths.ts';

export interface Workspace {
  root: Folder;
  /** The root is not among them. */
  members: Folder[];
}

/** From the folder itself up to the repository's root. */
export function upFrom(folder: Folder): Folder[] {
  return folder.path === '.' ? [folder] : [folder, ...upFrom(folder.at('..'))];
}

/** The workspace of which `folder` is the root or a member. */
export function workspaceOf(
  folder: Folder,
  membersOf: ((root: Folder) => Folder[]) | undefined,
): Workspace | undefined {
  for (const root of upFrom(folder)) {
    const members = (membersOf?.(root) ?? []).filter(({ path }) => path !== root.path);
    if (root === folder ? members.length > 0 : members.some(({ path }) => path === folder.path))
      return { root, members };
  }
  return undefined;
}

/** The folders that `globs` name and that hold `manifest`. A glob that starts with `!` takes some away. */
export function packagesIn(root: Folder, globs: string[], manifest: string): Folder[] {
  const left = globs.flatMap((glob) => (glob.startsWith('!') ? posix.join(glob.slice(1), manifest) : []));
  const paths = globs
    .filter((glob) => !glob.startsWith('!'))
    .flatMap((glob) => expandGlob(filesOf(root), '.', `${glob}/${manifest}`))
    .filter((path) => !left.some((glob) => picomatch.isMatch(path, glob)));
  return [...new Set(paths)].map((path) => root.at(posix.dirname(path)));
}

/** The way from one folder to another, or to a path in it. No program takes it for an option or a name. */
export function pathTo(from: Folder, to: Folder, inner = '.'): string {
  const path = posix.relative(`/${from.path}`, posix.join('/', to.path, inner)) || '.';
  return /^\.\.?(\/|$)/.test(path) ? path : `./${path}`;
}

/** A command for the folder `from`, that runs `command` in `to`. */
export function runIn(from: Folder, to: Folder, command: string): string {
  return from.path === to.path ? command : `(cd ${shellWord(pathTo(from, to))} && ${command})`;
}

export function inTurn(...commands: (string | undefined)[]): string {
  return commands.filter(Boolean).join(' && ');
}
