/** The last release, built from this repository's history. */
import { execFileSync, spawnSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT } from './environment.js';
import { scratchDir } from './project.js';

export const RELEASE = { version: '0.1.0', commit: '968297a4293c631bd08524ac9d1628d3fc7f4097' };

/** A shallow clone lacks it. Its tests are then skipped loudly, and never in CI. */
export function hasRelease() {
  if (spawnSync('git', ['cat-file', '-e', RELEASE.commit], { cwd: PROJECT }).status === 0) return true;
  const problem = `this clone lacks the commit of ${RELEASE.version}. Run \`git fetch --unshallow\``;
  if (process.env.CI) throw new Error(`CI skips nothing, and ${problem}.`);
  console.warn(`\n*** SKIPPING the tests of an upgrade: ${problem}. ***\n`);
  return false;
}

/** The path of its CLI. It uses today's packages, which must therefore still include its own. */
export function buildRelease() {
  const dir = scratchDir();
  const archive = join(dir, 'release.tar');
  execFileSync('git', ['archive', '--output', archive, RELEASE.commit], { cwd: PROJECT });
  execFileSync('tar', ['-xf', archive], { cwd: dir });
  symlinkSync(join(PROJECT, 'node_modules'), join(dir, 'node_modules'));
  execFileSync(process.execPath, ['scripts/build.js'], { cwd: dir });
  return join(dir, 'dist/cli.js');
}
