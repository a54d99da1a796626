/** The commands of a project that has a package.json. */

import * as z from 'zod';
import { unlessThrown } from '../protocol/errors.ts';
import type { Ecosystem, Toolchain } from './ecosystem.ts';
import type { Folder } from './folder.ts';
import { nodeChecks } from './node-checks.ts';
import { javascript } from './node-lines.ts';
import { followNode } from './node-scripts.ts';
import { jest } from './runners/jest.ts';
import { mocha } from './runners/mocha.ts';
import { nodeTest } from './runners/node-test.ts';
import { vitest } from './runners/vitest.ts';

export const node: Ecosystem = {
  detect,
  runners: [nodeTest, vitest, jest, mocha],
  language: javascript,
  follow: followNode,
  checks: nodeChecks,
  programs:
    /^(node|npm|npx|pnpm|pnpx|yarn|bunx?|tsx|tsc|vitest|jest|mocha|ava|eslint|biome|prettier|oxlint|stylelint|knip|turbo|lerna|nx|vite|esbuild|rollup|webpack|tsup|tsdown|unbuild|rimraf|husky)$/,
  needsInstall: ({ calls, mayUse }) =>
    mayUse &&
    !calls.some(({ words }) => INSTALLS.test(words.filter((word) => !word.startsWith('-')).join(' '))),
};

const INSTALLS = /^((npm|pnpm|yarn|bun) (ci|i|install|it|cit|install-test|install-ci-test)|yarn)$/;

const table = z.record(z.string(), z.string()).catch({});
const manifestSchema = z.object({
  packageManager: z.string().catch(''),
  workspaces: z.unknown().optional(),
  scripts: table,
  dependencies: table,
  devDependencies: table,
});

function readManifest(text: string): z.output<typeof manifestSchema> | undefined {
  return unlessThrown(() => manifestSchema.parse(JSON.parse(text)));
}

/** Below the root, a folder with one of these names may hold code. */
const ROOT_TESTS = /^(spec|e2e|cypress|test(-[\w-]+)?\.[cm]?[jt]sx?)$/;

function detect(folder: Folder): Toolchain | undefined {
  const manifest = readManifest(folder.read('package.json'));
  if (!manifest) return undefined;
  const { scripts, dependencies, devDependencies } = manifest;
  const packages = { ...dependencies, ...devDependencies };
  const { name, locked, install, add, outdated } = packageManager(folder, manifest.packageManager);
  const linked = manifest.workspaces !== undefined || folder.has('pnpm-workspace.yaml');
  const scripted = scripts.test && !scripts.test.includes('no test specified');
  const own = name === 'bun' ? 'bun test' : undefined;
  const test = scripted ? `${name === 'bun' ? 'bun run' : name} test` : own;
  const out = 'next' in packages ? '.next/static' : 'react-scripts' in packages ? 'build' : 'dist';
  const summary = `node -p "require('./coverage/coverage-summary.json').total.lines.pct"`;
  const coverage = coverageOfNode(packages, name === 'bun' ? undefined : test);
  return {
    test,
    setup: locked || linked || Object.keys(packages).length > 0 ? install : undefined,
    tests: [
      '**/{test,tests,__tests__}/**',
      '**/*.{test,spec}.*',
      ...folder.names.filter((name) => ROOT_TESTS.test(name)),
    ],
    coverage: coverage && `${coverage} && ${summary}`,
    measure:
      scripts.build &&
      `rm -rf ${out} && ${name} run build && test -d ${out} && find ${out} -type f -exec cat {} + | wc -c`,
    outdated,
    upgrade: `${name} ${add} "$PAWL_ITEM@latest"`,
  };
}

/** `npm outdated` exits 1 both when it has a list and when it fails. */
const NPM_OUTDATED = `list=$(npm outdated --parseable) || test -n "$list" && echo "$list" | cut -f4 -d":" | sed 's/@[^@]*$//' | sort -u`;
const PNPM_OUTDATED = `pnpm outdated --format json | node -p 'Object.keys(JSON.parse(fs.readFileSync(0))).join("\\n")'`;

function packageManager({ has }: Folder, declared: string) {
  const managers = [
    { name: 'pnpm', locked: has('pnpm-lock.yaml'), add: 'add', outdated: PNPM_OUTDATED },
    { name: 'yarn', locked: has('yarn.lock'), add: 'add' },
    { name: 'bun', locked: has('bun.lock', 'bun.lockb'), add: 'add' },
  ];
  const npmLocked = has('package-lock.json', 'npm-shrinkwrap.json');
  const other = declared
    ? managers.find(({ name }) => declared.startsWith(`${name}@`))
    : managers.find(({ locked }) => locked);
  if (!other) {
    const install = npmLocked ? 'npm ci' : 'npm install --no-package-lock';
    return { name: 'npm', locked: npmLocked, install, add: 'install', outdated: NPM_OUTDATED };
  }
  const berry = other.name === 'yarn' && (has('.yarnrc.yml') || /^yarn@(?!1\.)/.test(declared));
  const frozen = other.locked ? (berry ? ' --immutable' : ' --frozen-lockfile') : '';
  return { ...other, install: `${other.name} install${frozen}` };
}

function coverageOfNode(packages: Record<string, string>, test: string | undefined): string | undefined {
  if ('vitest' in packages)
    return '@vitest/coverage-v8' in packages || '@vitest/coverage-istanbul' in packages
      ? 'npx vitest run --coverage --coverage.reporter=text --coverage.reporter=json-summary'
      : undefined;
  if ('jest' in packages)
    return 'npx jest --coverage --coverageReporters=text --coverageReporters=json-summary';
  return test && `npx --yes c8 --all --reporter=text --reporter=json-summary ${test}`;
}
