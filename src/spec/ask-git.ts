import { spawnSync } from 'node:child_process';

/** What git prints, which is nothing when it fails. For commands without a service, which run no program that a repository's settings name. */
export function askGit(cwd: string, ...args: string[]): string {
  const { stdout } = spawnSync('git', ['-c', 'core.fsmonitor=false', ...args], {
    cwd,
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
    timeout: 60_000,
  });
  return stdout?.replace(/\n$/, '') ?? '';
}
