/** The files in which a user's checkout keeps its secrets. A worktree has its own of those that are committed or copied. */
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { entriesOf } from '../redirect/files.ts';

const DOTENV = /^\.(env(\.(?!example$|sample$|template$).+)?|envrc|dev\.vars)$/;
const NOT_OWN = /^(\..*|node_modules|vendor|target|venv)$/;
/** Nearest first, which reaches a monorepo's packages. */
const MOST_FOLDERS = 500;

/** Every command asks, so a search holds for a minute. */
const found = new LRUCache<string, string[]>({ max: 100, ttl: 60_000 });

export function dotenvFilesIn(root: string): string[] {
  const known = found.get(root);
  if (known) return known;
  const files: string[] = [];
  const folders = [root];
  for (const folder of folders)
    for (const entry of entriesOf(folder)) {
      if (DOTENV.test(entry.name)) files.push(join(folder, entry.name));
      else if (entry.isDirectory() && !NOT_OWN.test(entry.name) && folders.length < MOST_FOLDERS)
        folders.push(join(folder, entry.name));
    }
  found.set(root, files);
  return files;
}
