import { expect, it } from 'vitest';
import { failuresIn } from '../../src/ecosystems/runners/failures.ts';

const found = (output) => failuresIn(output).map(({ name, message }) => [name, message]);

it('reads TAP that is cut short', () => {
  const output = `TAP version 13
# Subtest: math
    not ok 1 - roots # TODO
    not ok 2 - adds
      ---
      expected: 3
      actual: 4
      ...
    ok 3 - sub`;
  expect(found(output)).toEqual([['math > adds', 'expected 3, not 4']]);
});

it("reads node's tree when its summary is cut off", () => {
  const output = '▶ math\n  ✖ adds (1.2ms)\n    Error: no\n        at f (a.js:1:1)\n\n✖ math (3ms)\n';
  expect(found(output)).toEqual([['math > adds', 'Error: no']]);
});

it('gives each of the tests that vitest lists together their one message', () => {
  expect(found(' FAIL  a.js > one\n FAIL  a.js > two\nError: no\n ❯ a.js:1:1\n')).toEqual([
    ['a.js > one', 'Error: no'],
    ['a.js > two', 'Error: no'],
  ]);
});

it('reads jest, and lists once what it prints twice', () => {
  const output = `FAIL src/math.test.js (5.1 s)
  ● Console

    console.log
      hello

  ● math › adds

    Expected: 3
    Received: 4

    > 2 |   expect(sum(1, 2)).toBe(3);

FAIL src/broken.test.js
  ● Test suite failed to run

    Cannot find module './absent'
`;
  expect(found(`${output}\nSummary of all failing tests\n${output}`)).toEqual([
    ['src/math.test.js > math > adds', 'Expected: 3\nReceived: 4'],
    ['src/broken.test.js', "Cannot find module './absent'"],
  ]);
});

it.each([
  '--- FAIL: TestSum (0.00s)\n    --- FAIL: TestSum/small (0.00s)\n        sum_test.go:9: got 4\nFAIL\n',
  `=== RUN   TestSum
=== RUN   TestSum/small
    sum_test.go:9: got 4
--- FAIL: TestSum (0.00s)
    --- FAIL: TestSum/small (0.00s)
FAIL
`,
])('reads go test, plain and verbose, case %#', (output) => {
  expect(found(`${output}FAIL\texample.com/db [build failed]\n`)).toEqual([
    ['TestSum/small', 'sum_test.go:9: got 4'],
    ['example.com/db', 'The package does not build.'],
  ]);
});

it('reads cargo test', () => {
  const output = `test math::adds ... ok
test math::subtracts ... FAILED

failures:

---- math::subtracts stdout ----

thread 'math::subtracts' panicked at src/lib.rs:1:65:
assertion failed: false
note: run with \`RUST_BACKTRACE=1\` environment variable to display a backtrace

failures:
    math::subtracts
`;
  expect(found(output)).toEqual([
    ['math::subtracts', "thread 'math::subtracts' panicked at src/lib.rs:1:65:\nassertion failed: false"],
  ]);
});

it('finds no tests in other failures', () => {
  expect(found('✖ 3 problems (3 errors)\nFAILED: build/a.o\nERROR no such file\nmake: *** Error 1')).toEqual(
    [],
  );
});
