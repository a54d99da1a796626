import { lstat, realpath } from 'node:fs/promises';
import { basename, dirname, join, sep } from 'node:path';

/** The real place of a path that need not exist yet. Throws for a link that leads nowhere. */
export async function followLinks(path: string): Promise<string> {
  const exists = await lstat(path).catch(() => false);
  return exists ? realpath(path) : join(await followLinks(dirname(path)), basename(path));
}

/** Whether writing to `path` would change something below `root`, links followed. */
export async function leadsInside(root: string, path: string): Promise<boolean> {
  try {
    return (await followLinks(path)).startsWith((await realpath(root)) + sep);
  } catch {
    return false;
  }
}
