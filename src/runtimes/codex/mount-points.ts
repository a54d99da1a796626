/**
 * Codex's Linux sandbox makes empty folders in each writable root, to mount them read-only, and
 * leaves them behind when it is killed. A stray `.git` would look like a nested repository.
 */
import { existsSync } from 'node:fs';
import { rmdir } from 'node:fs/promises';
import { join } from 'node:path';

const NAMES = ['.git', '.agents', '.aws', '.codex'];

/** Call before the program starts. The function returned removes those that have appeared and are empty. */
export function watchMountPoints(roots: string[]): () => Promise<unknown> {
  const absent = roots
    .flatMap((root) => NAMES.map((name) => join(root, name)))
    .filter((path) => !existsSync(path));
  return () => Promise.allSettled(absent.map((path) => rmdir(path)));
}
