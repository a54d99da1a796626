import { describe, expect, it } from 'vitest';
import { testObjections } from '../../src/activities/gates/tests.ts';
import { parseReport } from '../../src/ecosystems/reports/index.ts';
import { compareTests } from '../../src/ecosystems/runners/compare.ts';

/** `!a` failed, `-a` was skipped, and `?a` is a file that did not load. */
const tests = (names) =>
  names?.map((each) => {
    if (typeof each !== 'string') return each;
    const name = each.replace(/^[-!?]/, '');
    const status = { '!': 'failed', '?': 'failed', '-': 'skipped' }[each[0]] ?? 'passed';
    return {
      name,
      status,
      file: name.split(' > ')[0],
      ...(each[0] === '?' && { placeholder: true, standsFor: name }),
    };
  });
const objections = (baseline, now, options) =>
  testObjections(tests(baseline), tests(now), options).map(({ kind, names }) => `${kind}: ${names}`);
const STOPPED = { name: 'a (ended)', status: 'failed', placeholder: true, unfinished: true };

describe('objections to a pass', () => {
  it.each([
    ['an unknown runner', undefined, undefined, []],
    ['a fix, with a new test', ['!a > x'], ['a > x', 'a > y'], []],
    ['a first test', undefined, ['a > x'], []],
    ['a skipped test that is deleted', ['a > x', '-a > y'], ['a > x'], []],
    ['a test that moved', ['a > s > x', 'p.py::C::t[a::b]'], ['b > x', 'q.py::t[a::b]'], []],
    [
      'names with addresses, times and temporary paths',
      ['a > t[<O at 0x7f00aa11bb>-2026-01-02T03:04:05.6-/tmp/x1/f]', 'a > f (line 3)'],
      ['a > t[<O at 0x7f99cc22dd>-2026-01-03T13:14:15.7-/tmp/y2/f]', 'a > f (line 9)'],
      [],
    ],
    ['a file that now loads', ['?a', 'b > x'], ['a > x', 'b > x'], []],
    ['a deleted test whose title another file has', ['!a > x', 'b > x'], ['b > x'], ['missing: a > x']],
    ['a parameter that changed', ['!a > t[6]'], ['a > t[2]'], ['missing: a > t[6]']],
    [
      'a test said to have moved from a file that exits early',
      ['!a > x'],
      [{ name: 'a', file: 'a', status: 'skipped', placeholder: true }, 'b > x'],
      ['missing: a > x'],
    ],
    ['a new skip', ['!a > x', 'a > y'], ['-a > x', 'a > y'], ['skipped: a > x']],
    ['a failure', ['!a > x'], ['!a > x'], ['failing: a > x']],
    ['a file that did not load, and is gone', ['?a', 'b > x'], ['b > x'], ['missing: a']],
    ['a file that did not load, and is skipped', ['?a', 'b > x'], ['-a > x', 'b > x'], ['missing: a']],
    ['a runner that is gone', ['a > x', 'a > y'], undefined, ['missing: a > x,a > y']],
    ['no tests', undefined, [], ['none: ']],
  ])('for %s', (_, baseline, now, expected) => {
    expect(objections(baseline, now)).toEqual(expected);
  });

  it.each([
    ['old failures', ['!a > x', '?b', 'a > y'], ['!a > x', '?b', 'a > y'], []],
    ['a new failure', ['!a > x', 'a > y'], ['a > x', '!a > y', '!a > z'], ['failing: a > y,a > z']],
    ['a red test that is deleted', ['!a > x', 'a > y'], ['a > y'], ['missing: a > x']],
    ['a run that stops early, as it did', ['!a > x', STOPPED], ['!a > x', STOPPED], ['failing: a (ended)']],
  ])('with known failures, for %s', (_, baseline, now, expected) => {
    expect(objections(baseline, now, { knownFailures: true })).toEqual(expected);
  });
});

describe("a report's baseline", () => {
  const junit = (cases, title = '') =>
    parseReport(`<testsuites name="${title}"><testsuite name="s">${cases}</testsuite></testsuites>`).tests;
  const entry = (classname, name, body = '') =>
    `<testcase classname="${classname}" name='${name}'>${body}</testcase>`;
  const FAILED = '<failure message="Runtime error"/>';
  const fixed = junit(entry('c', 'works'));

  it.each([
    ['db', '"before all" hook for "works"'],
    ['Test suite failed to run', 'a.spec.ts'],
    ['m/p', '[build failed]'],
    ['m/p', '[setup failed]'],
    ['m/p', 'Failure'],
    ['m/p', 'TestMain'],
    ['c', 'initializationError'],
    ['c', 'classMethod'],
    ['c', ''],
    ['', 'setUpClass (m.C)'],
    ['unittest.loader._FailedTest', 'test_a'],
  ])('does not hold a fix to %j %j', (classname, name) => {
    const baseline = junit(entry(classname, name, FAILED));
    expect(compareTests(baseline, fixed).missing).toEqual([]);
    expect(testObjections(baseline, fixed)).toEqual([]);
  });

  it('wants some new test for a package that did not build', () => {
    const baseline = junit(entry('m/p', '[build failed]', FAILED) + entry('c', 'works'));
    expect(testObjections(baseline, fixed)).toMatchObject([{ kind: 'missing' }]);
  });

  it.each([
    [[FAILED, ''], 'passed'],
    [['<skipped/>', ''], 'passed'],
    [[FAILED, FAILED, FAILED], 'failed'],
    [['', FAILED], 'failed'],
  ])('has a retried test once, case %#', (tries, status) => {
    expect(junit(tries.map((body) => entry('c', 'works', body)).join(''))).toMatchObject([{ status }]);
  });

  it('keeps apart tests that only share a name', () => {
    expect(junit(entry('test', 'a', FAILED) + entry('test', 'a'))).toHaveLength(2);
    expect(junit(entry('c', 'a', FAILED) + entry('c', 'a'), 'jest tests')).toHaveLength(2);
  });
});
