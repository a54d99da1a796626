/** Mocha. Its probe is probes/mocha.cjs. */
import { failed, indentOf, matches, textAfter } from './console.ts';
import { NODE_PROGRAMS, type Runner } from './runner.ts';
import { SEPARATOR, type TestResult } from './test-result.ts';

const MAX_DEPTH = 12;

export const mocha: Runner = { name: 'Mocha', programs: NODE_PROGRAMS, failuresIn };

/** After the counts, each failure has a number, a line for each suite, and its title with a colon. */
function failuresIn(lines: string[]): TestResult[] {
  const summary = lines.findIndex((line) => /^ {2}\d+ failing$/.test(line));
  if (summary === -1) return [];
  return matches(lines, /^ {2}\d+\) (.+)$/).flatMap(([index, first]) => {
    const parts = [first, ...lines.slice(index + 1, index + MAX_DEPTH)];
    const last = parts.findIndex((line) => line === '' || line.endsWith(':'));
    if (index < summary || !parts[last]) return [];
    const titles = parts.slice(0, last + 1).map((line) => line.trim());
    const name = titles.join(SEPARATOR).slice(0, -1);
    const message = textAfter(lines, index + last, (line) => indentOf(line) <= 2);
    return failed(name, message, /"(before|after) (all|each)" hook/.test(name));
  });
}
