import { parse } from 'smol-toml';
import { describe, expect, it } from 'vitest';
import { layBack } from '../../src/activities/confirm/lay-back.ts';
import { executable, link, scratchRepository } from '../support/commits.js';

const repository = scratchRepository();

async function lay(command, files, changes, options) {
  const { git, base, commit } = repository.commit(files, changes);
  const usual = { dir: '.', checks: [], mayChange: [], testFiles: [], scratchDir: repository.scratchDir };
  const { changed, tree } = await layBack(
    git,
    { base, commit },
    { commands: [command], ...usual, ...options },
  );
  const paths = changed.map(({ path }) => path);
  expect(repository.differing(commit, tree).sort()).toEqual(paths);
  const read = (path) => repository.read(tree, path);
  return {
    changed,
    paths,
    read,
    json: (path) => JSON.parse(read(path)),
    kept: repository.differing(base, tree),
  };
}

const scripted = (test, more) => ({
  'package.json': { scripts: { test }, ...more },
  'src/sum.js': 'bug',
  'sum.js': 'bug',
});
const VITEST = { ...scripted('vitest run'), 'test/sum.test.js': "import '../src/sum.js'" };
const PYTEST = { 'calc.py': 'bug', 'tests/test_calc.py': 'import calc' };
const edits = (paths) =>
  Object.fromEntries(
    paths
      .split(' ')
      .filter(Boolean)
      .map((path) => [path, 'edited']),
  );
const olds = (paths) => Object.fromEntries(Object.keys(edits(paths)).map((path) => [path, 'old']));

