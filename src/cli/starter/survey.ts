/** What a new spec can learn from the repository and the machine. It reads files, and runs none of the project's code. */

import { posix } from 'node:path';
import { type Folder, folderAt } from '../../ecosystems/folder.ts';
import { lackingFor, projectAround, toolchainOf } from '../../ecosystems/toolchain.ts';
import { PawlError } from '../../protocol/errors.ts';
import { askGit } from '../../spec/ask-git.ts';
import { PROGRAM_RUNTIMES } from '../../spec/capabilities.ts';
import { globMatcher } from '../../spec/globs.ts';
import type { Values } from './catalogue.ts';

const CHECKLISTS = /^(todo|tasks|plan|@?fix_plan|implementation_plan|checklist)\.md$/i;
const FORGE = /github|\.ghe\.com|gitlab\.com|gitea\.com|codeberg\.org/i;
const SERVERS = ['GITHUB_API_URL', 'GITLAB_HOST', 'GITEA_HOST'];

export interface Survey {
  root: string;
  /** The project's, which is where commands run. */
  folder: Folder;
  values: Values;
  /** True only of the setup that was detected. */
  setupNotes: string[];
  notes: string[];
  /** Those that are on PATH. */
  agents: string[];
  /** By the looks of origin. */
  onForge: boolean;
}

/** `dir` names the project's folder, from the root. Without it, that is the project around `cwd`. */
export function survey(cwd: string, dir?: string): Survey | undefined {
  const root = askGit(cwd, 'rev-parse', '--show-toplevel');
  if (!root) return undefined;
  const top = folderAt(root);
  const folder =
    dir === undefined
      ? projectAround(visibleFolder(top.at(askGit(cwd, 'rev-parse', '--show-prefix')), root))
      : top.at(dir);
  if (
    dir !== undefined &&
    (posix.isAbsolute(dir) || visibleFolder(folder, root) !== folder || folder.names.length === 0)
  )
    throw new PawlError(
      'bad-request',
      `A run would find no folder ${dir}. Give dir as a path from the repository's root, such as packages/web.`,
    );
  const { commands, setupNotes, notes } = toolchainOf(folder);
  const origins =
    askGit(root, 'config', '--get', 'remote.origin.url') + askGit(root, 'remote', 'get-url', 'origin');
  const [checklist = posix.join(folder.path, 'TODO.md')] = [folder, top].flatMap(({ path, names }) =>
    names.filter((name) => CHECKLISTS.test(name)).map((name) => posix.join(path, name)),
  );
  const within = folder.path === '.' ? '' : `${folder.path.replace(/[*?[\]{}!]/g, '\\$&')}/`;
  return {
    root,
    folder,
    values: { ...commands, tests: commands.tests?.map((glob) => within + glob), checklist },
    setupNotes,
    notes,
    agents: PROGRAM_RUNTIMES.filter(folder.isInstalled),
    onForge: origins !== '' && (FORGE.test(origins) || SERVERS.some((name) => process.env[name])),
  };
}

/** No worktree has a folder that git ignores, such as a package in node_modules. */
function visibleFolder(folder: Folder, root: string): Folder {
  if (folder.path === '.' || isVisibleToRuns(root, `${folder.path}/`)) return folder;
  return folder.path.startsWith('..') ? folder.root : visibleFolder(folder.at('..'), root);
}

export function requireSurvey(cwd: string, dir?: string): Survey {
  const found = survey(cwd, dir);
  if (found) return found;
  throw new PawlError(
    'bad-request',
    `${cwd} is not in a git repository. Go to your project's folder, or run \`git init\`.`,
  );
}

/** A note for each program that these commands start, and that is not there. */
export function lackingPrograms({ folder }: Survey, commands: (string | undefined)[]): string[] {
  const programs = new Set(commands.flatMap((command) => lackingFor(folder, command ?? '')));
  return [...programs].map((program) => `${program} is not on PATH. Install it before a run.`);
}

export function isVisibleToRuns(root: string, path: string): boolean {
  return !path.startsWith('../') && askGit(root, 'check-ignore', '--', `./${path}`) === '';
}

/** Whether any file that a run starts from is covered by `globs`. */
export function hasFiles(root: string, globs: string[]): boolean {
  const files = askGit(root, 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  return files.split('\0').some(globMatcher(globs));
}
