import { execFileSync } from 'node:child_process';
import { linkSync, mkdirSync, readFileSync, realpathSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Checkout } from '../../src/activities/redirect/checkout.ts';
import { relocate } from '../../src/activities/redirect/files.ts';
import { findLeak } from '../../src/activities/redirect/leaks.ts';
import { redirect } from '../../src/activities/redirect/variables.ts';
import { scratchDir, writeFiles } from '../support/project.js';

const CODE = { 'src/app.js': '', 'calc.py': '', 'a.txt': '', 'tests/test_calc.py': 'import calc' };
const IGNORED = {
  '.env': '',
  'dist/app.js': '',
  '.venv/pyvenv.cfg': '',
  '.venv/bin/ruff': '',
  'node_modules/.bin/tsc': '',
};

/** A checkout `repo` and a workspace, side by side in a home folder. `REPO` in a text is the checkout's path. */
function setUp(files = {}, { specIn = 'loops' } = {}) {
  const dir = realpathSync(scratchDir());
  const [repo, root] = [join(dir, 'repo'), join(dir, 'work space')];
  const fill = (text) => text.replaceAll('REPO', repo);
  const all = Object.entries({ ...CODE, ...files }).map(([path, text]) => [path, fill(text)]);
  const base = all.filter(([path]) => !path.startsWith('..'));
  writeFiles(repo, { ...Object.fromEntries(all), ...IGNORED });
  writeFiles(root, Object.fromEntries(base));
  const checkout = new Checkout(
    { checkouts: [repo], workspace: root, loops: specIn === 'loops' ? specIn : undefined },
    (path) => base.some(([each]) => `${each}/`.startsWith(`${path}/`)),
  );
  const env = { HOME: dir, PATH: `${dir}/bin:/usr/bin:/bin`, PAWL_SPEC_DIR: join(repo, specIn) };
  const leak = (run, links = []) =>
    findLeak(
      {
        env,
        workspace: { dir },
        plan: { workspace: { dir: '.', sandbox: [] }, gates: [{ kind: 'run', name: 'g', run: fill(run) }] },
      },
      { root, cwd: root },
      checkout,
      { entries: [...base.map(([path]) => ({ path, mode: '100644' })), ...links], usesPython: false },
    );
  return { dir, repo, root, checkout, fill, leak };
}

describe('a gate', () => {
  const AT_ROOT = { specIn: '.' };
  const OUTSIDE = { specIn: '../specs' };
  const BESIDE = 'sh "$PAWL_SPEC_DIR/check.sh"';

  test.each([
    ['grep -q ok REPO/a.txt'],
    ['grep -q ok REPO/a.txt', {}, AT_ROOT],
    ['grep -q ok < REPO/a.txt'],
    ['node REPO/dist/app.js'],
    ['make -C ~/repo'],
    ['cd "$HOME/repo/src" && true'],
    ['npm --prefix=REPO test'],
    ['cc -IREPO/src main.c'],
    ['PYTHONPATH=tests:REPO pytest'],
    ['export PYTHONPATH="$PAWL_SPEC_DIR/.."; pytest'],
    ['bash -c "cd REPO && pytest"'],
    ['docker run -v REPO:/code image'],
    ['cd "$PAWL_SPEC_DIR" && pytest', {}, AT_ROOT],
    ['cd "$PAWL_SPEC_DIR" && npm test', { 'loops/a': '' }],
    ['node "$PAWL_SPEC_DIR/src/app.js"', {}, AT_ROOT],
    ['npm test', { 'package.json': '{"scripts": {"test": "node REPO/src/app.js"}}' }],
    ['make test', { Makefile: 'export PYTHONPATH := REPO\ntest:\n\tpytest' }],
    ['sh check.sh', { 'check.sh': 'cd REPO\npytest' }],
    ['wrapper', { '../bin/wrapper': '#!/bin/sh\nexec node "$HOME/repo/src/app.js"' }],
    [BESIDE, { '../specs/check.sh': 'cd REPO && pytest' }, OUTSIDE],
    [BESIDE, { 'loops/check.sh': 'cd "$(dirname "$0")/.."\npytest' }],
    [BESIDE, { 'loops/check.sh': 'cd "$(dirname "$0")"\ncd ..\npytest' }],
    [BESIDE, { 'check.sh': 'cd "$(dirname "$0")"\npytest' }, AT_ROOT],
    ['node "$PAWL_SPEC_DIR/check.js"', { 'loops/check.js': 'require("../src/app")' }],
    ['node --test "$PAWL_SPEC_DIR"', { 'loops/a.test.mjs': 'import app from "../src/app.js"' }],
    ['node "$PAWL_SPEC_DIR/check.js"', { 'loops/check.js': 'read(path.join(__dirname, "..", "a.txt"))' }],
    ['python3 "$PAWL_SPEC_DIR/check.py"', { 'check.py': 'from calc import add' }, AT_ROOT],
    [
      'python3 "$PAWL_SPEC_DIR/check.py"',
      { 'loops/check.py': 'sys.path.insert(0, str(Path(__file__).parent.parent))' },
    ],
    ['pytest "$PAWL_SPEC_DIR/test_it.py"', { 'loops/test_it.py': 'import calc', 'conftest.py': '' }],
    ['go test ./...', { 'go.mod': 'replace x => REPO/src' }],
    ['pytest', { 'tests/test_other.py': 'sys.path.insert(0, "REPO")' }],
  ])('would check the checkout: %s %j', async (gate, files, options) => {
    expect(await setUp(files, options).leak(gate)).toContain('would check your checkout');
  });

  test.each([
    ['cd "$PAWL_WORKTREE/src" && node "$PWD/app.js"'],
    ['REPO/.venv/bin/ruff check . && REPO/node_modules/.bin/tsc'],
    ['. REPO/.env; node --env-file=REPO/.env src/app.js'],
    ['PATH=REPO/node_modules/.bin:$PATH tsc'],
    ['cat REPO-other/a.txt; echo REPO'],
    ['docker run -v "$PWD:REPO" -w REPO image'],
    ['git --git-dir=REPO/.git log'],
    [
      'sh REPO/loops/check.sh',
      { 'loops/check.sh': '# Made in REPO\ndiff "$(dirname "$0")/want" a.txt', 'loops/want': '' },
    ],
    ['sh REPO/check.sh', { 'check.sh': 'grep ok a.txt' }, AT_ROOT],
    [BESIDE, { 'check.sh': 'here=$(dirname "$0")\ndiff "$here/want" a.txt', want: '' }, AT_ROOT],
    [
      'node "$PAWL_SPEC_DIR/score.js" "$PAWL_SPEC_DIR/cases.json"',
      { 'score.js': '', 'cases.json': '' },
      AT_ROOT,
    ],
    [
      'node "$PAWL_SPEC_DIR/check.js"',
      { 'loops/check.js': 'require("./util"); require(process.cwd() + "/src/app")', 'loops/util.js': '' },
    ],
    [
      'PYTHONPATH=. python3 "$PAWL_SPEC_DIR/check.py"',
      { 'loops/check.py': 'import calc\nopen(Path(__file__).parent / "want")', 'loops/want': '' },
    ],
    ['cp -r "$PAWL_SPEC_DIR/tests" . && node --test', { 'loops/tests/a.test.js': 'require("../src/app")' }],
    ['cp "$PAWL_SPEC_DIR/a.test.js" tests/ && node --test', { 'loops/a.test.js': 'require("../src/app")' }],
    [
      'npm test',
      { 'package.json': '{"scripts": {"test": "node src/app.js", "deploy": "rsync REPO host:"}}' },
    ],
    ['pytest', { 'README.md': 'cd REPO', 'tests/test_other.py': 'assert shorten("REPO")' }],
  ])('checks the workspace: %s %j', async (gate, files, options) => {
    expect(await setUp(files, options).leak(gate)).toBeUndefined();
  });

  test('would check the checkout through a link on PATH that nothing shadows', async () => {
    const { dir, repo, leak } = setUp({ 'src/cli': '#!/bin/sh', '../bin/other': '' });
    symlinkSync(join(repo, 'src/cli'), join(dir, 'bin/linked'));
    expect(await leak('linked --check')).toContain("names the checkout's src/cli");
  });

  test('would check the checkout through a committed link', async () => {
    const { repo, root, leak } = setUp();
    symlinkSync(join(repo, 'src'), join(root, 'shared'));
    expect(await leak('true', [{ path: 'shared', mode: '120000' }])).toContain(
      "shared is a link to the checkout's src",
    );
  });
});

