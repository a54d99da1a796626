/** Finds each of the baseline's tests in a later run. */
import { SEPARATOR, suitesOf, type TestResult } from './test-result.ts';

export interface Pair {
  before: TestResult;
  /** Absent if the test is gone. */
  now?: TestResult;
}

/** What differs from run to run in the name of a parametrised test, or moves with an edit above it. */
const VOLATILE = new RegExp(
  [
    /\b0x[\da-f]{6,}/,
    /\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b/,
    /\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?:\w{3} \d\d?|\d\d? \w{3}) \d{4}/,
    /\d{4}-\d\d-\d\d[T_ ]?/,
    /\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:[^\s\]]{0,20}m=\+[\d.]+)?/,
    /\b1\d{9}(?:\d{3}){0,3}(?:\.\d+)?\b/,
    /(?:\/tmp|\/var\/folders)\/[^\s:'")\]]+/,
    /(?<=localhost|127\.0\.0\.1|\[::1?\]):\d+/,
    /\bline \d+|(?<=\.[a-z]{1,4}):\d+(?::\d+)?/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gi',
);

const steady = (name: string) => name.replace(VOLATILE, '~');

/** Each later test answers for at most one earlier one. Placeholders count on neither side. */
export function pairTests(baseline: TestResult[], now: TestResult[]): Pair[] {
  const pairs: Pair[] = baseline.flatMap((before) => (before.placeholder ? [] : { before }));
  const free = new Set(now.filter(({ placeholder }) => !placeholder));
  const pairBy = (keyOf: (test: TestResult) => string, may = (_: TestResult) => true) => {
    // Of tests that share a name, those whose status is unchanged are each other's.
    for (const key of [(test: TestResult) => `${test.status} ${keyOf(test)}`, keyOf]) {
      const open = pairs.filter((pair) => !pair.now && may(pair.before));
      if (open.length === 0) return;
      const candidates = new Map<string, TestResult[]>();
      for (const test of free) {
        const list = candidates.get(key(test)) ?? [];
        candidates.set(key(test), list);
        list.push(test);
      }
      for (const pair of open) {
        pair.now = candidates.get(key(pair.before))?.pop();
        if (pair.now) free.delete(pair.now);
      }
    }
  };
  pairBy(({ name }) => name);
  pairBy(({ name }) => steady(name));

  // A test that failed before it reached its subtests, or a skipped suite, turns into a suite once it runs.
  const [oldSuites, newSuites] = [firstTests(baseline), firstTests(now)];
  for (const pair of pairs)
    if (!pair.now && !oldSuites.has(pair.before.name)) pair.now = newSuites.get(pair.before.name);

  // A test may move, but not out of a file that is still there and no longer runs.
  const stopped = new Set(now.flatMap(({ placeholder, file }) => (placeholder && file) || []));
  pairBy(titleOf, ({ file }) => file === undefined || !stopped.has(file));
  return pairs;
}

/** A name is listed once for each test of that name that was lost. */
export function compareTests(
  baseline: TestResult[],
  now: TestResult[],
): { missing: string[]; newlySkipped: string[] } {
  const pairs = pairTests(baseline, now);
  return {
    missing: pairs.flatMap(({ before, now }) => (now ? [] : before.name)),
    newlySkipped: pairs.flatMap(({ before, now }) =>
      before.status !== 'skipped' && now?.status === 'skipped' ? before.name : [],
    ),
  };
}

/** For each file and suite, one of its tests: one that ran, if any did. */
export function firstTests(tests: TestResult[]): Map<string, TestResult> {
  const suites = new Map<string, TestResult>();
  for (const test of tests)
    for (const suite of test.placeholder ? [] : suitesOf(test.name))
      if ((suites.get(suite)?.status ?? 'skipped') === 'skipped') suites.set(suite, test);
  return suites;
}

/** Without its file and suites. Parameters, in brackets, may hold anything. */
function titleOf({ name }: TestResult): string {
  const last = name.split(SEPARATOR).at(-1) ?? name;
  return steady(last.replace(/^[^[]*(::|\.rs - )/, ''));
}
