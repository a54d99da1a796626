/** What a new spec can learn from the repository and the machine. It reads files, and runs none of the project's code. */

import { spawnSync } from 'node:child_process';
import { folderAt, toolchainOf } from '../../ecosystems/index.ts';
import { PawlError } from '../../protocol/errors.ts';
import { PROGRAM_RUNTIMES } from '../../spec/capabilities.ts';
import { globMatcher } from '../../spec/globs.ts';
import type { Values } from './catalogue.ts';

const CHECKLISTS = /^(todo|tasks|plan|@?fix_plan|implementation_plan|checklist)\.md$/i;

export interface Survey {
  root: string;
  values: Values;
  /** Those that are on PATH. */
  agents: string[];
  onGitHub: boolean;
}

export function survey(cwd: string): Survey | undefined {
  const root = git(cwd, 'rev-parse', '--show-toplevel');
  if (!root) return undefined;
  const folder = folderAt(root);
  const origin = git(root, 'config', '--get', 'remote.origin.url');
  return {
    root,
    values: {
      ...toolchainOf(folder),
      checklist: folder.names.find((name) => CHECKLISTS.test(name)) ?? 'TODO.md',
    },
    agents: PROGRAM_RUNTIMES.filter(isInstalled),
    onGitHub: origin !== '' && (/github|\.ghe\.com/i.test(origin) || Boolean(process.env.GITHUB_API_URL)),
  };
}

export function requireSurvey(cwd: string): Survey {
  const found = survey(cwd);
  if (found) return found;
  throw new PawlError(
    'bad-request',
    `${cwd} is not in a git repository. Go to your project's folder, or run \`git init\`.`,
  );
}

export function isInstalled(program: string): boolean {
  return spawnSync('/bin/sh', ['-c', 'command -v "$0"', program]).status === 0;
}

export function isVisibleToRuns(root: string, path: string): boolean {
  return !path.startsWith('../') && git(root, 'check-ignore', '--', `./${path}`) === '';
}

/** Whether any file that a run starts from is covered by `globs`. */
export function hasFiles(root: string, globs: string[]): boolean {
  const files = git(root, 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  return files.split('\0').some(globMatcher(globs));
}

/** What it prints, which is nothing when it fails. */
function git(cwd: string, ...args: string[]): string {
  const { stdout } = spawnSync('git', ['-c', 'core.fsmonitor=false', ...args], {
    cwd,
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
  });
  return stdout?.replace(/\n$/, '') ?? '';
}
