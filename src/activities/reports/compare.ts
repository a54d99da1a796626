/** Which of the baseline's tests a later run no longer holds the work to. */
import { suitesOf, type TestResult } from './test-result.ts';

interface Count {
  all: number;
  ran: number;
}

/** A name is listed once for each test of that name that was lost. Placeholders count on neither side. */
export function compareTests(
  baseline: TestResult[],
  now: TestResult[],
): { missing: string[]; newlySkipped: string[] } {
  const before = countTests(baseline);
  const after = countTests(now);
  const missing: string[] = [];
  const newlySkipped: string[] = [];
  for (const [name, was] of before.tests) {
    // A test that failed before it reached its subtests, or a skipped suite, turns into a suite once it runs.
    const grown = before.suites.has(name) ? undefined : after.suites.get(name);
    const is = after.tests.get(name) ?? grown ?? { all: 0, ran: 0 };
    const gone = Math.max(0, was.all - is.all);
    for (let count = gone; count > 0; count--) missing.push(name);
    for (let count = was.ran - is.ran - gone; count > 0; count--) newlySkipped.push(name);
  }
  return { missing, newlySkipped };
}

function countTests(results: TestResult[]): Record<'tests' | 'suites', Map<string, Count>> {
  const tests = new Map<string, Count>();
  const suites = new Map<string, Count>();
  for (const { name, status, placeholder } of results) {
    if (placeholder) continue;
    const ran = status === 'skipped' ? 0 : 1;
    const soFar = tests.get(name) ?? { all: 0, ran: 0 };
    tests.set(name, { all: soFar.all + 1, ran: soFar.ran + ran });
    for (const suite of suitesOf(name)) suites.set(suite, { all: 1, ran: suites.get(suite)?.ran || ran });
  }
  return { tests, suites };
}
