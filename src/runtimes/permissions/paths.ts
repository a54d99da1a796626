/** Matches paths against the globs of rules, by where the paths really lead. */
import { homedir } from 'node:os';
import { isAbsolute, resolve } from 'node:path';
import picomatch from 'picomatch';
import { below, destinations, followLinks } from '../paths.ts';

/** Inside the worktree, and not git's own. */
export function isInWorkspace(path: string, root: string): boolean {
  return destinations(path, root).every((place) => {
    const inner = below(followLinks(root), place);
    return inner !== undefined && !inner.toLowerCase().split('/').includes('.git');
  });
}

/** Where an agent may keep scratch files. Models write to /tmp whatever TMPDIR says. */
export function temporaryFolders({ TMPDIR = '' }: Record<string, string>): string[] {
  const named = ['/tmp', TMPDIR].filter(isAbsolute).map((folder) => resolve(folder));
  const folders = named.flatMap((folder) => [folder, followLinks(folder) ?? folder]);
  return [...new Set(folders)].filter((folder) => folder !== '/');
}

/** What `permissions: workspace` opens to an edit tool: the workspace, and the temporary folders around or beside it. */
export function isOpenToEdits(path: string, root: string, env: Record<string, string>): boolean {
  const isScratch = (place: string | undefined) =>
    below(followLinks(root), place) === undefined &&
    temporaryFolders(env).some((folder) => below(folder, place) !== undefined);
  return isInWorkspace(path, root) || destinations(path, root).every(isScratch);
}

export function surelyMatches(path: string, glob: string, root: string): boolean {
  const { folder, patterns } = anchor(glob, root);
  const isMatch = picomatch(patterns, { dot: true });
  return destinations(path, root).every((place) => isMatch(below(followLinks(folder), place) ?? ''));
}

/** By the path's name as well as its destination, and in any case. A bare name matches outside the worktree too. */
export function mayMatch(path: string, glob: string, root: string): boolean {
  const { folder, patterns, floats } = anchor(glob, root);
  const isMatch = picomatch(patterns, { dot: true, nocase: true });
  const folders = [folder, followLinks(folder)];
  return [resolve(root, path), ...destinations(path, root)].some((place) => {
    const inner = folders.flatMap((each) => below(each, place) ?? []);
    const names = inner.length === 0 && floats ? [below('/', place) ?? ''] : inner;
    return names.some((name) => isMatch(name));
  });
}

/** As in .gitignore: a name without a slash floats to any depth, and a folder stands for all that is in it. */
function anchor(glob: string, root: string) {
  const [, prefix = '', rest = ''] = /^(\/\/|~\/|\.?\/)?(.*?)\/*$/s.exec(glob) ?? [];
  const folder = { '//': '/', '~/': homedir() }[prefix] ?? root;
  const floats = prefix === '' && (!rest.includes('/') || rest.startsWith('**/'));
  // In a path such as `app/(shop)/+page.ts` these are only characters.
  const escaped =
    rest === '' || rest === '.' ? '**' : rest.replace(/[()|+!]/g, '\\$&').replaceAll('[\\!', '[^');
  const pattern = floats ? `**/${escaped}` : escaped;
  return { folder, floats, patterns: [pattern, `${pattern}/**`] };
}
