import { existsSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';

export const PROJECT = join(import.meta.dirname, '../..');
export const CLI = join(PROJECT, 'dist/cli.js');

export function onPath(program) {
  return process.env.PATH.split(delimiter)
    .map((dir) => join(dir, program))
    .find(existsSync);
}

/** Built from nothing, so that no key or setting of this machine reaches an agent. */
export function bareEnvironment(variables) {
  const path = [dirname(process.execPath), dirname(onPath('git')), '/usr/bin', '/bin'];
  return {
    PATH: [...new Set(path)].join(delimiter),
    LANG: 'C.UTF-8',
    GIT_CONFIG_NOSYSTEM: '1',
    ...Object.fromEntries(Object.entries(variables ?? {}).filter(([, value]) => value !== undefined)),
  };
}

/** The path of a system program that a suite needs. Without it the suite is skipped loudly, and never in CI. */
export function systemProgram(...names) {
  const path = names.map(onPath).find(Boolean);
  if (!path && process.env.CI) throw new Error(`${names[0]} is not installed, and CI skips nothing.`);
  if (!path) console.warn(`\n*** SKIPPING the tests that need ${names[0]}: it is not installed. ***\n`);
  return path;
}