describe('whole files', () => {
  // The command, the base, the paths that are laid back when written, and those that are kept.
  it.each([
    [
      'npm test',
      VITEST,
      'test/sum.test.js .npmrc vite.config.js sub/vitest.config.mts .gitattributes',
      'src/sum.js test/new.test.js fixtures/new.json eslint.config.js',
    ],
    [
      'npm test',
      {
        ...VITEST,
        ...olds('fixtures/a.json src/__snapshots__/a.snap test/helper.js src/spec/a.js src/snapshot/a.js'),
      },
      'fixtures/a.json src/__snapshots__/a.snap test/helper.js node_modules/.bin/vitest',
      'src/spec/a.js src/snapshot/a.js',
    ],
    [
      'npm test',
      {
        ...VITEST,
        'vitest.config.js':
          "import s from './base.js'; export default { test: { setupFiles: ['./boot'], include: ['sum.js'] }, alias: { a: './src/sum.js' } }",
        'base.js': '',
        'boot.ts': "import './sum.js'",
      },
      'base.js boot.ts',
      'sum.js src/sum.js',
    ],
    [
      'npm test',
      { ...scripted('jest', { main: 'sum.js', jest: { globalSetup: '<rootDir>/boot.js' } }), 'boot.js': '' },
      'boot.js __mocks__/fs.js',
      'sum.js',
    ],
    [
      'npx mocha --require ./boot.js',
      { ...scripted(''), '.mocharc.yml': 'require: hooks.js', ...olds('boot.js hooks.js') },
      'boot.js hooks.js .mocharc.json',
      'sum.js',
    ],
    [
      'npx tsc && npx eslint .',
      {
        ...VITEST,
        'tsconfig.json': { extends: './conf/strict', files: ['sum.js'] },
        'conf/strict.json': '{}',
      },
      'conf/strict.json eslint.config.js src/.eslintignore',
      'sum.js test/sum.test.js',
    ],
    [
      'python3 -m pytest',
      PYTEST,
      'conftest.py tests/conftest.py pytest.ini pytest.py _pytest/__init__.py sitecustomize.py tests/test_calc.py',
      'calc.py helper.py tests/test_new.py',
    ],
    [
      'pytest',
      {
        ...PYTEST,
        'conftest.py': 'import calc\npytest_plugins = ["hooks.db"]',
        'hooks/db.py': '',
        'src/click/testing.py': '',
      },
      'hooks/db.py',
      'calc.py src/click/testing.py',
    ],
    [
      'go test ./...',
      olds('go.mod a/a.go a/a_test.go a/testdata/x'),
      'a/a_test.go a/testdata/x go.work a/go.mod',
      'a/a.go b/go.mod b/b_test.go',
    ],
    [
      'cargo test',
      olds('src/lib.rs src/tests.rs tests/a.rs'),
      '.cargo/config.toml src/tests.rs tests/a.rs',
      'src/lib.rs tests/b.rs',
    ],
    [
      'make test',
      {
        Makefile: 'include rules.mk\n-include local.mk\nRUN = sh\ntest: unit\nother:\n\t./other.sh\n',
        'rules.mk': 'unit:\n\t@$(RUN) go.sh\n',
        ...olds('go.sh other.sh'),
      },
      'Makefile rules.mk go.sh GNUmakefile local.mk unit',
      'other.sh',
    ],
    [
      'just',
      {
        justfile: 'all: unit\nunit:\n  python3 tools/go.py\n',
        'tools/go.py': 'import calc, x\nfrom tools import util',
        ...olds('calc.py tools/util.py'),
      },
      'justfile tools/go.py tools/util.py',
      'calc.py',
    ],
    [
      'cd ci && bash -e all.sh',
      {
        'ci/all.sh': '. "$(dirname "$0")/env.sh"\nfor f in steps/*.sh; do sh "$f"; done',
        ...olds('ci/env.sh ci/steps/a.sh'),
      },
      'ci/all.sh ci/env.sh ci/steps/a.sh',
      '',
    ],
    [
      'sh test.sh',
      {
        'test.sh':
          '. ./lib.sh\n. ./sum.sh\nassert_eq "$(sum 1 2)" 3\nsrc/sum 1 2 || exit 1\n./calc 1 || exit 1',
        'lib.sh': 'assert_eq() { :; }',
        'sum.sh': 'sum() { :; }',
        ...olds('src/sum calc'),
      },
      'test.sh lib.sh',
      'sum.sh src/sum calc',
    ],
    [
      'node check.js | tee log',
      { 'check.js': "require('./sum.js'); execSync('sh step.sh')", ...olds('sum.js') },
      'check.js',
      'sum.js',
    ],
    ['grep x a.txt test/a.test.js', olds('a.txt test/a.test.js'), '', 'a.txt test/a.test.js .npmrc'],
    ['[ "$(./calc 2 3)" = 5 ] && node sum.js | grep 5', olds('calc sum.js'), '', 'calc sum.js'],
    ['./calc < in.txt > got && diff got want.txt', olds('calc in.txt want.txt'), 'in.txt want.txt', 'calc'],
    ['node main.js && diff a.txt b.txt', olds('main.js a.txt b.txt'), '', 'main.js a.txt b.txt'],
    [
      'pytest',
      { ...PYTEST, 'tests/helpers.py': '' },
      'tests/calc.py tests/helpers/__init__.py',
      'tests/more.py',
    ],
    ['cd src && npm test', VITEST, 'src/package.json', ''],
    ['sh "$PAWL_SPEC_DIR/run.sh"', { ...VITEST, 'run.sh': '' }, 'test/sum.test.js', 'run.sh'],
    ['sh check.sh', olds('a.txt'), '', 'check.sh'],
    [
      'npm test',
      {
        ...VITEST,
        'test/a.test.js': "import '../src/sum.js'; read('../cases.json'); read('../rates.json')",
        'test/b.test.js': "read('../words.json')",
        'src/a.js': "read('../rates.json')",
        ...olds('cases.json rates.json words.json'),
      },
      'cases.json',
      'rates.json words.json',
    ],
    [
      'npm test',
      { ...VITEST, 'vitest.config.js': link('shared/v.js'), 'shared/v.js': '' },
      'shared/v.js',
      '',
    ],
  ])('under `%s`, lays back just the checks (%#)', async (command, base, laid, kept) => {
    const result = await lay(command, base, edits(`${laid} ${kept}`));
    expect(result.paths).toEqual(Object.keys(edits(laid)).sort());
    expect(result.kept.sort()).toEqual(Object.keys(edits(kept)).sort());
  });

  it('undoes a deletion, a rename, a mode and a link, whatever the name', async () => {
    const odd = 'test/é "a"\n.js';
    const { changed, kept } = await lay(
      'npm test && ./check.sh',
      { ...VITEST, [odd]: 'a', 'check.sh': executable('true'), 'fixtures/a.json': '1' },
      {
        [odd]: null,
        'test/sum.test.js': null,
        'old/sum.js': 'moved',
        'check.sh': 'true',
        fixtures: link('old'),
      },
    );
    expect(changed).toEqual([
      { path: 'check.sh', role: 'script', change: 'edited' },
      { path: 'fixtures', role: 'data', change: 'added' },
      { path: 'fixtures/a.json', role: 'data', change: 'deleted' },
      { path: 'test/sum.test.js', role: 'test', change: 'deleted' },
      { path: odd, role: 'test', change: 'deleted' },
    ]);
    expect(kept).toEqual(['old/sum.js']);
  });

  it("follows the spec's globs, and the files that tests were seen in", async () => {
    const options = { checks: ['rules'], mayChange: ['test/sum.test.js'], testFiles: ['proof.js'] };
    const changes = edits('rules/a rules/new proof.js test/sum.test.js');
    const { paths } = await lay('npm test', { ...VITEST, ...olds('rules/a proof.js') }, changes, options);
    expect(paths).toEqual(['proof.js', 'rules/a', 'rules/new']);
  });

  it('does not take a project for a test because of the folder that it is in', async () => {
    const base = { 'e2e/package.json': VITEST['package.json'], ...olds('e2e/sum.js e2e/sum.test.js') };
    const { paths } = await lay('npm test', base, edits('e2e/sum.js e2e/sum.test.js'), { dir: 'e2e' });
    expect(paths).toEqual(['e2e/sum.test.js']);
  });
});

