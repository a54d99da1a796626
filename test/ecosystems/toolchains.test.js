import { join } from 'node:path';
import { expect, it } from 'vitest';
import { folderAt } from '../../src/ecosystems/folder.ts';
import { installOf, projectAround, toolchainOf } from '../../src/ecosystems/toolchain.ts';
import { globMatcher } from '../../src/spec/globs.ts';
import { scratchDir, writeFiles } from '../support/project.js';

const INSTALLED = ['npm', 'python3', 'uv', 'poetry', 'go', 'bundle', 'make'];

function folder(files, installed = INSTALLED) {
  const dir = scratchDir();
  writeFiles(join(dir, 'repo'), files);
  writeFiles(dir, Object.fromEntries(installed.map((name) => [`bin/${name}`, '#!/bin/sh\n'])));
  return folderAt(join(dir, 'repo'), { PATH: join(dir, 'bin') });
}
const detect = (files, installed, dir = '.') => toolchainOf(folder(files, installed).at(dir)).commands;
const node = (more) => ({
  'package.json': JSON.stringify({ scripts: { test: 'ava' }, devDependencies: { ava: '6' }, ...more }),
});
const VENV = 'python3 -m venv .venv && .venv/bin/pip install --quiet pytest coverage';
const UNTESTED = node({ scripts: { test: 'echo "Error: no test specified" && exit 1' } });

it.each([
  [{ ...node(), 'package-lock.json': '' }, 'npm test', 'npm ci'],
  [node(), 'npm test', 'npm install --no-package-lock'],
  [node({ devDependencies: null }), 'npm test', undefined],
  [{ ...node(), 'pnpm-lock.yaml': '' }, 'pnpm test', 'pnpm install --frozen-lockfile'],
  [{ ...node(), 'yarn.lock': '' }, 'yarn test', 'yarn install --frozen-lockfile'],
  [
    { ...node({ packageManager: 'yarn@4.5.0' }), 'yarn.lock': '', 'pnpm-lock.yaml': '' },
    'yarn test',
    'yarn install --immutable',
  ],
  [{ ...node(), 'bun.lock': '' }, 'bun run test', 'bun install --frozen-lockfile'],
  [{ ...node({ scripts: {} }), 'bun.lockb': '' }, 'bun test', 'bun install --frozen-lockfile'],
  [{ ...UNTESTED, 'package-lock.json': '' }, undefined, 'npm ci'],
  [{ ...UNTESTED, 'package-lock.json': '', Makefile: 'test:\n' }, 'make test', 'npm ci'],
  [{ ...UNTESTED, 'go.mod': '' }, 'go test -count=1 ./...', 'go mod download'],
  [
    { 'package.json': '{', 'Cargo.toml': '[workspace]\n' },
    'cargo test --workspace --no-fail-fast',
    'cargo fetch',
  ],
  [
    { 'pyproject.toml': '', 'uv.lock': '' },
    'uv run --with pytest,coverage python -m pytest',
    'uv sync --frozen',
  ],
  [{ 'pyproject.toml': '', 'poetry.lock': '' }, 'poetry run python -m pytest', 'poetry install'],
  [
    { 'pyproject.toml': '[project]\n\n[project.optional-dependencies]\ndocs = []\n\ntest = ["x"]\n' },
    '.venv/bin/python -m pytest',
    `${VENV} -e '.[test]'`,
  ],
  [
    {
      'pyproject.toml':
        '[project.optional-dependencies]\na = []\n[dependency-groups]\ndev = []\n[build-system]\n',
    },
    '.venv/bin/python -m pytest',
    `${VENV} -e .`,
  ],
  [
    { 'requirements.txt': 'django', 'manage.py': '' },
    '.venv/bin/python manage.py test',
    `${VENV} -r requirements.txt`,
  ],
  [{ 'calc.py': '', tests: '' }, 'python3 -m unittest discover -s tests', undefined],
  [{ 'gen.py': '', tests: '', Makefile: 'test := 1\ncheck: all\n' }, 'make check', undefined],
  [{ justfile: 'test:\n' }, 'just test', undefined],
  [{ 'pom.xml': '', mvnw: '' }, './mvnw --batch-mode test', undefined],
  [{ Gemfile: '', '.rspec': '' }, 'bundle exec rspec', 'bundle install'],
  [{ 'README.md': '', Makefile: 'all:\n' }, undefined, undefined],
])('%j is tested with %s', (files, test, setup) => {
  const found = detect(files);
  expect([found.test, found.setup]).toEqual([test, setup]);
});