test.each([
  ['PYTHONPATH', 'REPO/src::rel:/usr/lib', 'OWN/src::rel:/usr/lib'],
  ['PATH', 'REPO/dist:REPO/.venv/bin', 'OWN/dist:OWN/.venv/bin:REPO/.venv/bin'],
  ['LD_LIBRARY_PATH', 'REPO/.tools/lib', 'OWN/.tools/lib:REPO/.tools/lib'],
  ['CFLAGS', '-O2 -IREPO/src/ -IREPO2/src', '-O2 -IOWN/src/ -IREPO2/src'],
  ['ENTRY', 'file://REPO/src/app.js', 'file://OWN/src/app.js'],
  ['KEY_FILE', 'REPO/.env', 'REPO/.env'],
  ['URL', 'http://hostREPO/src', 'http://hostREPO/src'],
  ['CHECKS', 'REPO/loops/check.sh', 'REPO/loops/check.sh'],
  ['PAWL_INPUT_FILE', 'REPO/a.txt', 'OWN/a.txt'],
  ['PAWL_SPEC_DIR', 'REPO', 'REPO'],
  ['HOME', 'REPO', 'REPO'],
])('%s=%s becomes %s', (name, value, wanted) => {
  const { root, checkout, fill } = setUp({ 'loops/check.sh': '' });
  expect(redirect({ [name]: fill(value) }, checkout, { before: [], instead: [] })).toEqual({
    [name]: fill(wanted).replaceAll('OWN', root),
  });
});

test("copied files are turned towards the workspace, and a hard link's original is left as it is", async () => {
  const { repo, root, checkout, fill } = setUp();
  const text = fill('SOURCE=REPO/src\nKEY=REPO/.env\n');
  writeFiles(repo, { 'local.env': text });
  linkSync(join(repo, 'local.env'), join(root, 'local.env'));
  writeFiles(root, {
    'env/pyvenv.cfg': '',
    'env/bin/tool': '#!/elsewhere/venv/bin/python3\nprint(1)',
    'env/bin/python': '#!/bin/sh\necho own',
  });
  mkdirSync(join(root, 'node_modules/.pnpm/a@1/node_modules'), { recursive: true });
  symlinkSync(join(repo, 'src'), join(root, 'node_modules/.pnpm/a@1/node_modules/peer'));

  await relocate(checkout, ['local.env', 'env/', 'node_modules/']);
  expect(readFileSync(join(root, 'local.env'), 'utf8')).toBe(`SOURCE=${root}/src\nKEY=${repo}/.env\n`);
  expect(readFileSync(join(repo, 'local.env'), 'utf8')).toBe(text);
  expect(execFileSync(join(root, 'env/bin/tool')).toString()).toBe('own\n');
  expect(realpathSync(join(root, 'node_modules/.pnpm/a@1/node_modules/peer'))).toBe(join(root, 'src'));
});
