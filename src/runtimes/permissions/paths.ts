/** Matches paths against the globs of rules, by where the paths really lead. */
import { readlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join, relative, resolve } from 'node:path';
import picomatch from 'picomatch';

/** Linux's own limit. */
const MAX_LINKS = 40;

/** Inside the worktree, and not git's own. */
export function isInWorkspace(path: string, root: string): boolean {
  return destinations(path, root).every((place) => {
    const inner = below(followLinks(root), place);
    return inner !== undefined && !inner.toLowerCase().split('/').includes('.git');
  });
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

/** A tool may tidy `link/..` away before it opens a path, or leave that to the system. */
function destinations(path: string, root: string): (string | undefined)[] {
  return [followLinks(resolve(root, path)), followLinks(isAbsolute(path) ? path : `${root}/${path}`)];
}

/** Where an absolute path leads, though it or a link's target does not exist yet. Undefined for a loop. */
function followLinks(path: string): string | undefined {
  const ahead = path.split('/');
  let place = '/';
  let links = 0;
  for (let name = ahead.shift(); name !== undefined; name = ahead.shift()) {
    place = join(place, name);
    const target = linkTarget(place);
    if (target === undefined) continue;
    if (++links > MAX_LINKS) return undefined;
    place = isAbsolute(target) ? '/' : dirname(place);
    ahead.unshift(...target.split('/'));
  }
  return place;
}

function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}

/** The path from `folder`, if it is inside. */
function below(folder: string | undefined, path: string | undefined): string | undefined {
  if (folder === undefined || path === undefined) return undefined;
  const inner = relative(folder, path);
  return inner === '' || inner.split('/')[0] === '..' ? undefined : inner;
}
