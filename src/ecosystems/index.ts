/** The table of ecosystems: all that Pawl knows of a kind of project is in that kind's entry. */
import type { Files } from '../system/git/snapshots.ts';
import { quote } from '../system/supervisor.ts';
import { type Call, programOf, resolve } from './calls.ts';
import { cargo } from './cargo.ts';
import { CheckFiles } from './checks.ts';
import type { Ecosystem, Toolchain } from './ecosystem.ts';
import { type Folder, filesOf } from './folder.ts';
import { go } from './go.ts';
import { node } from './node.ts';
import { others } from './others.ts';
import { foldersOf } from './paths.ts';
import { python } from './python.ts';
import { isUtility, Reach } from './reach.ts';
import { recipes } from './recipes.ts';

export type { Ecosystem, Toolchain } from './ecosystem.ts';
export { type Folder, folderAt } from './folder.ts';

export const ECOSYSTEMS: Ecosystem[] = [node, go, cargo, python, others, recipes];

export const RUNNERS = ECOSYSTEMS.flatMap(({ runners = [] }) => runners);

const ANY_TESTS = ['**/{test,tests,spec,__tests__,*Tests}/**', '**/*[._]{test,spec}.*', '**/test_*'];

/** The first kind that has tests wins. One without them still lends its setup, as to a Makefile that tests it. */
export function toolchainOf(folder: Folder): Toolchain {
  const kinds = ECOSYSTEMS.flatMap(({ detect }) => detect(folder) ?? []);
  const chosen = kinds.find(({ test }) => test);
  const setup = kinds.find(({ test }) => !test)?.setup;
  return { tests: ANY_TESTS, setup, ...(chosen ?? kinds[0]) };
}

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

/** What must be installed in a new checkout of `folder` for `commands` to run there, of what can be. */
export function installOf(folder: Folder, commands: string[], env?: Commands['env']): string | undefined {
  const { calls, subjects, unknown } = reachOf(filesOf(folder), { commands, env });
  const used = [...calls.filter((call) => !isUtility(call)), ...unknown];
  const ownerOf = (call: Call) => ECOSYSTEMS.find(({ programs }) => programs?.test(programOf(call)));
  const installs = ECOSYSTEMS.flatMap((ecosystem) => {
    const users = used.filter((call) => (ownerOf(call) ?? ecosystem) === ecosystem);
    const installIn = (dir: string) => {
      const install = ecosystem.detect(dir === '.' ? folder : folder.at(dir))?.setup;
      if (!install || !folder.isInstalled(install.split(' ')[0] ?? '')) return undefined;
      const mayUse = users.length + subjects.size > 0;
      return ecosystem.needsInstall({ install, calls, mayUse }) ? install : undefined;
    };
    if (ecosystem.detect(folder)?.setup) return installIn('.') ?? [];
    // With no project of this kind at the top, a gate may enter one, as `cd web && npm test` does.
    const entered = new Set(users.map(({ dir }) => dir).filter((dir) => !/^(\.\.?(\/|$)|\/)/.test(dir)));
    return [...entered]
      .filter((dir) => !foldersOf(dir).some((above) => entered.has(above)))
      .flatMap((dir) => {
        const install = installIn(dir);
        return install ? `(cd ${quote(`./${dir}`)} && ${install})` : [];
      });
  });
  return installs.join(' && ') || undefined;
}
