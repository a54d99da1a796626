/** pytest. Its probe is in probes/python. */
import { append, failed, matches } from './console.ts';
import type { Runner } from './runner.ts';
import type { TestResult } from './test-result.ts';

export const pytest: Runner = {
  name: 'pytest',
  programs: ['pytest', 'pytest-3', 'python', 'python3', 'uv', 'poetry'],
  separator: '::',
  failuresIn,
};

/** The summary has the full names, but cuts its messages to the terminal's width. */
function failuresIn(lines: string[]): TestResult[] {
  const errors = new Map<string, string[]>();
  let section = '';
  for (const [, title, error] of matches(
    lines,
    /^_+ (?:ERROR (?:collecting|at \w+ of) )?(.+) _+$|^E {3}(.*)$/,
  )) {
    if (/[^_ ]/.test(title)) section = title;
    else if (error !== '') append(errors, section, error);
  }

  const listed = matches(lines, /^(?:FAILED|ERROR) (\S+?\.py)(?:::([^\s[]+(?:\[.*?\])?))?(?: - (.*))?$/);
  const titleOf = (file: string, test: string) => test.replace(/::(?![^[]*\])/g, '.') || file;
  const owners = new Map<string, string[]>();
  for (const [, file, test] of listed) append(owners, titleOf(file, test), file);

  const failures = new Map<string, TestResult>();
  for (const [, file, test, short] of listed) {
    const name = test === '' ? file : `${file}::${test}`;
    const title = titleOf(file, test);
    const full = owners.get(title)?.length === 1 ? errors.get(title)?.join('\n') : undefined;
    if (!failures.has(name)) failures.set(name, failed(name, full ?? short, test === ''));
  }
  return [...failures.values()];
}
