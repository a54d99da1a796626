/** A folder's commands: those that `pawl init` writes, and the install that a run detects. */
import { shellWord } from '../protocol/text.ts';
import { type Call, callsIn, programOf } from './calls.ts';
import { ciOf } from './ci.ts';
import type { Ecosystem, Project, Toolchain } from './ecosystem.ts';
import { type Folder, filesOf } from './folder.ts';
import { type Commands, ECOSYSTEMS, reachOf } from './index.ts';
import { foldersOf } from './paths.ts';
import { isUtility } from './reach.ts';
import { inTurn, runIn, upFrom, workspaceOf } from './workspaces.ts';

const ANY_TESTS = ['**/{test,tests,spec,__tests__,*Tests}/**', '**/*[._]{test,spec}.*', '**/test_*'];
const LOCK_FILE = /[.-]lock(\.json|\.yaml|b)?$|^go\.sum$/;

function projectIn(folder: Folder, { detect, members }: Ecosystem): Project | undefined {
  return detect(folder, workspaceOf(folder, members));
}

function kindsIn(folder: Folder): (Project & { ecosystem: Ecosystem })[] {
  return ECOSYSTEMS.flatMap((ecosystem) => {
    const project = projectIn(folder, ecosystem);
    return project ? { ...project, ecosystem } : [];
  });
}

/** The folder of the project that `folder` is in: the nearest with a manifest, or else with tests, or the root. */
export function projectAround(folder: Folder): Folder {
  const above = upFrom(folder);
  return (
    above.find((each) => kindsIn(each).some(({ unmarked }) => !unmarked)) ??
    above.find((each) => kindsIn(each).some(({ test }) => test)) ??
    folder.root
  );
}

/** The first kind that has tests wins. One without them still lends its setup, as to a Makefile that tests it. */
export function toolchainOf(folder: Folder): { commands: Toolchain; setupNotes: string[]; notes: string[] } {
  const kinds = kindsIn(folder);
  const chosen = kinds.find(({ test }) => test) ?? kinds[0];
  const lender = chosen && 'setup' in chosen ? chosen : (kinds.find(({ test }) => !test) ?? chosen);
  const { test, tests = ANY_TESTS, coverage, measure, outdated, upgrade } = chosen ?? {};
  const { lint, leftOut } = lender ? lintOf(folder, lender.ecosystem, test) : { lint: '', leftOut: [] };
  return {
    commands: {
      test,
      setup: lender?.setup,
      lint: lint || undefined,
      tests,
      coverage,
      measure,
      outdated,
      upgrade,
    },
    setupNotes: lender?.note ? [lender.note] : [],
    notes: leftOut.map((line) => `CI runs \`${line}\`, which is not installed here, so no gate does.`),
  };
}

/** CI also runs scripts that check on their way to a release. */
const NAMED_AS_LINT = /type|lint|check|tsc|format|fmt|vet|clippy/;
const REWRITES = /^--(write|fix|apply|watch)/;

