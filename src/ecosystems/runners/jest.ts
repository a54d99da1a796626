/** Jest. Its probe is probes/jest.cjs. */
import { failed, indentOf, matches, textAfter } from './console.ts';
import { NODE_PROGRAMS, type Runner } from './runner.ts';
import { SEPARATOR, type TestResult } from './test-result.ts';

export const jest: Runner = { name: 'Jest', programs: NODE_PROGRAMS, failuresIn };

function failuresIn(lines: string[]): TestResult[] {
  // By name, since a long run prints its failures again at the end.
  const failures = new Map<string, TestResult>();
  let file = '';
  for (const [index, path, title] of matches(lines, /^ ?FAIL +(.+?)(?: \([\d.]+ m?s\))?$|^ {2}● (.+)$/)) {
    file = path || file;
    if (title === '' || title === 'Console') continue;
    const isFile = title === 'Test suite failed to run';
    const name = [file, ...(isFile ? [] : title.split(' › '))].filter(Boolean).join(SEPARATOR) || title;
    const message = textAfter(lines, index, (line) => indentOf(line) <= 2 || /^ +(> +)?\d+ \|/.test(line));
    failures.set(name, failed(name, message, isFile));
  }
  return [...failures.values()];
}
