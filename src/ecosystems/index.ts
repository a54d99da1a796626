/** The table of ecosystems: all that Pawl knows of a kind of project is in that kind's entry. */
import type { Files } from '../system/git/snapshots.ts';
import { resolve } from './calls.ts';
import { cargo } from './cargo.ts';
import { CheckFiles } from './checks.ts';
import type { Ecosystem } from './ecosystem.ts';
import { go } from './go.ts';
import { node } from './node.ts';
import { others } from './others.ts';
import { python } from './python.ts';
import { Reach } from './reach.ts';
import { recipes } from './recipes.ts';

export const ECOSYSTEMS: Ecosystem[] = [node, go, cargo, python, others, recipes];

export const RUNNERS = ECOSYSTEMS.flatMap(({ runners = [] }) => runners);

export interface Commands {
  commands: string[];
  /** Where they start, from the repository's root. */
  dir?: string;
  /** The spec's own variables, since one may hold a command. */
  env?: Record<string, string>;
}

/** What the commands go on to run in `files`. */
export function reachOf(files: Files, { commands, dir = '.', env }: Commands): Reach {
  const reach = new Reach(files, ECOSYSTEMS, env);
  for (const command of commands) reach.shell(command, { dir: resolve('.', dir) });
  return reach;
}

export function checkFilesOf(base: Files, gates: Commands): CheckFiles {
  const { dir = '.' } = gates;
  const reach = reachOf(base, gates);
  // A checkout is installed before any gate runs, and that runs the packages' hooks.
  if (reach.entries.size + reach.unknown.length > 0 || reach.names(/^node /))
    reach.shell('npm install', { dir: resolve('.', dir) });
  return new CheckFiles(reach, ECOSYSTEMS, resolve('.', dir));
}
