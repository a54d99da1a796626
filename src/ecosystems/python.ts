import { parse } from 'smol-toml';
import * as z from 'zod';
import { unlessThrown } from '../protocol/errors.ts';
import { shellWord } from '../protocol/text.ts';
import type { Ecosystem, Project } from './ecosystem.ts';
import type { Folder } from './folder.ts';
import { followPython, pythonChecks } from './python-checks.ts';
import { pythonLanguage } from './python-lines.ts';
import { pytest } from './runners/pytest.ts';
import { packagesIn, pathTo, type Workspace } from './workspaces.ts';

const LINTERS =
  /^(mypy|(based)?pyright|ty check|flake8|pylint|ruff check|(ruff format|black|isort) .*--check)( |$)/;

export const python: Ecosystem = {
  detect,
  members,
  linters: LINTERS,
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

const strings = z.array(z.unknown()).transform((all) => all.filter((each) => typeof each === 'string'));
const lists = z.record(z.string(), strings).catch({});
const uvWorkspace = z.object({ members: strings.catch([]), exclude: strings.catch([]) });
const pyprojectSchema = z.object({
  project: z.object({ 'optional-dependencies': lists }).optional().catch(undefined),
  'build-system': z.unknown().optional(),
  'dependency-groups': lists,
  tool: z
    .object({ uv: z.object({ workspace: uvWorkspace }) })
    .optional()
    .catch(undefined),
});
const FOR_TESTS = /^(dev|tests?|testing)$/;

function pyprojectIn({ read }: Folder): z.output<typeof pyprojectSchema> {
  return pyprojectSchema.parse(unlessThrown(() => parse(read('pyproject.toml'))) ?? {});
}

function members(root: Folder): Folder[] {
  const { members = [], exclude = [] } = pyprojectIn(root).tool?.uv.workspace ?? {};
  return packagesIn(root, [...members, ...exclude.map((glob) => `!${glob}`)], 'pyproject.toml');
}

function detect(folder: Folder, workspace?: Workspace): Project | undefined {
  const { has, names, read, isInstalled } = folder;
  const marked = has(...PYTHON_SETTINGS, 'setup.py', 'requirements.txt', 'Pipfile');
  if (!marked && !names.some((name) => name.endsWith('.py'))) return undefined;
  const { setup, run, note } = environmentOf(folder, workspace);
  const manifests = names.filter(isPythonManifest).map(read).join();
  const testDir = ['tests', 'test'].find((name) => has(name));
  const unittest = `unittest discover${testDir ? ` -s ${testDir}` : ''}`;
  const django = has('manage.py') && !/pytest/.test(manifests);
  const runner = django ? 'manage.py test' : `-m ${setup || isInstalled('pytest') ? 'pytest' : unittest}`;
  const coverage = `${run} -m coverage run --source=. --omit='*/test*,.venv/*' ${runner} && ${run} -m coverage report --format=total --precision=2`;
  const tested = marked || names.some((name) => /^test_.*\.py$/.test(name)) || (testDir && !has('Makefile'));
  return {
    test: tested ? `${run} ${runner}` : undefined,
    setup,
    tests: ['**/{test,tests}/**', '**/{test_*,*_test,tests}.py'],
    coverage: setup?.includes('coverage') || run.includes('coverage') ? coverage : undefined,
    unmarked: !marked,
    note,
    adapt(words) {
      const line = (from: number) => words.slice(from).map(shellWord).join(' ');
      if (/^(uvx?|poetry|pipenv|make|just)$/.test(words[0] ?? '') && isInstalled(words[0] ?? ''))
        return line(0);
      // CI installs a linter in its own way, and here it is only if the project asks for it.
      const at = words.findIndex((_, from) => LINTERS.test(line(from)));
      const asked = manifests.replace(/^\[.*/gm, '').includes(words[at] ?? '\0');
      return setup && asked ? `${run} -m ${line(at)}` : undefined;
    },
  };
}

function isPythonManifest(name: string): boolean {
  return /^requirements.*\.txt$/.test(name) || [...PYTHON_SETTINGS, 'Pipfile'].includes(name);
}

interface Environment {
  setup?: string;
  run: string;
  note?: string;
}

/** Each worktree gets its own: a package installed from your checkout would hide the agent's changes from the tests. */
function environmentOf(folder: Folder, workspace?: Workspace): Environment {
  const managed = managedEnvironment(folder, workspace);
  const manager = managed?.run.split(' ')[0] ?? '';
  if (managed && folder.isInstalled(manager)) return managed;
  const plain = pipEnvironment(folder, workspace);
  if (!managed) return plain;
  if (!plain.setup || !folder.isInstalled('python3')) return managed;
  return {
    ...plain,
    note: `${manager} is not on PATH, so pip installs the project, and reads no lock file.`,
  };
}

function managedEnvironment(folder: Folder, workspace?: Workspace): Environment | undefined {
  const locked = (workspace?.root ?? folder).has('uv.lock');
  if (locked || workspace) {
    const pyproject = pyprojectIn(folder);
    const options = [
      ...(workspace ? [' --all-packages'] : []),
      ...forTests(pyproject.project?.['optional-dependencies']).map((name) => ` --extra ${name}`),
      ...forTests(pyproject['dependency-groups']).map((name) => (name === 'dev' ? '' : ` --group ${name}`)),
    ].join('');
    return {
      setup: `uv sync${locked ? ' --frozen' : ''}${options}`,
      run: `uv run${options} --with pytest,coverage python`,
    };
  }
  if (folder.has('poetry.lock')) return { setup: 'poetry install', run: 'poetry run python' };
  return folder.has('Pipfile') ? { setup: 'pipenv install --dev', run: 'pipenv run python' } : undefined;
}

function pipEnvironment(folder: Folder, workspace?: Workspace): Environment {
  const packages = (workspace ? [workspace.root, ...workspace.members] : [folder]).flatMap((each) => {
    const { project, 'build-system': built, 'dependency-groups': groups } = pyprojectIn(each);
    const extras = forTests(project?.['optional-dependencies']).join(',');
    // The root of a workspace is a package only if it says how it is built.
    const packaged = each.has('setup.py') || built || (project && each.path !== workspace?.root.path);
    return [
      ...(packaged ? [`-e ${shellWord(`${pathTo(folder, each)}${extras && `[${extras}]`}`)}`] : []),
      ...forTests(groups).flatMap((name) => groups[name]?.map(shellWord) ?? []),
    ];
  });
  const requirements = folder.names.filter((name) => /^requirements([-_](dev|tests?))?\.txt$/.test(name));
  const wanted = [...requirements.map((name) => `-r ${name}`), ...new Set(packages)];
  if (wanted.length === 0) return { run: 'python3' };
  const setup = `python3 -m venv .venv && .venv/bin/pip install --quiet pytest coverage ${wanted.join(' ')}`;
  return { setup, run: '.venv/bin/python' };
}

function forTests(lists: Record<string, string[]> = {}): string[] {
  return Object.keys(lists).filter((name) => FOR_TESTS.test(name));
}
