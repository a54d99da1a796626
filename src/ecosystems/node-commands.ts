/** The commands of a project that has a package.json. */

import { posix } from 'node:path';
import * as z from 'zod';
import { unlessThrown } from '../protocol/errors.ts';
import { shellWord } from '../protocol/text.ts';
import type { Project } from './ecosystem.ts';
import { type Folder, filesOf } from './folder.ts';
import { type Manager, managerOf } from './node-managers.ts';
import { followNode, workspaceGlobs } from './node-scripts.ts';
import { Reach } from './reach.ts';
import { inTurn, packagesIn, pathTo, runIn, upFrom, type Workspace } from './workspaces.ts';

const table = z.record(z.string(), z.string()).catch({});
const manifestSchema = z.looseObject({
  name: z.string().catch(''),
  packageManager: z.string().catch(''),
  scripts: table,
  dependencies: table,
  devDependencies: table,
});

interface Package extends z.output<typeof manifestSchema> {
  folder: Folder;
  /** What it depends on, in either way. */
  uses: Record<string, string>;
}

function packageIn(folder: Folder): Package | undefined {
  const manifest = unlessThrown(() => manifestSchema.parse(JSON.parse(folder.read('package.json'))));
  return manifest && { ...manifest, folder, uses: { ...manifest.dependencies, ...manifest.devDependencies } };
}

export function nodeMembers(root: Folder): Folder[] {
  return packagesIn(root, workspaceGlobs(filesOf(root), '.'), 'package.json');
}

export const NODE_LINTERS =
  /^(tsc|tsgo|vue-tsc|svelte-check|astro check|flow check|eslint|next lint|oxlint|stylelint|xo|standard|biome (ci|check|lint)|prettier .*--check)( |$)/;

/** Below the root, a folder with one of these names may hold code. */
const ROOT_TESTS = /^(spec|e2e|cypress|test(-[\w-]+)?\.[cm]?[jt]sx?)$/;

export function detectNode(folder: Folder, workspace?: Workspace): Project | undefined {
  const root = workspace?.root ?? folder;
  const isRoot = root.path === folder.path;
  // A pnpm workspace needs no package.json at its root.
  const own = packageIn(folder) ?? (workspace && isRoot && { ...manifestSchema.parse({}), folder, uses: {} });
  if (!own) return undefined;
  const top = isRoot ? own : packageIn(root);
  const members = (workspace?.members ?? []).flatMap((member) => packageIn(member) ?? []);
  const manager = managerOf(folder, workspace, top?.packageManager ?? '');
  const build = (packages: Package[]) =>
    inTurn(...packages.map((each) => runIn(folder, each.folder, `${manager.name} run build`)));

  // A package reads its siblings' builds, which a new checkout lacks, and which the agent's changes outdate.
  const covered = isRoot ? [own, ...members] : [own];
  const siblings = inBuildOrder(covered, members).filter(
    (each) =>
      each.scripts.build &&
      shippedFrom(each).length > 0 &&
      each.folder.path !== folder.path &&
      [own, ...members].some(({ uses }) => each.name in uses),
  );
  const prepared = (command: string) =>
    inTurn(builtBy(folder, command, siblings).length < siblings.length ? build(siblings) : '', command);

  const tested = covered.filter(hasTests).map((each) => each.folder);
  const builtIn = manager.name === 'bun' ? 'bun test' : undefined;
  const test = hasTests(own) ? manager.test : tested.length > 0 ? manager.testIn(tested) : builtIn;
  const atRoot = top && hasTests(top) ? detectTestAt(root, folder, workspace) : undefined;
  const buildable = inBuildOrder(covered, members).filter(
    (each) => covered.includes(each) && each.scripts.build,
  );
  const buildAll = own.scripts.build ? prepared(`${manager.name} run build`) : build(buildable);
  // A root that only hands the build on to its members makes nothing of its own.
  const handedTo = builtBy(folder, own.scripts.build ?? '', buildable).filter((each) => each !== own);
  const built = handedTo.length > 0 ? [...(folder.has('src') ? [own] : []), ...handedTo] : buildable;
  const coverage = coverageOf(own, covered, { ...top?.uses, ...own.uses }, manager, test);
  const installs = manager.locked || workspace || own.workspaces || Object.keys(own.uses).length > 0;
  return {
    test: test ? prepared(test) : atRoot,
    setup: installs ? runIn(folder, root, manager.install) : undefined,
    tests: [
      '**/{test,tests,__tests__}/**',
      '**/*.{test,spec}.*',
      ...folder.names.filter((name) => ROOT_TESTS.test(name)),
    ],
    coverage: coverage && prepared(coverage),
    measure: measureOf(folder, built, buildAll),
    outdated: manager.outdated,
    upgrade: manager.upgrade,
    task: (name) => (Object.hasOwn(own.scripts, name) ? [manager.name, 'run', name] : undefined),
    adapt(words) {
      const line = words.map(shellWord).join(' ');
      // CI may have the project's programs on its PATH.
      return NODE_LINTERS.test(line) ? `${manager.exec} ${line}` : line;
    },
    beforeLint: build(siblings),
  };
}

