/** The commands of each kind of project, told from the files in the repository's root. */
import * as z from 'zod';
import type { Values } from './slots.ts';

export interface Folder {
  names: string[];
  /** Any of them. */
  has(...names: string[]): boolean;
  /** Empty if it cannot be read. */
  read(name: string): string;
  isInstalled(program: string): boolean;
}

const ANY_TESTS = ['**/{test,tests,spec,__tests__}/**', '**/*[._]{test,spec}.*', '**/test_*'];

/** A file that marks the project, its test command, and its setup. */
const SIMPLE: [RegExp, string, string?][] = [
  [/^deno\.jsonc?$/, 'deno test --allow-all'],
  [/^gradlew$/, './gradlew test'],
  [/^build\.gradle(\.kts)?$/, 'gradle test'],
  [/^mvnw$/, './mvnw --batch-mode test'],
  [/^pom\.xml$/, 'mvn --batch-mode test'],
  [/^\.rspec$/, 'bundle exec rspec', 'bundle install'],
  [/^Gemfile$/, 'bundle exec rake test', 'bundle install'],
  [/^phpunit\.xml(\.dist)?$/, 'vendor/bin/phpunit', 'composer install'],
  [/^mix\.exs$/, 'mix test', 'mix deps.get'],
  [/\.(slnx?|[cf]sproj)$/, 'dotnet test'],
  [/^Package\.swift$/, 'swift test'],
];

/** The first kind that has tests wins. One without them still lends its setup, as to a Makefile that tests it. */
export function toolchainOf(folder: Folder): Values {
  const kinds = [node, go, cargo, python, simple, recipes].flatMap((detect) => detect(folder) ?? []);
  const chosen = kinds.find(({ test }) => test);
  const setup = kinds.find(({ test }) => !test)?.setup;
  return { tests: ANY_TESTS, setup, ...(chosen ?? kinds[0]) };
}

const table = z.record(z.string(), z.string()).catch({});
const manifestSchema = z.object({
  packageManager: z.string().catch(''),
  scripts: table,
  dependencies: table,
  devDependencies: table,
});

