import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const root = join(import.meta.dirname, '..');

export function digestOf(paths) {
  const hash = createHash('sha256');
  for (const path of paths) hash.update(`${path}\0`).update(readFileSync(join(root, path)));
  return hash.digest('hex').slice(0, 16);
}

/** Changes whenever a build would. The lock file counts, since packages are bundled. */
export function sourceDigest() {
  const sources = readdirSync(join(root, 'src'), { recursive: true }).filter((path) => /\.\w+$/.test(path));
  const settings = ['package.json', 'package-lock.json', 'scripts/build.js', 'scripts/code-cache.js'];
  return digestOf([...sources.sort().map((path) => join('src', path)), ...settings]);
}

export function isBuilt() {
  const record = join(root, 'dist/build.json');
  return existsSync(record) && JSON.parse(readFileSync(record, 'utf8')).source === sourceDigest();
}
