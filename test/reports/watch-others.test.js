/** Tests by name, from pytest, `go test` and `cargo test`. */
import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { failuresIn } from '../../src/ecosystems/runners/failures.ts';
import { systemProgram } from '../support/environment.js';
import { messageOf, watching } from './watching.js';

const [pytest, go, cargo] = [
  systemProgram('pytest', 'pytest-3'),
  systemProgram('go'),
  systemProgram('cargo'),
];
const run = watching(pytest, go, cargo);

describe.skipIf(!pytest)('pytest', () => {
  const program = basename(pytest ?? '');
  const files = {
    'test_a.py': `import pytest, subprocess, sys
class TestMath:
    def test_adds(self): subprocess.run([sys.executable, "-m", "pytest", "inner.py"])
    def test_subtracts(self): assert 1 == 2
@pytest.mark.xfail
def test_roots(): pass
`,
    'inner.py': 'def test_inner(): pass',
  };

  it.each(['', 'PYTHONPATH=src PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 '])(
    "names its own tests and keeps the user's options, after %j",
    async (prefix) => {
      const env = { PYTEST_ADDOPTS: '--junitxml=own.xml' };
      const { code, seen, tests, root } = await run(`${prefix}${program} -p no:cacheprovider`, files, {
        env,
      });
      expect([code, seen]).toEqual([
        1,
        [
          'passed: test_a.py::TestMath::test_adds',
          'failed: test_a.py::TestMath::test_subtracts',
          'skipped: test_a.py::test_roots',
        ],
      ]);
      expect(tests[1]).toMatchObject({ file: 'test_a.py', message: 'assert 1 == 2' });
      expect(existsSync(join(root, 'own.xml'))).toBe(true);
    },
  );

  it("still loads the user's sitecustomize", async () => {
    const own = {
      'lib/sitecustomize.py': 'OWN = 1',
      'test_a.py': 'def test_own(): from sitecustomize import OWN',
    };
    expect((await run(program, own, { env: { PYTHONPATH: 'lib' } })).seen).toEqual([
      'passed: test_a.py::test_own',
    ]);
  });

  it.each(['test_a.py', 'conftest.py'])('is seen to end early in %s', async (name) => {
    const { code, seen } = await run(program, { [name]: 'import os; os._exit(0)' });
    expect([code, seen]).toEqual([0, ['failed placeholder: pytest in . (ended before its tests did)']]);
  });

  it('goes on past a file that does not load when asked to', async () => {
    const broken = {
      'test_a.py': 'import absent\ndef test_a(): pass',
      'test_b.py': 'def test_b(): pass',
      'test_helper.py': 'import absent',
    };
    const { seen, tests } = await run(`${program} -x`, broken, { keepGoing: true });
    expect(seen).toEqual([
      'failed placeholder: test_a.py',
      'passed: test_b.py::test_b',
      'failed placeholder: test_helper.py',
    ]);
    expect(tests.flatMap(({ standsFor }) => standsFor ?? [])).toEqual(['test_a.py']);
  });
});

describe.skipIf(!go)('go test', () => {
  const source = (body) => `package p\nimport "testing"\n${body}\n`;
  const files = {
    'go.mod': 'module m\ngo 1.19\n',
    'a/a_test.go': source(`func TestOk(t *testing.T) { t.Log("chatter"); print("no line end") }
func TestSkip(t *testing.T) { t.Skip() }`),
    'b/b_test.go': source('func TestB(t *testing.T) { nope() }'),
    'c/c_test.go': source(`func TestC(t *testing.T) {
  t.Run("one", func(t *testing.T) {})
  t.Run("two", func(t *testing.T) { t.Error("off by one") })
}`),
  };

  it('names its tests, also from the cache, and prints no more than it would have', async () => {
    const { code, seen, tests, output } = await run('go test ./a >/dev/null; go test ./...', files);
    expect(code).not.toBe(0);
    expect(seen).toEqual([
      'passed: m/a > TestOk',
      'skipped: m/a > TestSkip',
      'failed placeholder: m/b',
      'passed: m/c > TestC > one',
      'failed: m/c > TestC > two',
    ]);
    expect(messageOf(tests, 'm/b')).toContain('undefined: nope');
    expect(output).toMatch(/^ok {2}\tm\/a\t\(cached\)$/m);
    expect(output).not.toMatch(/chatter|=== RUN|"Action"/);
    expect(failuresIn(output)).toMatchObject([
      { name: 'm/b', message: expect.stringContaining('undefined: nope') },
      { name: 'TestC/two', message: expect.stringContaining('off by one') },
    ]);
  });

  it.each([
    ['GOFLAGS=-v go test ./a', /^=== RUN {3}TestOk$/m],
    ['cd a && go test', /^PASS\nok/m],
    ['go test -json ./a', /"Action":"pass"/],
  ])('keeps the format of `%s`', async (command, pattern) => {
    const { code, seen, output } = await run(command, files);
    expect([code, seen]).toEqual([0, ['passed: m/a > TestOk', 'skipped: m/a > TestSkip']]);
    expect(output).toMatch(pattern);
  });

  it('sees no test pass in a package that exits at once, and no runner in other commands', async () => {
    const early = { ...files, 'a/a.go': 'package p\nimport "os"\nfunc init() { os.Exit(0) }\n' };
    expect(await run('go test ./a', early)).toMatchObject({ code: 0, seen: [] });
    expect(await run('go list ./a', files)).toMatchObject({ output: 'm/a\n', seen: undefined });
  });
});

describe.skipIf(!cargo)('cargo test', () => {
  const crate = (name, test) => ({
    [`${name}/Cargo.toml`]: `[package]\nname = "${name}"\nversion = "0.1.0"\n[lib]\ndoctest = false\ntest = false\n`,
    [`${name}/src/lib.rs`]: '',
    [`${name}/tests/it.rs`]: test,
  });

  it('names the tests of each package under -q, and goes on past a failure when asked to', async () => {
    const files = {
      'Cargo.toml': '[workspace]\nmembers = ["a", "b"]\n',
      ...crate('a', '#[test] fn works() { panic!("off by one") }'),
      ...crate('b', '#[test] fn works() {}\n#[test] #[ignore] fn slow() {}'),
    };
    const { code, seen, tests, output } = await run('cargo test -q', files, { keepGoing: true });
    expect([code, seen]).toEqual([
      101,
      ['failed: a/tests/it.rs > works', 'skipped: b/tests/it.rs > slow', 'passed: b/tests/it.rs > works'],
    ]);
    expect(tests[0].message).toContain('off by one');
    expect(output).not.toMatch(/Compiling|\.\.\. ok/);
  });

  it('is seen to end early, and does not wait for a process that a test left', async () => {
    const leaves =
      'std::process::Command::new("sh").args(&["-c", "while [ -e ../watch/*/*/results ]; do sleep 0.1; done"]).current_dir("..").spawn().unwrap();';
    const files = crate('a', `#[test] fn works() { ${leaves} std::process::exit(0) }`);
    const { code, seen } = await run('cd a && cargo test', files);
    expect([code, seen]).toEqual([0, ['failed placeholder: cargo test in a (ended before its tests did)']]);
  });
});