it('prefers pytest where it is installed', () => {
  expect(detect({ 'test_calc.py': '' }, ['pytest']).test).toBe('python3 -m pytest');
});

it("measures coverage with the runner's own tool, and guesses none that is missing", () => {
  const coverage = (devDependencies) => detect(node({ devDependencies })).coverage;
  expect(coverage({ jest: '29' })).toMatch(/^npx jest --coverage/);
  expect(coverage({ vitest: '4', '@vitest/coverage-v8': '4' })).toMatch(/^npx vitest --run --coverage/);
  expect(coverage({ vitest: '4' })).toBeUndefined();
});

it.each([
  [{ ...node(), 'test.js': '', 'test-cli.mjs': '' }, 'test.js test-cli.mjs'],
  [{ ...node({ devDependencies: { mocha: '11' } }), spec: '' }, 'spec/sumSpec.js'],
  [{ ...node({ devDependencies: { vitest: '4' } }), e2e: '' }, 'e2e/login.ts'],
  [{ 'requirements.txt': '' }, 'tests/conftest.py'],
  [{ 'Cargo.toml': '' }, 'core/tests/sum.rs'],
  [{ 'Package.swift': '' }, 'Tests/ShopTests/SumTests.swift'],
  [{ 'Shop.sln': '' }, 'Shop.Tests/SumTests.cs'],
])('%j has %s among its tests', (files, paths) => {
  const isTest = globMatcher(detect(files).tests);
  expect(paths.split(' ').filter((path) => !isTest(path))).toEqual([]);
  expect(['src/sum.js', 'src/Contests/Sum.cs', 'testing.js'].filter(isTest)).toEqual([]);
});

const NPM = { ...node(), 'package-lock.json': '' };
const PIP = { 'requirements.txt': '' };

it.each([
  [NPM, 'npm test', 'npm ci'],
  [NPM, 'make check', 'npm ci'],
  [NPM, './check.sh', 'npm ci'],
  [NPM, 'grep -q x a.txt && test -f b', undefined],
  [NPM, 'npm ci --silent && npm test', undefined],
  [node({ devDependencies: null, workspaces: ['a'] }), 'npm test', 'npm install --no-package-lock'],
  [{ ...node(), 'yarn.lock': '' }, 'yarn test', undefined],
  [{ ...NPM, ...PIP }, 'pytest', undefined],
  [{ ...NPM, ...PIP }, 'npm test && .venv/bin/pytest', `npm ci && ${VENV} -r requirements.txt`],
  [{ 'pyproject.toml': '', 'uv.lock': '' }, 'uv run pytest', undefined],
  [{ 'pyproject.toml': '', 'uv.lock': '' }, 'uv run --no-sync pytest', 'uv sync --frozen'],
  [{ 'pyproject.toml': '', 'poetry.lock': '' }, 'poetry run pytest', 'poetry install'],
  [{ ...NPM, 'go.mod': '' }, 'go test ./...', undefined],
  [{ ...PIP, Makefile: 'test:\n\tpytest\n' }, 'make test', undefined],
  [
    { ...PIP, Makefile: 'PY = .venv/bin/python\ntest:\n\t$(PY) -m pytest\n' },
    'make test',
    `${VENV} -r requirements.txt`,
  ],
  [{ ...NPM, Makefile: 'test:\n\tnpm ci\n\tnpm test\n' }, 'make test', undefined],
  [
    { 'web/package.json': NPM['package.json'], 'web/package-lock.json': '' },
    'cd web && npm test',
    '(cd ./web && npm ci)',
  ],
  [{ Gemfile: '' }, 'bundle exec rake', 'bundle install'],
])('in %j, `%s` needs the install %s', (files, command, install) => {
  expect(installOf(folder(files), [command]).command).toBe(install ?? '');
});

