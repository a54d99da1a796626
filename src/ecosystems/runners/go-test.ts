/** `go test`. Its probe is probes/go.cjs. */
import { failed, matches, textAfter } from './console.ts';
import type { Runner } from './runner.ts';
import type { TestResult } from './test-result.ts';

export const goTest: Runner = {
  name: 'go test',
  programs: ['go'],
  relay: { probe: 'go.cjs', commands: ['test'] },
  failuresIn,
};

/** A test's messages follow its result, or with `-v` the line that started it. */
function failuresIn(lines: string[]): TestResult[] {
  const logs = new Map<string, string>();
  const compiled = new Map(
    matches(lines, /^# (\S+?)(?:_test)?(?: \[.*\])?$/).map(([index, name]) => [
      name,
      textAfter(lines, index, (line) => /^(# |FAIL\b|ok {2}|\? {3}|--- |=== )/.test(line)),
    ]),
  );
  const failures: TestResult[] = [];
  const pattern =
    /^ *--- FAIL: (\S+) \(|^=== (?:RUN|CONT|NAME) +(\S+)|^FAIL\t(\S+) \[(?:build|setup) failed\]/;
  for (const [index, name, running, unbuilt] of matches(lines, pattern)) {
    const text = textAfter(lines, index, (line) => /^(\S| *--- )/.test(line));
    if (running) logs.set(running, text || (logs.get(running) ?? ''));
    else if (unbuilt)
      failures.push(failed(unbuilt, compiled.get(unbuilt) || 'The package does not build.', true));
    else failures.push(failed(name, text || (logs.get(name) ?? '')));
  }
  // A test fails with its subtests, which come right after it.
  return failures.filter(
    ({ name, message }, index) => message || !failures[index + 1]?.name.startsWith(`${name}/`),
  );
}
