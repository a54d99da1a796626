/** The commands of each kind of project, told from the files in the repository's root. */
import { node } from './node-toolchain.ts';
import type { Values } from './slots.ts';

export interface Folder {
  names: string[];
  /** Any of them. */
  has(...names: string[]): boolean;
  /** Empty if it cannot be read. */
  read(name: string): string;
  isInstalled(program: string): boolean;
}

const ANY_TESTS = ['**/{test,tests,spec,__tests__,*Tests}/**', '**/*[._]{test,spec}.*', '**/test_*'];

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
  return { test, setup: 'cargo fetch', tests: ['**/tests/**'], settings: ['**/Cargo.toml', '.cargo'] };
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
    settings: [...PYTHON_SETTINGS, '**/conftest.py'],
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
