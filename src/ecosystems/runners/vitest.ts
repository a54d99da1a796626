/** Vitest. Its probe is probes/vitest.cjs. */
import { failed, matches, textAfter } from './console.ts';
import { NODE_PROGRAMS, type Runner } from './runner.ts';
import { SEPARATOR, type TestResult } from './test-result.ts';

export const vitest: Runner = { name: 'Vitest', programs: NODE_PROGRAMS, failuresIn };

function failuresIn(lines: string[]): TestResult[] {
  const heading = /^ FAIL {2}(.+ > .+|.+(?= \[ .+ \]$))/;
  const failures: TestResult[] = [];
  let message = '';
  // Tests that failed alike are listed together, above one message.
  for (const [index, name] of matches(lines, heading).toReversed()) {
    if (!heading.test(lines[index + 1] ?? ''))
      message = textAfter(lines, index, (line) => line.startsWith('⎯'));
    failures.push(failed(name, message, !name.includes(SEPARATOR)));
  }
  return failures.reverse();
}
