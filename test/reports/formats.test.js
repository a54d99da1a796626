import { describe, expect, it } from 'vitest';
import { parseReport } from '../../src/ecosystems/reports/index.ts';
import { compareTests } from '../../src/ecosystems/runners/compare.ts';

const junit = (cases) => `<?xml version="1.0"?>\n<testsuite name="s">${cases}</testsuite>`;
const NESTED =
  'TAP version 13\n# Subtest: a\n    not ok 1 - b\n    ok 2 - c\n    1..2\nnot ok 1 - a\nok 2 - d\n1..2\n';

describe('a report', () => {
  it.each([
    [' \n', 'empty'],
    ['All 12 tests passed!', 'neither'],
    ['<?xml version="1.0"?><coverage/>', 'not JUnit'],
    ['TAP version 13\n', 'no plan'],
    ['ok 1\nok 2\n', 'no plan'],
    ['1..3\nok 1\nnot ok 2\n', 'for 3 tests'],
    ['1..2\nok 1\nok 1\n', 'numbering'],
    ['ok 1\n1..1\nnot ok 2\n', 'after its plan'],
    ['1..1\nok 1\nBail out! no database\n', 'bailed out (no database)'],
    ['# Subtest: a\n    1..2\n    ok 1\nok 1 - a\n1..1\n', 'for 2 tests'],
    ['<!DOCTYPE a [<!ENTITY x "y">]><testsuite><testcase name="&x;"/></testsuite>', 'undefined entity'],
  ])('is refused as %j', (text, words) => {
    expect(parseReport(text)).toEqual({ ok: false, reason: expect.stringContaining(words) });
  });

  it.each([NESTED, junit('<testcase name="a"><failure>x</failure></testcase><testcase name="b"/>')])(
    'is refused wherever it is cut, case %#',
    (text) => {
      expect(parseReport(text).ok).toBe(true);
      for (let end = 0; end < text.trimEnd().length; end++)
        expect(parseReport(text.slice(0, end)).ok).toBe(false);
    },
  );

  it.each(['<testsuites/>', '1..0 # SKIP nothing to do\n'])('may hold no tests, as %j', (text) => {
    expect(parseReport(text)).toEqual({ ok: true, tests: [] });
  });

  it.each([
    ['a banner and Windows line ends', '\n> app@1 test\r\n1..1\r\nnot ok 1 - s > a\r\n'],
    ['XML quoted in TAP', '1..1\nnot ok 1 - s > a\n<testsuite/>\n'],
    ['a Unicode line separator', '# a\u2028b\nnot ok 1 - s > a\n1..1\n'],
    ['words around XML', `> app@1 test\n${junit('<testcase name="a"><error/></testcase>')}\nDone.`],
    ['TAP quoted in XML', junit('<testcase name="a"><failure><![CDATA[\nok 1\n]]></failure></testcase>')],
    ['colour codes', `\uFEFF${junit('<testcase name="a"><failure>\u001b[31m&#27;\0</failure></testcase>')}`],
  ])('is read in spite of %s', (_, text) => {
    expect(parseReport(text)).toMatchObject({ ok: true, tests: [{ name: 's > a', status: 'failed' }] });
  });

  it('may be several TAP runs, one after another', () => {
    const names = parseReport(NESTED + NESTED).tests.map(({ name }) => name);
    expect(names).toEqual(['a > b', 'a > c', 'd', 'a > b', 'a > c', 'd']);
  });

  it.each(['loads config.test.js', 'fixtures/a.js', 'index.js'])('has a real test named %j', (name) => {
    expect(parseReport(`1..1\nok 1 - ${name}\n`).tests).toEqual([{ name, status: 'passed' }]);
  });

  it('has its messages bounded', () => {
    const [test] = parseReport(
      junit(`<testcase name="a"><failure>${'x'.repeat(1e6)}</failure></testcase>`),
    ).tests;
    expect(test.message).toMatch(/^x{2000}… \[\d+ characters cut\]$/);
  });

  const many = (line) => Array.from({ length: 50_000 }, (_, index) => line(index + 1)).join('');
  it.each([
    ['JUnit', () => junit(many((n) => `<testcase classname="c" name="t${n}"/>\n`))],
    [
      'TAP',
      () =>
        `${many((n) => `# Subtest: t${n}\nok ${n} - t${n}\n  ---\n  duration_ms: 0.1\n  ...\n`)}1..50000\n`,
    ],
  ])('may hold 50,000 tests in %s', (_, text) => {
    const { tests } = parseReport(text());
    expect(compareTests(tests, tests.slice(1)).missing).toEqual([tests[0].name]);
    expect(tests).toHaveLength(50_000);
  });
});

describe('comparing tests', () => {
  /** `-a` is skipped, and `?a` a placeholder. */
  const tests = (names) =>
    names.map((name) => ({
      name: name.replace(/^[-?]/, ''),
      status: name.startsWith('-') ? 'skipped' : 'failed',
      placeholder: name.startsWith('?'),
    }));

  it.each([
    ['allows new tests, and old skips', ['a', '-b', '-c'], ['d', 'c', '-b', 'a', '-e'], [], []],
    ['finds a test that is gone or renamed', ['a', 'b'], ['a', 'c'], ['b'], []],
    ['finds a new skip', ['a'], ['-a'], [], ['a']],
    ['counts a name as often as it occurs', ['a', 'a', 'a', 'a'], ['a', '-a'], ['a', 'a'], ['a']],
    ['does not require a placeholder', ['?a'], [], [], []],
    ['takes no placeholder for a test', ['a'], ['?a'], ['a'], []],
    ['lets a test grow subtests', ['a', 'b'], ['a > x', '-b > x'], [], ['b']],
    ['takes no old suite for a test of its name', ['a', 'a > x'], ['a > x'], ['a'], []],
  ])('%s', (_, baseline, now, missing, newlySkipped) => {
    expect(compareTests(tests(baseline), tests(now))).toEqual({ missing, newlySkipped });
  });
});
