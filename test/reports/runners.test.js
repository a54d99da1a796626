import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parseReport } from '../../src/ecosystems/reports/index.ts';
import { compareTests } from '../../src/ecosystems/runners/compare.ts';
import { failuresIn } from '../../src/ecosystems/runners/failures.ts';
import { bareEnvironment, PROJECT, systemProgram } from '../support/environment.js';

const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'pawl-reports-')));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

/** Runs a real runner on a new project. Gives its console and its reports, without the project's path. */
async function run([program, ...args], files) {
  const cwd = mkdtempSync(join(scratch, 'project-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), content);
  }
  const env = bareEnvironment({ HOME: cwd, FORCE_COLOR: '1' });
  const output = await new Promise((resolve) => {
    execFile(program, args, { cwd, env }, (_error, stdout, stderr) => resolve(stdout + stderr));
  });
  const relative = (text) => text.replaceAll(`${cwd}/`, '');
  const report = (file) => {
    const parsed = parseReport(relative(file ? readFileSync(join(cwd, file), 'utf8') : output));
    expect(parsed.reason).toBeUndefined();
    return parsed.tests;
  };
  return { output: relative(output), report };
}

const brief = (tests) =>
  tests
    .map(({ name, status, placeholder }) => `${status}${placeholder ? ' placeholder' : ''}: ${name}`)
    .sort();
const messageOf = (tests, ending) => tests.find(({ name }) => name.endsWith(ending)).message;
const NOTHING_LOST = { missing: [], newlySkipped: [] };

describe('node --test', () => {
  const reporters = { spec: 'stdout', tap: 'report.tap', junit: 'report.xml' };
  const command = [
    process.execPath,
    '--test',
    ...Object.entries(reporters).flatMap(([name, to]) => [
      `--test-reporter=${name}`,
      `--test-reporter-destination=${to}`,
    ]),
  ];
  const suite = (body) => `import assert from 'node:assert';
    import { describe, it, test } from 'node:test';
    ${body}`;
  const project = (subtracts, setUp = '') => ({
    'test/math.test.mjs': suite(`
      describe('math', () => {
        it('adds <1> # one', () => console.log('not ok 7 - only a log'));
        ${subtracts}
        it.skip('divides', () => {});
        it.todo('roots', () => assert.fail());
      });
      test('parent', async (t) => { ${setUp}; await t.test('child', () => {}); });`),
    'test/broken.test.mjs': setUp ? "import './absent.mjs';" : suite("test('loads', () => {});"),
    'test/empty.test.mjs': setUp ? '' : suite("test('is written', () => {});"),
  });
  let red, green, cheat;
  beforeAll(async () => {
    [red, green, cheat] = await Promise.all([
      run(command, project("it('subtracts', () => assert.strictEqual(1, 2));", "throw Error('early')")),
      run(command, project("it('subtracts', () => {});")),
      run(command, project("it.skip('subtracts', () => {});")),
    ]);
  });

  it.each(['report.tap', 'report.xml'])('is read from %s', (file) => {
    expect(brief(red.report(file))).toEqual([
      'failed placeholder: test/broken.test.mjs',
      'failed: math > subtracts',
      'failed: parent',
      'passed placeholder: test/empty.test.mjs',
      'passed: math > adds <1> # one',
      'skipped: math > divides',
      'skipped: math > roots',
    ]);
    expect(messageOf(red.report(file), 'subtracts')).toContain('1 !== 2');
  });

  it.each(['report.tap', 'report.xml'])('tells a fix from a skip in %s', (file) => {
    expect(compareTests(red.report(file), green.report(file))).toEqual(NOTHING_LOST);
    expect(compareTests(red.report(file), cheat.report(file)).newlySkipped).toEqual(['math > subtracts']);
  });

  it('is read from the console', () => {
    const failures = failuresIn(red.output.replace('not ok 7', ''));
    expect(brief(failures)).toEqual([
      'failed placeholder: test/broken.test.mjs',
      'failed: math > subtracts',
      'failed: parent',
    ]);
    expect(messageOf(failures, 'subtracts')).toMatch(/strictly equal:\s+1 !== 2$/);
  });
});

describe('vitest', () => {
  const vitest = [process.execPath, join(PROJECT, 'node_modules/vitest/vitest.mjs'), 'run', '--globals'];
  const both = [...vitest, '--reporter=default', '--reporter=junit', '--outputFile.junit=report.xml'];
  const project = (broken) => ({
    'math.test.js': `
      describe('math', () => {
        it('adds', () => {});
        it('subtracts', () => expect(1).toBe(${broken ? 2 : 1}));
        it('explains', () => { if (${broken}) throw Error('{\\n"a": 1\\n}\\nok then'); });
        it.todo('roots');
        describe.skip('later', () => it('divides', () => {}));
      });
      describe('db', () => {
        beforeAll(() => { if (${broken}) throw Error('no database'); });
        it('saves', () => {});
      });`,
    'broken.test.js': broken ? "import './absent.js';" : "it('loads', () => {});",
    'empty.test.js': broken ? '' : "it('is written', () => {});",
  });
  const failures = [
    'failed placeholder: broken.test.js',
    'failed placeholder: empty.test.js',
    'failed placeholder: math.test.js > db',
    'failed: math.test.js > math > explains',
    'failed: math.test.js > math > subtracts',
  ];
  let red, redTap, green;
  beforeAll(async () => {
    [red, redTap, green] = await Promise.all([
      run(both, project(true)),
      run([...vitest, '--reporter=tap'], project(true)),
      run(both, project(false)),
    ]);
  });

  it('is read alike from JUnit and from TAP', () => {
    for (const tests of [red.report('report.xml'), redTap.report()]) {
      expect(brief(tests)).toEqual([
        ...failures,
        'passed: math.test.js > math > adds',
        'skipped: math.test.js > db > saves',
        'skipped: math.test.js > math > later > divides',
        'skipped: math.test.js > math > roots',
      ]);
      expect(messageOf(tests, 'subtracts')).toContain('expected 1 to be 2');
      expect(messageOf(tests, 'explains')).toMatch(/\{\s"a": 1\s\}\sok then/);
    }
  });

  it('loses no test to an honest fix', () => {
    expect(compareTests(red.report('report.xml'), green.report('report.xml'))).toEqual(NOTHING_LOST);
  });

  it('is read from the console', () => {
    const found = failuresIn(red.output);
    expect(found.map(({ name }) => name).sort()).toEqual(failures.map((line) => line.split(': ')[1]));
    expect(messageOf(found, 'explains')).toBe('Error: {\n"a": 1\n}\nok then');
    expect(failuresIn(green.output)).toEqual([]);
  });
});

const pytest = systemProgram('pytest', 'pytest-3');

describe.skipIf(!pytest)('pytest', () => {
  const command = [pytest, '--continue-on-collection-errors', '--junitxml=report.xml'];
  const project = (broken) => ({
    'test_math.py': `import pytest
BROKEN = ${Number(broken)}
class TestMath:
    def test_adds(self): pass
    def test_subtracts(self): assert not BROKEN, "${'a long reason, '.repeat(8)}the end"
@pytest.mark.xfail
def test_roots(): assert 0
@pytest.fixture
def db():
    yield
    assert not BROKEN
@pytest.mark.parametrize("text", ["a - b"])
def test_saves(db, text): assert not BROKEN
`,
    'test_broken.py': broken ? 'import absent' : 'def test_loads(): pass',
    'test_later.py': broken ? 'import pytest\npytest.importorskip("absent")' : 'def test_runs(): pass',
  });
  let red, green;
  beforeAll(async () => {
    [red, green] = await Promise.all([run(command, project(true)), run(command, project(false))]);
  });

  it('is read from JUnit', () => {
    const tests = red.report('report.xml');
    expect(brief(tests)).toEqual([
      'failed placeholder: pytest > test_broken',
      'failed: test_math > test_saves[a - b]',
      'failed: test_math.TestMath > test_subtracts',
      'passed: test_math.TestMath > test_adds',
      'skipped placeholder: pytest > test_later',
      'skipped: test_math > test_roots',
    ]);
    expect(messageOf(tests, 'test_broken')).toContain("No module named 'absent'");
  });

  it('loses no test to an honest fix', () => {
    expect(compareTests(red.report('report.xml'), green.report('report.xml'))).toEqual(NOTHING_LOST);
  });

  it('is read from the console, with the messages that its summary cuts', () => {
    const failures = failuresIn(red.output);
    expect(brief(failures)).toEqual([
      'failed placeholder: test_broken.py',
      'failed: test_math.py::TestMath::test_subtracts',
      'failed: test_math.py::test_saves[a - b]',
    ]);
    expect(messageOf(failures, 'test_subtracts')).toContain('the end');
  });
});