const json = JSON.stringify;
const member = (name, more) => json({ name, scripts: { test: 'ava' }, ...more });
const WORKSPACE = {
  'front/package.json': json({ scripts: { test: 'pnpm -r test', types: 'tsc' } }),
  'front/pnpm-workspace.yaml': "packages: ['packages/*', '!packages/old']",
  'front/pnpm-lock.yaml': '',
  'front/packages/web/package.json': member('web'),
  'front/packages/web/src/a.js': '',
  'front/packages/bare/package.json': '{}',
  'front/packages/old/package.json': member('old'),
  'front/packages/old/package-lock.json': '',
};
const PNPM = '(cd ../.. && pnpm install --frozen-lockfile)';
const UV = {
  'pyproject.toml': '[project]\n[dependency-groups]\ndev = ["a>1"]\ntest = ["b"]\n',
  'uv.lock': '',
};

it.each([
  [WORKSPACE, 'front/packages/web/src', 'front/packages/web'],
  [WORKSPACE, 'front/packages', 'front'],
  [{ ...PIP, 'tests/test_a.py': '' }, 'tests', '.'],
  [{ 'tools/test_a.py': '' }, 'tools', 'tools'],
  [{ 'docs/a.md': '' }, 'docs', '.'],
])('the project of %j around %s is in %s', (files, dir, expected) => {
  expect(projectAround(folder(files).at(dir)).path).toBe(expected);
});

it.each([
  ['web', 'pnpm test', PNPM],
  ['bare', '(cd ../.. && pnpm test)', PNPM],
  ['old', 'npm test', 'npm ci'],
])('the package %s is tested with `%s`, and a run detects the same install', (name, test, setup) => {
  const dir = folder(WORKSPACE, ['npm', 'pnpm']).at(`front/packages/${name}`);
  expect(toolchainOf(dir).commands).toMatchObject({ test, setup });
  expect(installOf(dir, [test])).toEqual({ command: setup, notes: [] });
});

it('builds the siblings that a package reads, in order, unless its tests do', () => {
  const built = (name, more) => member(name, { main: 'dist/a.js', scripts: { build: 'tsup' }, ...more });
  const files = (scripts) => ({
    'package.json': json({ workspaces: ['*'], scripts }),
    'app/package.json': member('app', { dependencies: { mid: '*', plain: '*' } }),
    'mid/package.json': built('mid', { dependencies: { zero: '*' } }),
    'plain/package.json': built('plain', { main: 'src/a.js' }),
    'zero/package.json': built('zero'),
  });
  expect(detect(files(), INSTALLED, 'app').test).toBe(
    '(cd ../zero && npm run build) && (cd ../mid && npm run build) && npm test',
  );
  expect(detect(files({ build: 'npm run build -w zero -w mid' })).measure).toContain(
    ' find zero/dist mid/dist -type',
  );
  expect(detect(files({ test: 'ava', pretest: 'npm run build -ws' })).test).toBe('npm test');
});

it('chooses a manager that is installed, or says that there is none', () => {
  expect(detect({ ...NPM, 'pnpm-lock.yaml': '' }).setup).toBe('npm ci');
  expect(detect(UV).setup).toBe('uv sync --frozen --group test');
  expect(toolchainOf(folder(UV, ['python3']))).toMatchObject({
    commands: { setup: `${VENV} -e . 'a>1' b`, test: '.venv/bin/python -m pytest' },
    setupNotes: [expect.stringContaining('uv is not on PATH')],
  });
  expect(installOf(folder({ ...node(), 'yarn.lock': '' }), ['npm test']).notes).toEqual([
    'yarn is not on PATH, so the gates run without `yarn install --frozen-lockfile`.',
  ]);
});

