import { expect, it } from 'vitest';
import { installOf, toolchainOf } from '../../src/ecosystems/index.ts';
import { globMatcher } from '../../src/spec/globs.ts';

const folder = (files, installed = []) => ({
  names: Object.keys(files),
  has: (...names) => names.some((name) => name in files),
  read: (name) => files[name] ?? '',
  isInstalled: (program) => installed.includes(program),
  at(dir) {
    const inside = Object.entries(files).filter(([path]) => dir === '.' || path.startsWith(`${dir}/`));
    return folder(
      Object.fromEntries(inside.map(([path, text]) => [path.replace(`${dir}/`, ''), text])),
      installed,
    );
  },
});
const detect = (files, installed) => toolchainOf(folder(files, installed));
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
  [{ 'package.json': '{', 'Cargo.toml': '[workspace]\n' }, 'cargo test --workspace', 'cargo fetch'],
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
  expect(coverage({ vitest: '4', '@vitest/coverage-v8': '4' })).toMatch(/^npx vitest run --coverage/);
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
    "(cd './web' && npm ci)",
  ],
  [{ Gemfile: '' }, 'bundle exec rake', 'bundle install'],
])('in %j, `%s` needs the install %s', (files, command, install) => {
  const installed = ['npm', 'python3', 'uv', 'poetry', 'go', 'bundle'];
  expect(installOf(folder(files, installed), [command])).toBe(install);
});