/** What CI runs in the folder, or at its workspace's root, to check types and style, and `test` does not. */
function lintOf(folder: Folder, ecosystem: Ecosystem, test = ''): { lint: string; leftOut: string[] } {
  const { linters, members, checks } = ecosystem;
  const files = filesOf(folder.root);
  const ci = ciOf(folder.root);
  const lineOf = (call: Call) => [programOf(call), ...call.words.slice(1)].join(' ');
  const lintsIn = (calls: Call[]) =>
    calls.filter((call) => linters?.test(lineOf(call))).map((call) => `${call.dir} ${lineOf(call)}`);
  const done = new Set(lintsIn(reachOf(files, { commands: [test], dir: folder.path }).calls));
  const found: string[] = [];
  const leftOut = new Set<string>();
  const root = workspaceOf(folder, members)?.root ?? folder;
  for (const place of root.path === folder.path ? [folder] : [folder, root]) {
    const { task, adapt, beforeLint } = projectIn(place, ecosystem) ?? {};
    const candidates = [
      ...ci.calls.filter(({ dir }) => dir === place.path).map(({ words }) => words),
      ...ci.words.map((word) => task?.(word) ?? []),
    ];
    const here: string[] = [];
    for (const words of candidates.filter((words) => !/[$`*]/.test(words.join()))) {
      const line = words.map(shellWord).join(' ');
      const reach = reachOf(files, { commands: [line], dir: place.path });
      const lints = lintsIn(reach.calls);
      const isDirect = words.some((_, at) => linters?.test(words.slice(at).join(' ')));
      if (lints.every((each) => done.has(each)) || !(isDirect || NAMED_AS_LINT.test(line))) continue;
      if (reach.calls.some((call) => call.words.some((word) => REWRITES.test(word)))) continue;
      if (reach.calls.some((call) => checks?.runners?.test(lineOf(call)))) continue;
      const command = adapt ? adapt(words) : place.isInstalled(words[0] ?? '') && line;
      if (command) here.push(command);
      else leftOut.add(line);
      if (command) for (const each of lints) done.add(each);
    }
    if (here.length > 0) found.push(runIn(folder, place, inTurn(beforeLint, ...here)));
  }
  return { lint: inTurn(...found), leftOut: [...leftOut] };
}

/** The programs that a command starts by name, and that are not on PATH. */
export function lackingFor(folder: Folder, command: string): string[] {
  const programs = callsIn(command, { dir: '.' })
    .filter((call) => !isUtility(call))
    .map(({ words: [program = ''] }) => program);
  return [...new Set(programs)].filter(
    (program) => /^[\w.-]+$/.test(program) && !folder.isInstalled(program),
  );
}

export interface Install {
  /** For `folder`. Empty if there is nothing to install, or nothing to do it with. */
  command: string;
  /** What the user should know of it. */
  notes: string[];
}

/** What must be installed in a new checkout for `commands` to run in `folder`, of what can be. */
export function installOf(folder: Folder, commands: string[], env?: Commands['env']): Install {
  const { calls, subjects, unknown } = reachOf(filesOf(folder.root), { commands, dir: folder.path, env });
  const used = [...calls.filter((call) => !isUtility(call)), ...unknown];
  const ownerOf = (call: Call) => ECOSYSTEMS.find(({ programs }) => programs?.test(programOf(call)));
  const notes = new Set<string>();
  const installs = ECOSYSTEMS.flatMap((ecosystem) => {
    const users = used.filter((call) => (ownerOf(call) ?? ecosystem) === ecosystem);
    const mayUse = users.length + subjects.size > 0;
    // With no project of this kind here, a gate may enter one, as `cd web && npm test` does.
    const entered = new Set(users.map(({ dir }) => dir).filter((dir) => !/^(\.\.(\/|$)|\/)/.test(dir)));
    const own = homeOf(folder, ecosystem);
    const homes = own ? [own] : [...entered].flatMap((dir) => homeOf(folder.root.at(dir), ecosystem) ?? []);
    const paths = new Set(homes.map(({ path }) => path));
    return [...paths]
      .filter((path) => path === '.' || !foldersOf(path).some((above) => paths.has(above)))
      .flatMap((path) => {
        const home = folder.root.at(path);
        const { setup: install = '', note } = projectIn(home, ecosystem) ?? {};
        if (!ecosystem.needsInstall({ install, calls, mayUse })) return [];
        const [lacking] = lackingFor(home, install);
        if (lacking) notes.add(`${lacking} is not on PATH, so the gates run without \`${install}\`.`);
        else if (note) notes.add(note);
        return lacking ? [] : runIn(folder, home, install);
      });
  });
  return { command: inTurn(...installs), notes: [...notes] };
}

/** Where the install for `folder` runs. A package with no lock file of its own may use the root's. */
function homeOf(folder: Folder, ecosystem: Ecosystem): Folder | undefined {
  const projects = upFrom(folder).filter((each) => projectIn(each, ecosystem)?.setup);
  const standsAlone = (each: Folder) =>
    workspaceOf(each, ecosystem.members) || each.names.some((name) => LOCK_FILE.test(name));
  return projects.find(standsAlone) ?? projects.at(-1);
}