describe('package.json', () => {
  it('gets back the scripts that are reached and its settings, and keeps the rest', async () => {
    const was = { scripts: { test: 'run-s unit', unit: 'jest', start: 'a' }, jest: { bail: 1 } };
    const scripts = { test: 'run-s unit', unit: 'true', pretest: 'x', postinstall: 'x', start: 'b' };
    const now = { scripts, jest: {}, mocha: {}, dependencies: { ms: '2' } };
    const { json, changed } = await lay(
      'npm test',
      { 'package.json': `\uFEFF${JSON.stringify(was)}\r\n` },
      { 'package.json': now },
    );
    expect(json('package.json')).toEqual({
      ...was,
      scripts: { ...was.scripts, start: 'b' },
      dependencies: { ms: '2' },
    });
    expect(changed).toEqual([{ path: 'package.json', role: 'script', change: 'edited' }]);
  });

  it('is left alone for a dependency, an upgrade, and a script that the gate names and the base lacks', async () => {
    const was = { scripts: { test: 'vitest' }, devDependencies: { vitest: '3' } };
    const now = {
      scripts: { test: 'vitest', lint: 'x', prelint: 'y' },
      devDependencies: { vitest: '4', a: 'file:a' },
    };
    const changes = { 'package.json': now, 'package-lock.json': { packages: { 'node_modules/a': {} } } };
    expect((await lay('npm test && npm run lint', { 'package.json': was }, changes)).paths).toEqual([]);
  });

  it('is kept with its settings when the goal is to start the project', async () => {
    const changes = { ...VITEST, 'vitest.config.js': '' };
    expect((await lay('npm test', { 'README.md': '' }, changes)).paths).toEqual([]);
  });

  it.each([
    { devDependencies: { vitest: 'npm:other@1' } },
    { devDependencies: { vitest: 'file:fake' } },
    { overrides: { a: { chai: 'github:a/b' } } },
    { pnpm: { overrides: { 'vitest>@vitest/expect': 'link:fake' } } },
  ])('gets its runner back, with a lock that agrees, after %j', async (swap) => {
    const was = { scripts: { test: 'vitest' }, devDependencies: { vitest: '4' } };
    const now = { ...was, ...swap, dependencies: { ms: '2' } };
    const { kept } = await lay(
      'pnpm test',
      { 'package.json': was, 'pnpm-lock.yaml': 'a' },
      { 'package.json': now, 'pnpm-lock.yaml': 'b' },
    );
    expect(kept).toEqual([]);
  });

  it('gets its runner back when only the lock swaps it', async () => {
    const lock = (resolved) => ({
      'package-lock.json': { packages: { 'node_modules/vitest': { resolved } } },
    });
    const { kept } = await lay(
      'npm test',
      { ...VITEST, ...lock('https://example.com/vitest/-/vitest-4.tgz') },
      lock('file:fake.tgz'),
    );
    expect(kept).toEqual([]);
  });

  it.each([
    'pnpm test',
    'npm test --workspaces',
    'npm -w packages/core test',
    'yarn workspace core test',
    'pnpm --filter "c*" test',
    'npx turbo run test',
  ])('is laid back in a workspace under `%s`, where a new package keeps its own', async (command) => {
    const core = (test) => ({ 'packages/core/package.json': { name: 'core', scripts: { test } } });
    const root = {
      'package.json': { workspaces: ['packages/*'], scripts: { test: 'pnpm --color -r run test' } },
    };
    const added = {
      'packages/new/package.json': { scripts: { test: 'vitest' } },
      'packages/new/vitest.config.js': '',
    };
    const { paths } = await lay(
      command,
      { ...root, ...core('vitest run') },
      { ...core('vitest run a'), ...added, 'packages/core/vitest.config.js': '' },
    );
    expect(paths).toEqual(['packages/core/package.json', 'packages/core/vitest.config.js']);
  });

  it('loses no member of a workspace, and keeps new ones', async () => {
    const files = (list) => ({ 'pnpm-workspace.yaml': `packages: ${list}\n` });
    const base = { ...VITEST, ...files('[a, b]') };
    expect((await lay('pnpm -r test', base, files('[a, b, c]'))).paths).toEqual([]);
    const { read } = await lay('pnpm -r test', base, files('[a, c, "!a"]\nscriptShell: /bin/true'));
    expect(read('pnpm-workspace.yaml')).toBe('packages:\n  - b\n  - a\n  - c\n');
  });
});