/** For a member without tests of its own. */
function detectTestAt(root: Folder, member: Folder, workspace?: Workspace): string | undefined {
  const test = root.path === member.path ? undefined : detectNode(root, workspace)?.test;
  return test && runIn(member, root, test);
}

function hasTests({ scripts }: Package): boolean {
  return Boolean(scripts.test && !scripts.test.includes('no test specified'));
}

/** `packages` and the members that they use, each after those that it uses. */
function inBuildOrder(packages: Package[], members: Package[]): Package[] {
  const seen = new Set<string>();
  const visit = (each: Package): Package[] => {
    if (seen.has(each.folder.path)) return [];
    seen.add(each.folder.path);
    return [...members.filter(({ name }) => Object.hasOwn(each.uses, name)).flatMap(visit), each];
  };
  return packages.flatMap(visit);
}

/** Those of `packages` that `command` builds by itself. */
function builtBy(folder: Folder, command: string, packages: Package[]): Package[] {
  const reach = new Reach(filesOf(folder.root), [{ follow: followNode }]);
  if (packages.length > 0) reach.shell(command, { dir: folder.path });
  return packages.filter((each) =>
    reach.entries.get(posix.join(each.folder.path, 'package.json'))?.has('build'),
  );
}

/** The folders that its entry points are in, and that a build makes. */
function shippedFrom(each: Package): string[] {
  const entries = JSON.stringify([each.main, each.module, each.types, each.exports, each.bin]);
  const folders = [...entries.matchAll(/"(?:\.\/)?([\w-]+)\/[^"]*"(?!:)/g)].map(([, name = '']) => name);
  const ignored = upFrom(each.folder).flatMap((above) => above.read('.gitignore').split(/\r?\n/));
  return [...new Set(folders)].filter(
    (name) => name === 'dist' || ignored.some((line) => new RegExp(`^([^!#]*/)?${name}(/\\**)?$`).test(line)),
  );
}

const FRAMEWORK_OUTPUT = {
  next: '.next/static',
  nuxt: '.output/public',
  '@sveltejs/kit': '.svelte-kit/output/client',
  'react-scripts': 'build',
  '@docusaurus/core': 'build',
  '@react-router/dev': 'build',
};

/** Where a package's build writes, from its folder. */
function outputOf(each: Package): string[] {
  const script = each.scripts.build ?? '';
  const settings = [
    ...each.folder.names.filter((name) => /^(vite|tsup|tsdown|astro)\.config\./.test(name)),
    ...(/^tsc\b[^&;]*$/.test(script) ? [/ (?:-p|--project) (\S+)/.exec(script)?.[1] ?? 'tsconfig.json'] : []),
  ].map(each.folder.read);
  const named = (text: string, pattern: RegExp) =>
    [...text.matchAll(pattern)]
      .map(([, path = '']) => posix.join(path, '.'))
      .filter((path) => !/^(\.\.?(\/|$)|\/|src$)/.test(path));
  const guesses = [
    named(script, /--out(?:-?dir|file|put-path)[= ]["']?([\w./-]+)/gi),
    Object.entries(FRAMEWORK_OUTPUT).flatMap(([name, path]) =>
      name in each.uses && script.includes(name.replace(/^@(sveltejs.*)?|\/.*/g, '')) ? path : [],
    ),
    shippedFrom(each),
    named(settings.join('\n'), /(?<!\/\/ *"?)\boutDir"?: *["']([\w./-]+)["']/g),
  ];
  return [...new Set(guesses.find(({ length }) => length > 0) ?? ['dist'])];
}

/** It fails if the build wrote nothing, and `find` then names the folders. */
function measureOf(folder: Folder, built: Package[], build: string): string | undefined {
  if (built.length === 0) return undefined;
  const word = (each: Package, path: string) =>
    shellWord(pathTo(folder, each.folder, path).replace(/^\.\/(?!-)/, ''));
  const output = built.flatMap((each) => outputOf(each).map((path) => word(each, path))).join(' ');
  // With its notes left, an incremental tsc writes nothing again.
  const notes = built
    .filter(({ scripts }) => /\btsc\b/.test(scripts.build ?? ''))
    .map((each) => ` ${word(each, '.')}/*.tsbuildinfo`);
  return `rm -rf ${output}${notes.join('')} && ${build} && find ${output} -type f -exec cat {} + | wc -c | grep -v '^ *0$'`;
}

const COVERAGE_OPTIONS = {
  vitest:
    '--run --coverage.enabled --coverage.reportsDirectory=coverage --coverage.reporter=text --coverage.reporter=json-summary',
  jest: '--coverage --coverageDirectory=coverage --coverageReporters=text --coverageReporters=json-summary',
};

function coverageOf(
  own: Package,
  covered: Package[],
  uses: Record<string, string>,
  manager: Manager,
  test: string | undefined,
): string | undefined {
  const summary = `node -p "require('./coverage/coverage-summary.json').total.lines.pct"`;
  const script = own.scripts.test ?? '';
  const runners = ['vitest', 'jest'] as const;
  const last = runners.find((name) => new RegExp(`(^|[ /])${name}(\\.js)?( [^&|;]*)?$`).test(script));
  const runner = last ?? runners.find((name) => name in uses || covered.some((each) => name in each.uses));
  if (!runner)
    return test && manager.name !== 'bun' ? `${underC8(own, manager, test)} && ${summary}` : undefined;
  // Members that each start a runner of their own have no figure in common.
  if (!last && covered.length > 1) return undefined;
  if (runner === 'vitest' && !('@vitest/coverage-v8' in uses || '@vitest/coverage-istanbul' in uses))
    return undefined;
  // The script may hold variables and options that the tests need, but an option must not come twice.
  const start = last && !/coverage|--run\b/.test(script) ? manager.testWith : `${manager.exec} ${runner}`;
  return `${start} ${COVERAGE_OPTIONS[runner]}${everyFile(own, runner)} && ${summary}`;
}

/** Unless their settings name the files, Jest and Vitest count only those that a test loads. */
function everyFile({ folder }: Package, runner: 'vitest' | 'jest'): string {
  const settings = folder.names.filter((name) => /^(jest|vite(st)?)\.config|^package\.json$/.test(name));
  const named = /collectCoverageFrom|coverage\.include|coverage: \{[^}]*\binclude:/;
  if (settings.some((name) => named.test(folder.read(name)))) return '';
  const code = `${folder.has('src') ? 'src/' : ''}**/*.{js,jsx,cjs,mjs,ts,tsx}`;
  const left = ['{coverage,dist,build}/**', '**/{.*,test,tests,__tests__}/**', '**/{.*,*.config.*,*.d.ts}'];
  const options =
    runner === 'jest'
      ? [code, ...left.map((glob) => `!${glob}`)].map((glob) => `--collectCoverageFrom=${glob}`)
      : [`--coverage.include=${code}`, ...left.map((glob) => `--coverage.exclude=${glob}`)];
  return options.map((option) => ` ${shellWord(option)}`).join('');
}

function underC8({ folder }: Package, { name }: Manager, test: string): string {
  // Otherwise a build's output counts as code that never ran.
  const source = folder.has('src') ? ' --src src' : '';
  // So does Yarn's loader. One exclusion replaces all of c8's own.
  const left = [
    '.pnp.*',
    '.yarn',
    'coverage',
    '**/{test,tests,__tests__}',
    'test{,-*}.*',
    '**/*.{test,spec,config,d}.*',
  ];
  const without = name === 'yarn' ? left.map((glob) => ` -x ${shellWord(glob)}`).join('') : '';
  const command = test.startsWith('(') ? `sh -c ${shellWord(test)}` : test;
  return `npx --yes c8 --all${source}${without} --reporter=text --reporter=json-summary ${command}`;
}
