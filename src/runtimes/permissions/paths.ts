/** Matches paths against the globs of rules, by where they really lead, although they may not exist yet. */

import { readlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import picomatch from 'picomatch';
import { unlessThrown } from '../../protocol/errors.ts';
import { pathInside } from '../../system/files.ts';

/** Inside the worktree, and not git's own. */
export function isInWorkspace(path: string, root: string): boolean {
  return destinations(path, root).every((real) => {
    const inner = below(followLinks(root), real);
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
  const isScratch = (real: string | undefined) =>
    below(followLinks(root), real) === undefined &&
    temporaryFolders(env).some((folder) => below(folder, real) !== undefined);
  return isInWorkspace(path, root) || destinations(path, root).every(isScratch);
}

export function surelyMatches(path: string, glob: string, root: string): boolean {
  const { folder, patterns } = anchor(glob, root);
  const isMatch = picomatch(patterns, { dot: true });
  return destinations(path, root).every((real) => isMatch(below(followLinks(folder), real) ?? ''));
}

/** By the path's name as well as its destination, and in any case. A bare name matches outside the worktree too. */
export function mayMatch(path: string, glob: string, root: string): boolean {
  const { folder, patterns, floats } = anchor(glob, root);
  const isMatch = picomatch(patterns, { dot: true, nocase: true });
  const folders = [folder, followLinks(folder)];
  return [resolve(root, path), ...destinations(path, root)].some((real) => {
    const inner = folders.flatMap((each) => below(each, real) ?? []);
    const names = inner.length === 0 && floats ? [below('/', real) ?? ''] : inner;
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

/** Linux's own limit. */
const MAX_LINKS = 40;

/** A tool may tidy `link/..` away before it opens a path, or leave that to the system. */
function destinations(path: string, root: string): (string | undefined)[] {
  return [followLinks(resolve(root, path)), followLinks(isAbsolute(path) ? path : `${root}/${path}`)];
}

/** Of an absolute path. Undefined for a loop. */
export function followLinks(path: string): string | undefined {
  const ahead = path.split('/');
  let real = '/';
  let links = 0;
  for (let name = ahead.shift(); name !== undefined; name = ahead.shift()) {
    real = join(real, name);
    const target = unlessThrown(() => readlinkSync(real));
    if (target === undefined) continue;
    if (++links > MAX_LINKS) return undefined;
    real = isAbsolute(target) ? '/' : dirname(real);
    ahead.unshift(...target.split('/'));
  }
  return real;
}

/** The path from `folder`, if it is inside. */
export function below(folder: string | undefined, path: string | undefined): string | undefined {
  return folder === undefined || path === undefined ? undefined : pathInside(folder, path);
}