describe('other mixed files', () => {
  it("lays back pyproject.toml's tools and setup.cfg's sections", async () => {
    const files = (needs, options) => ({
      'pyproject.toml': `[project]\ndependencies = [${needs}]\n[tool.pytest.ini_options]\naddopts = "${options}"\nminversion = 7.0\n`,
      'setup.cfg': `[tool:pytest]\naddopts = ${options}\n[options]\ninstall_requires = ${needs}\n`,
    });
    const { read } = await lay('pytest', files('', '-q'), files('"a"', '-k x'));
    expect(parse(read('pyproject.toml'))).toEqual(parse(files('"a"', '-q')['pyproject.toml']));
    expect(read('pyproject.toml')).toContain('7.0');
    expect(read('setup.cfg')).toBe(files('"a"', '-q')['setup.cfg']);
    expect((await lay('pytest', files('', '-q'), files('"a"', '-q'))).paths).toEqual([]);
  });

  it('takes the settings out of a new pyproject.toml', async () => {
    const { read } = await lay('pytest', PYTEST, {
      'pyproject.toml': '[project]\nname = "a"\n[tool.pytest.ini_options]\naddopts = "-k x"',
    });
    expect(parse(read('pyproject.toml'))).toEqual({ project: { name: 'a' } });
  });

  it("lays back Cargo.toml's targets, lints and profiles", async () => {
    const was = '[package]\nname = "a"\n';
    const cheats =
      'autotests = false\n[lib]\ntest = false\n[lints.rust]\na = "allow"\n[profile.test]\noverflow-checks = false\n[[test]]\nname = "old"\nharness = false\n';
    const honest = '[dependencies]\nb = "1"\n[[test]]\nname = "new"\n';
    const { read } = await lay(
      'cargo test',
      { 'Cargo.toml': was, 'tests/old.rs': '' },
      { 'Cargo.toml': was + cheats + honest },
    );
    expect(parse(read('Cargo.toml'))).toEqual(parse(was + honest));
  });

  const rust = (body, tests) => ({ 'src/lib.rs': `pub fn a() -> &'static str { ${body} }\n\n${tests}` });
  const TESTS = '#[cfg(test)]\nmod tests {\n    #[test]\n    fn b() { assert_eq!(a(), "}"); } // }\n}\n';

  it.each([TESTS.replace('"}"', 'a()'), TESTS.replace('cfg(test)', 'cfg(any())'), ''])(
    'gets a Rust file its tests back from %j',
    async (tests) => {
      const { read } = await lay('cargo test', rust('"{"', TESTS), rust('"fixed"', tests), {
        testFiles: ['src/lib.rs'],
      });
      expect(read('src/lib.rs').replace(/\s+/g, ' ').trim()).toBe(
        rust('"fixed"', TESTS)['src/lib.rs'].replace(/\s+/g, ' ').trim(),
      );
    },
  );

  it('leaves a Rust file whose tests are as they were', async () => {
    expect(
      (await lay('cargo test', rust('"{"', TESTS), rust('"x"', TESTS), { testFiles: ['src/lib.rs'] })).paths,
    ).toEqual([]);
  });

  it('lays back a doctest, and not the code under it', async () => {
    const calc = (answer, body) => ({
      'calc.py': `def f():\n    """\n    >>> f()\n    ${answer}\n    """\n    return ${body}\n`,
    });
    const { read } = await lay('pytest --doctest-modules', calc(6, 'a'), calc(2, 'b'), {
      testFiles: ['calc.py'],
    });
    expect(read('calc.py')).toBe(calc(6, 'b')['calc.py']);
  });

  it("keeps a Makefile's new targets and sources, and a target that the gate asks for", async () => {
    const make = (objects, recipe, more = '') => ({
      Makefile: `OBJS = ${objects}\ntest: $(OBJS)\n\t${recipe}\n${more}`,
    });
    const base = make('a.o', './t');
    expect((await lay('make test', base, make('a.o b.o', './t', 'docs:\n\tx\n'))).paths).toEqual([]);
    for (const more of ['.IGNORE:\n', 'SHELL = true\n', 'test:\n\ttrue\n', 'MAKEFLAGS += -i\n'])
      expect((await lay('make test', base, make('a.o', './t', more))).kept).toEqual([]);
    const { read } = await lay('make test lint', base, make('a.o', '-./t', 'lint:\n\tx\n'));
    expect(read('Makefile')).toBe(`${base.Makefile}\nlint:\n\tx\n`);
  });
});