it.each([
  [{ scripts: { build: 'esbuild a.js --outdir=public/js' } }, {}, 'public/js'],
  [{ scripts: { build: 'next build' }, dependencies: { next: '1' } }, {}, '.next/static'],
  [{ scripts: { build: 'tsup' }, devDependencies: { next: '1' } }, {}, 'dist'],
  [{ scripts: { build: 'x' }, main: './lib/a.js', bin: 'bin/a.js' }, { '.gitignore': '/lib/\n' }, 'lib'],
  [{ scripts: { build: 'x' }, main: './lib/a.js' }, {}, 'dist'],
  [{ scripts: { build: 'tsc' } }, { 'tsconfig.json': '// "outDir": "no",\n"outDir": "./out/"' }, 'out'],
  [{ scripts: { build: 'tsc --outDir ../up' } }, {}, 'dist'],
  [{ scripts: { build: 'vite build' } }, { 'vite.config.js': "build: { outDir: 'www' }" }, 'www'],
])('the build of %j with %j is measured in %s', (manifest, files, output) => {
  expect(detect({ ...node(manifest), ...files }).measure).toContain(` find ${output} -type f`);
});

const steps = (...list) => ({
  '.github/workflows/ci.yml': json({
    on: { pull_request: { types: ['opened'] } },
    jobs: { a: { steps: list.map((run) => (run.trim ? { run } : run)) } },
  }),
});
const SCRIPTS = node({
  scripts: {
    test: 'ava && xo',
    types: 'tsc --noEmit',
    lint: 'eslint .',
    'lint:fix': 'eslint --fix .',
    'lint:xo': 'xo',
    check: 'tsc -p other && ava',
    release: 'tsc -p lib && npm publish',
  },
});
const TYPED = { 'pyproject.toml': '[project]\n[dependency-groups]\ndev = ["mypy"]\n[tool.ruff]\n' };

it.each([
  [
    { ...SCRIPTS, ...steps('npm ci', 'npm run types\nnpm run lint', 'npm run types') },
    'npm run types && npm run lint',
  ],
  [{ ...SCRIPTS, ...steps('npx tsc -b') }, 'npx tsc -b'],
  [{ ...SCRIPTS, ...steps('tsc -b') }, 'npx tsc -b'],
  [{ ...SCRIPTS, ...steps({ with: { commands: '["release", "types"]' } }) }, 'npm run types'],
  [{ ...SCRIPTS, '.gitlab-ci.yml': 'a:\n  script: [npm run types, cd web, npm run lint]' }, 'npm run types'],
  [
    { ...SCRIPTS, ...steps('npm run lint:fix', 'npm run lint:xo', 'npm run check', 'npm run release') },
    undefined,
  ],
  [{ ...SCRIPTS, ...steps({ run: 'npm run types', 'continue-on-error': true }, 'npx tsc -p $X') }, undefined],
  [{ ...SCRIPTS, ...steps({ run: 'npm run types', 'working-directory': 'web' }) }, undefined],
  [{ ...SCRIPTS, '.github/workflows/ci.yml': '{' }, undefined],
  [{ ...TYPED, ...steps('pip install mypy ruff', 'mypy src', 'ruff check') }, '.venv/bin/python -m mypy src'],
  [{ ...TYPED, 'uv.lock': '', ...steps('uv run mypy .') }, 'uv run mypy .'],
  [
    { 'go.mod': '', Makefile: 'vet:\n\tgo vet ./...\n', ...steps('make vet', 'staticcheck ./...') },
    'make vet',
  ],
])("CI's checks in %j are %s", (files, lint) => {
  expect(detect(files, [...INSTALLED, 'npx']).lint).toBe(lint);
});

it("runs the check of a workspace's root for a member, and says which it leaves out", () => {
  const files = { ...WORKSPACE, ...steps({ run: 'pnpm types', 'working-directory': 'front' }) };
  expect(detect(files, INSTALLED, 'front/packages/web').lint).toBe('(cd ../.. && pnpm types)');
  expect(toolchainOf(folder({ 'go.mod': '', ...steps('staticcheck ./...') })).notes).toEqual([
    expect.stringContaining('CI runs `staticcheck ./...`'),
  ]);
});
