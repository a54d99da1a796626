/** Node's own runner. Its probe is probes/node-test.cjs. */
import { append, failed, indentOf, matches, textAfter } from './console.ts';
import { NODE_PROGRAMS, type Runner } from './runner.ts';
import { namesTestFile, SEPARATOR, type TestResult } from './test-result.ts';

export const nodeTest: Runner = { name: 'node:test', programs: NODE_PROGRAMS, failuresIn };

/** The tree has the suites' names. The summary after it has the messages, and leaves the suites out. */
function failuresIn(lines: string[]): TestResult[] {
  const summary = lines.indexOf('✖ failing tests:');
  const suites: string[] = [];
  const fullNames = new Map<string, string[]>();
  const failures: TestResult[] = [];
  for (const [index, indent, mark, title] of matches(lines, /^( *)([▶✖]) (.+)$/)) {
    const depth = Math.floor(indent.length / 2);
    if (mark === '▶') suites.splice(depth, suites.length, title);
    const name = mark === '✖' && /^(.+) \([\d.]+ms\)$/.exec(title)?.[1];
    if (!name) continue;

    const message = textAfter(lines, index, (line) => indentOf(line) <= indent.length);
    const placeholder = namesTestFile(name);
    const fullName = [...suites.slice(0, depth), name].join(SEPARATOR);
    if (index < summary) append(fullNames, name, fullName);
    else if (summary !== -1)
      failures.push(failed(fullNames.get(name)?.shift() ?? name, message, placeholder));
    else if (message !== '') failures.push(failed(fullName, message, placeholder));
  }
  return failures;
}