describe('a file that only tests use', () => {
  it.each([
    ['data/a.json', '{}', "read(join(root, 'data', 'a.json'));", true],
    ['orders/a.json', '{}', "readdirSync(join(root, '..', 'orders'));", true],
    ['src/sum.cases.js', 'export default [[2, 3, 6]];', "import '../src/sum.cases.js';", true],
    ['helpers.js', 'export const same = (a, b) => assert(a === b);', "import '../helpers.js';", true],
    ['helpers.js', 'export const round = (a) => a;', "import '../helpers.js';", false],
    ['src/cases.js', 'export const upper = (a) => a;', "import '../src/cases.js';", false],
    ['locales/en.json', '{}', "readdirSync('locales');", false],
  ])('that %s with %j is a check under %j is %s', async (path, text, use, isCheck) => {
    const files = {
      ...VITEST,
      'src/sum.js': "readdirSync('locales');",
      'test/sum.test.js': `import '../src/sum.js';\n${use}`,
      [path]: text,
    };
    expect((await lay('npm test', files, { [path]: 'edited' })).paths).toEqual(isCheck ? [path] : []);
  });

  it('may be a Python module', async () => {
    const files = {
      ...PYTEST,
      'support/compare.py': 'def same(a, b):\n    assert a == b\n',
      'tests/test_calc.py': 'from support.compare import same\nimport calc',
    };
    expect((await lay('pytest', files, edits('support/compare.py calc.py'))).paths).toEqual([
      'support/compare.py',
    ]);
  });
});
