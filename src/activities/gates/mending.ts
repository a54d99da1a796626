/** What an acting judge has changed of the files that it was to try as they are. */

import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ECOSYSTEMS } from '../../ecosystems/index.ts';
import { digestOf } from '../../protocol/digest.ts';
import { unlessThrown } from '../../protocol/errors.ts';
import type { Worktree } from '../../system/git/worktree.ts';

/** Beside those of the ecosystems that Pawl knows. */
const LOCKS =
  /\.lock$|(^|\/)(go(\.work)?\.sum|packages\.lock\.json|Package\.resolved|\.terraform\.lock\.hcl)$|\.lockfile$/;
const BUILT =
  /(^|\/)(dist|build|out|target|coverage|_site|\.next|node_modules|__pycache__|(__)?generated(__)?|[^/]+\.egg-info)\/|\.(min\.(js|css)|(js|css)\.map|tsbuildinfo|pyc)$|[._](generated|gen|pb)\.\w+$|(^|\/)next-env\.d\.ts$/;

/**
 * Call before the judge begins. The function that it gives names the tracked files whose content has changed
 * since. An install rewrites lock files and a build its output, so those do not count, unless that output is
 * among the `work`.
 */
export async function watchFiles(checkout: Worktree, work: string[]): Promise<() => Promise<string[]>> {
  const contentOf = (path: string) => {
    const file = join(checkout.path, path);
    return unlessThrown(() => (statSync(file).isFile() ? digestOf(readFileSync(file)) : undefined));
  };
  // An install also makes a package's programs executable.
  const edited = () =>
    checkout.inEach(({ own }) => own.fields(['-c', 'core.fileMode=false', 'ls-files', '-z', '--modified']));
  // Setup may have changed some already.
  const before = new Map([...work, ...(await edited())].map((path) => [path, contentOf(path)]));
  const isLock = (path: string) =>
    LOCKS.test(path) || ECOSYSTEMS.some(({ checks }) => checks?.locks?.test(path));
  return async () =>
    [...new Set([...before.keys(), ...(await edited())])]
      .filter((path) => !before.has(path) || before.get(path) !== contentOf(path))
      .filter((path) => !isLock(path) && (work.includes(path) || !BUILT.test(path)));
}