function readManifest(text: string): z.output<typeof manifestSchema> | undefined {
  try {
    return manifestSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

function node(folder: Folder): Values | undefined {
  const manifest = readManifest(folder.read('package.json'));
  if (!manifest) return undefined;
  const { scripts, dependencies, devDependencies } = manifest;
  const packages = { ...dependencies, ...devDependencies };
  const { name, locked, install, add, outdated } = packageManager(folder, manifest.packageManager);
  const scripted = scripts.test && !scripts.test.includes('no test specified');
  const own = name === 'bun' ? 'bun test' : undefined;
  const test = scripted ? `${name === 'bun' ? 'bun run' : name} test` : own;
  const out = 'next' in packages ? '.next/static' : 'react-scripts' in packages ? 'build' : 'dist';
  const summary = `node -p "require('./coverage/coverage-summary.json').total.lines.pct"`;
  const coverage = coverageOfNode(packages, name === 'bun' ? undefined : test);
  return {
    test,
    setup: locked || Object.keys(packages).length > 0 ? install : undefined,
    tests: ['**/{test,tests,__tests__}/**', '**/*.{test,spec}.*'],
    settings: ['package.json', '.npmrc', '{jest,vitest}.config.*'],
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

function go({ has }: Folder): Values | undefined {
  if (!has('go.mod')) return undefined;
  return {
    // Without -count, a repeat is answered from the cache.
    test: 'go test -count=1 ./...',
    setup: 'go mod download',
    tests: ['**/*_test.go', '**/testdata/**'],
    coverage: `go test -coverprofile=cover.out ./... && go tool cover -func=cover.out | awk 'END { print $NF + 0 }'`,
    outdated: `go list -m -u -f '{{if and .Update (not .Indirect)}}{{.Path}}{{end}}' all`,
    upgrade: 'go get "$PAWL_ITEM@latest" && go mod tidy',
  };
}

function cargo({ has, read }: Folder): Values | undefined {
  if (!has('Cargo.toml')) return undefined;
  const test = /^\[workspace\]/m.test(read('Cargo.toml')) ? 'cargo test --workspace' : 'cargo test';
  return { test, setup: 'cargo fetch', tests: ['**/tests/**'] };
}

const PYTHON_SETTINGS = ['pyproject.toml', 'setup.cfg', 'pytest.ini', 'tox.ini'];

function python(folder: Folder): Values | undefined {
  const { has, names, read, isInstalled } = folder;
  const marked = has(...PYTHON_SETTINGS, 'requirements.txt', 'Pipfile');
  if (!marked && !names.some((name) => name.endsWith('.py'))) return undefined;
  const { setup, run } = pythonEnvironment(folder);
  const testDir = ['tests', 'test'].find((name) => has(name));
  const unittest = `unittest discover${testDir ? ` -s ${testDir}` : ''}`;
  const django = has('manage.py') && !/pytest/.test(names.filter(isPythonManifest).map(read).join());
  const runner = django ? 'manage.py test' : `-m ${setup || isInstalled('pytest') ? 'pytest' : unittest}`;
  const coverage = `${run} -m coverage run --source=. --omit='*/test*,.venv/*' ${runner} && ${run} -m coverage report --format=total --precision=2`;
  const tested = marked || names.some((name) => /^test_.*\.py$/.test(name)) || (testDir && !has('Makefile'));
  return {
    test: tested ? `${run} ${runner}` : undefined,
    setup,
    tests: ['**/{test,tests}/**', '**/{test_*,*_test,tests}.py'],
    settings: [...PYTHON_SETTINGS.filter((name) => has(name)), '**/conftest.py'],
    coverage: setup?.includes('coverage') || run.includes('coverage') ? coverage : undefined,
  };
}

function isPythonManifest(name: string): boolean {
  return /^requirements.*\.txt$/.test(name) || [...PYTHON_SETTINGS, 'Pipfile'].includes(name);
}

/** Each worktree gets its own: a package installed from your checkout would hide the agent's changes from the tests. */
function pythonEnvironment({ has, names, read }: Folder): { setup?: string; run: string } {
  if (has('uv.lock')) return { setup: 'uv sync --frozen', run: 'uv run --with pytest,coverage python' };
  if (has('poetry.lock')) return { setup: 'poetry install', run: 'poetry run python' };
  if (has('Pipfile')) return { setup: 'pipenv install --dev', run: 'pipenv run python' };
  const project = read('pyproject.toml');
  const extra = /^(dev|tests?|testing)\s*=\s*\[/m.exec(
    /^\[project\.optional-dependencies\].*?(?=^\[|$(?!\s))/ms.exec(project)?.[0] ?? '',
  )?.[1];
  const packaged = has('setup.py') || /^\[(project|build-system)\]/m.test(project);
  const wanted = [
    ...names
      .filter((name) => /^requirements([-_](dev|tests?))?\.txt$/.test(name))
      .map((name) => `-r ${name}`),
    ...(packaged ? [extra ? `-e '.[${extra}]'` : '-e .'] : []),
  ];
  if (wanted.length === 0) return { run: 'python3' };
  const setup = `python3 -m venv .venv && .venv/bin/pip install --quiet pytest coverage ${wanted.join(' ')}`;
  return { setup, run: '.venv/bin/python' };
}

function simple({ names }: Folder): Values | undefined {
  for (const [pattern, test, setup] of SIMPLE) {
    const mark = names.find((name) => pattern.test(name));
    if (mark) return { test, setup, settings: [mark] };
  }
  return undefined;
}

function recipes({ names, read }: Folder): Values | undefined {
  for (const file of names.filter((name) => /^((GNU)?make|\.?just)file$/i.test(name))) {
    const target = ['test', 'tests', 'check'].find((name) =>
      new RegExp(`^${name} *:(?!=)`, 'm').test(read(file)),
    );
    if (target) return { test: `${/just/i.test(file) ? 'just' : 'make'} ${target}`, settings: [file] };
  }
  return undefined;
}
