import type { Ecosystem, Toolchain } from './ecosystem.ts';
import type { Folder } from './folder.ts';
import { followPython, pythonChecks } from './python-checks.ts';
import { pythonLanguage } from './python-lines.ts';
import { pytest } from './runners/pytest.ts';

export const python: Ecosystem = {
  detect,
  runners: [pytest],
  language: pythonLanguage,
  follow: followPython,
  checks: pythonChecks,
  programs:
    /^(python[\d.]*|py\.?test(-3)?|pip3?|uvx?|poetry|pipenv|unittest|venv|coverage|mypy|pyright|ruff|flake8|pylint|black)$/,
  needsInstall({ install, calls }) {
    const lines = calls.map(({ words }) => words.join(' '));
    const installs = /\b(uv sync|uv run(?!.* --no-sync)|(poetry|pipenv|pip3?) install)\b/;
    if (lines.some((line) => installs.test(line))) return false;
    // The packages go into an environment, which does nothing for a command that does not enter it.
    const enters = /^(poetry|pipenv) /.exec(install)?.[0];
    return lines.some((line) => line.includes('.venv') || line.includes(`${enters ?? 'uv '}run`));
  },
};

const PYTHON_SETTINGS = ['pyproject.toml', 'setup.cfg', 'pytest.ini', 'tox.ini'];

function detect(folder: Folder): Toolchain | undefined {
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
