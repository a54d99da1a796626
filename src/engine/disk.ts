/** A full disk cannot be recorded, so whoever asks is told as they ask. */
import { PawlError } from '../protocol/errors.ts';
import type { Home } from '../protocol/home.ts';
import { isFull } from '../system/files.ts';

/** Undefined while there is room. */
export function fullDisk({ path }: Home): PawlError | undefined {
  if (!isFull(path)) return undefined;
  return new PawlError(
    'unavailable',
    `The disk is full, so Pawl can record nothing in ${path}. Free some space (\`pawl gc\` may help). ` +
      'Each live run then goes on, or ends so that `pawl rerun` can continue it.',
  );
}
