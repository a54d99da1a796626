/** Where paths really lead, although they or a link's target may not exist yet. */
import { readlinkSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, resolve } from 'node:path';

/** Linux's own limit. */
const MAX_LINKS = 40;

/** A tool may tidy `link/..` away before it opens a path, or leave that to the system. */
export function destinations(path: string, root: string): (string | undefined)[] {
  return [followLinks(resolve(root, path)), followLinks(isAbsolute(path) ? path : `${root}/${path}`)];
}

/** Of an absolute path. Undefined for a loop. */
export function followLinks(path: string): string | undefined {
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
export function below(folder: string | undefined, path: string | undefined): string | undefined {
  if (folder === undefined || path === undefined) return undefined;
  const inner = relative(folder, path);
  return inner === '' || inner.split('/')[0] === '..' ? undefined : inner;
}
