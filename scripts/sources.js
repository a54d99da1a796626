import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const root = join(import.meta.dirname, '..');

export function digestOf(paths) {
  const hash = createHash('sha256');
  for (const path of paths) hash.update(`${path}\0`).update(readFileSync(join(root, path)));
  return hash.digest('hex').slice(0, 16);
}

/** Changes whenever a build would. */
export function sourceDigest() {
  const sources = readdirSync(join(root, 'src'), { recursive: true }).filter((path) => /\.\w+$/.test(path));
  return digestOf([...sources.sort().map((path) => join('src', path)), 'package.json', 'scripts/build.js']);
}
