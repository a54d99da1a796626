/** Reads a file that an agent may have made: it could be a link to anywhere, a pipe, or enormous. */
import { readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { messageOf } from '../../protocol/errors.ts';
import { pathInside } from '../../system/files.ts';
import type { Workdir } from '../workspace/workspace.ts';

const MAX_BYTES = 64 * 2 ** 20;

type Refusal = { ok: false; reason: string };

/** The path itself, if its folder exists and really lies in the checkout. */
export function fileWithin({ root }: Workdir, path: string): string | undefined {
  try {
    const file = join(realpathSync(dirname(join(root, path))), basename(path));
    return pathInside(realpathSync(root), file) && file;
  } catch {
    return undefined;
  }
}

export function bytesWithin({ root }: Workdir, path: string): { ok: true; bytes: Buffer } | Refusal {
  try {
    const file = realpathSync(join(root, path));
    if (!pathInside(realpathSync(root), file))
      return { ok: false, reason: 'it is a link that leads out of the worktree' };
    const stats = statSync(file);
    if (!stats.isFile()) return { ok: false, reason: 'it is not a plain file' };
    return stats.size > MAX_BYTES
      ? { ok: false, reason: 'it is over 64 MB' }
      : { ok: true, bytes: readFileSync(file) };
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    return {
      ok: false,
      reason: code === 'ENOENT' || code === 'ENOTDIR' ? 'it does not exist' : messageOf(error),
    };
  }
}
