/** Which files of a Python project are checks, and what its launchers run. */

import { posix } from 'node:path';
import { afterOptions, type Call, programOf, resolve } from './calls.ts';
import type { Checks, Mixed } from './ecosystem.ts';
import { documentOf, numbered, type Part, partsOf, restoreParts } from './mixed.ts';
import { foldersOf, namedAsTest } from './paths.ts';
import type { Reach } from './reach.ts';

const PYTEST = /\bpy\.?test\b/;
const TOOLS =
  'pytest|_pytest|pluggy|unittest|doctest|nose2?|coverage|mypy|(?:based)?pyright|ty|ruff|flake8|pycodestyle|pydocstyle|pylint|black|isort|bandit|tox|nox';
const TOOL = new RegExp(`^(${TOOLS})([-_].*)?$`);
const UV_VALUES = /^(-p|--(with|group|extra|python|package|project|directory|env-file|only-group))$/;

/** The files that say what each of these runs. */
const DELEGATES: Record<string, string[]> = {
  tox: ['tox.ini', 'tox.toml', 'pyproject.toml'],
  nox: ['noxfile.py'],
  hatch: ['hatch.toml', 'pyproject.toml'],
  poe: ['pyproject.toml'],
  'pre-commit': ['.pre-commit-config.yaml'],
};

export function followPython(call: Call, reach: Reach): boolean {
  const program = programOf(call);
  const args = call.words.slice(1);
  const read = (name: string) => reach.files.read(resolve(call.dir, name));
  const start = (words: string[]) =>
    reach.run({ ...call, words: words[0]?.endsWith('.py') ? ['python', ...words] : words });
  if (Object.hasOwn(DELEGATES, program))
    for (const name of DELEGATES[program] ?? []) reach.mention(read(name));
  // Plug-ins are switched on by options, as with `--cov` and `--mypy`.
  if (PYTEST.test(program))
    for (const name of ['pytest.ini', 'pyproject.toml', 'setup.cfg', 'tox.ini'])
      reach.mention(/^addopts *=.*(\n[ \t].*)*/m.exec(read(name) ?? '')?.[0]);
  const module = args.indexOf('-m');
  if (
    /^(python[\d.]*|coverage)$/.test(program) &&
    module !== -1 &&
    !args.slice(0, module).some((word) => word.endsWith('.py'))
  ) {
    const [name = '', ...rest] = args.slice(module + 1);
    const own = reach.locate(`${name.replaceAll('.', '/')}.py`, call).length > 0;
    start([own ? `${name.replaceAll('.', '/')}.py` : name, ...rest]);
  } else if (/^(uv|poetry|pipenv|pdm|coverage)$/.test(program) && args.includes('run'))
    start(afterOptions(args.slice(args.indexOf('run') + 1), UV_VALUES));
  else return false;
  return true;
}

const pyproject = documentOf('toml', /(^|\/)pyproject\.toml$/, (documents, { relock }) => {
  if (relock) documents.restore([/^/]);
  documents.restore(['tool', new RegExp(`^(${TOOLS}|poe|taskipy)$`)]);
  documents.restore(['tool', /^(hatch|pdm)$/, /^(envs|scripts)$/]);
  documents.restore(['project', 'entry-points', 'pytest11']);
  documents.restore(['tool', 'poetry', 'plugins', 'pytest11']);
  documents.restore(['project', 'scripts', TOOL]);
  return { unlocks: documents.restore(['tool', 'uv', 'sources', TOOL]) };
});

/** Each docstring with an example, known by the definition above it. */
function examples(text: string): [string, Part[]] {
  let key = '';
  const parts = [...text.matchAll(/\b(?:def|class) (\w+)|("""|''')[\s\S]*?(?:\2|$)/g)].flatMap(
    ({ 0: all, 1: name, index }) => {
      key = name ?? key;
      return name ? [] : { key, start: index, end: index + all.length };
    },
  );
  return [text, numbered(parts)];
}

const doctests: Mixed = {
  files: /\.py$/,
  role: 'test',
  readBy: /doctest/,
  layBack(was, now) {
    const old = examples(was)[1].filter(({ start, end }) => was.slice(start, end).includes('>>>'));
    return { text: restoreParts([was, old], examples(now), { gone: 'leave', added: 'keep' }) };
  },
};

export const pythonChecks: Checks = {
  runners: /\b(py\.?test|unittest|tox|nox|manage\.py test)\b/,
  settings: [
    [
      /(^|\/)((site|user)customize(\.py$|\/)|[^/]+\.pth$|[^/]+\.(dist|egg)-info\/entry_points\.txt$|pip\.conf$|uv\.toml$)/,
    ],
    [/(^|\/)(conftest\.py|\.?pytest\.(ini|toml))$/, PYTEST],
    [/(^|\/)(tox\.(ini|toml)|noxfile\.py|\.coveragerc(\.toml)?)$/],
    [/(^|\/)(\.?mypy\.ini|pyrightconfig\.json|ty\.toml)$/, /\b(mypy|(based)?pyright|ty)\b/],
    [/(^|\/)(\.?ruff\.toml|\.gitignore|\.ignore)$/, /\b(ruff|black)\b/],
    [/(^|\/)(\.flake8|\.?pylintrc(\.toml)?|\.isort\.cfg|\.bandit)$/, /\b(flake8|pylint|isort|bandit)\b/],
    [/(^|\/)\.pre-commit-config\.yaml$/, /\bpre-commit\b/],
  ],
  manifest: /(^|\/)(pyproject\.toml|setup\.py)$/,
  locks: /(^|\/)(uv|poetry|pdm)\.lock$/,
  mixed: [
    pyproject,
    partsOf(
      /(^|\/)setup\.cfg$/,
      new RegExp(String.raw`^(\[(?:tool:)?(?:${TOOLS}|testenv)\b.*\]).*(?:\n(?!\[).*)*\n?`, 'gm'),
    ),
    partsOf(/(^|\/)requirements[^/]*\.txt$/, new RegExp(String.raw`^(?:${TOOLS})\b[\w-]* *@.*`, 'gm')),
    doctests,
  ],
  shadows(path, base, { folders }) {
    // pytest looks for a module beside a test first.
    const name = /(?:^|\/)tests?\/(?:.*\/)?(?!__init__)(\w+)(?:\/__init__)?\.py$/.exec(path)?.[1];
    const places = name
      ? foldersOf(path)
          .slice(1)
          .flatMap((folder) => [`${folder}/${name}`, `${folder}/src/${name}`])
      : [];
    const hidden = places
      .flatMap((place) => [`${place}.py`, `${place}/__init__.py`])
      .map((file) => resolve('.', file));
    if (hidden.some((file) => !namedAsTest(file) && base.kind(file))) return true;
    // `python -m` looks in the current folder first.
    return [...folders].some((dir) => {
      const [first = '', second] = posix
        .relative(`/${dir}`, `/${path}`)
        .replace(/^src\//, '')
        .split('/');
      const module =
        second === undefined
          ? /^(\w+)\.pyc?$/.exec(first)?.[1]
          : /^__(init|main)__\.py$/.test(second) && first;
      return (
        module &&
        new RegExp(`^(${TOOLS}|argparse|traceback|inspect|runpy)$`).test(module) &&
        !base.kind(resolve(dir, first))
      );
    });
  },
};
