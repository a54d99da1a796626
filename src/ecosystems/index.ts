/** The table of ecosystems: all that Pawl knows of a kind of project is in that kind's entry. */
import { posix } from 'node:path';
import { callsIn } from './calls.ts';
import { cargo } from './cargo.ts';
import type { Ecosystem, Toolchain } from './ecosystem.ts';
import type { Folder } from './folder.ts';
import { go } from './go.ts';
import { node } from './node.ts';
import { others } from './others.ts';
import { python } from './python.ts';
import { recipes } from './recipes.ts';

export type { Ecosystem, Toolchain } from './ecosystem.ts';
export { type Folder, folderAt } from './folder.ts';

export const ECOSYSTEMS: Ecosystem[] = [node, go, cargo, python, others, recipes];

const ANY_TESTS = ['**/{test,tests,spec,__tests__,*Tests}/**', '**/*[._]{test,spec}.*', '**/test_*'];

/** They use nothing that a project installs. */
const UTILITIES = new Set(
  `: [ true false test exit set cd echo printf sleep cat head tail tee grep egrep rg sed awk cut tr sort uniq wc
   diff cmp ls find touch mkdir rm cp mv git jq curl date seq expr read export`.split(/\s+/),
);

/** The first kind that has tests wins. One without them still lends its setup, as to a Makefile that tests it. */
export function toolchainOf(folder: Folder): Toolchain {
  const kinds = ECOSYSTEMS.flatMap(({ detect }) => detect(folder) ?? []);
  const chosen = kinds.find(({ test }) => test);
  const setup = kinds.find(({ test }) => !test)?.setup;
  return { tests: ANY_TESTS, setup, ...(chosen ?? kinds[0]) };
}

/** What must be installed in a new checkout of `folder` for `commands` to run there, of what can be. */
export function installOf(folder: Folder, commands: string[]): string | undefined {
  const calls = commands.flatMap(callsIn);
  const programs = calls
    .map(({ words }) => posix.basename(words[0] ?? ''))
    .filter((name) => !UTILITIES.has(name));
  const ownerOf = (name: string) => ECOSYSTEMS.find((each) => each.programs?.test(name));
  const installs = ECOSYSTEMS.flatMap((ecosystem) => {
    const install = ecosystem.detect(folder)?.setup;
    if (!install || !folder.isInstalled(install.split(' ')[0] ?? '')) return [];
    const mayUse = programs.some((name) => (ownerOf(name) ?? ecosystem) === ecosystem);
    return ecosystem.needsInstall({ install, calls, mayUse }) ? install : [];
  });
  return installs.join(' && ') || undefined;
}
