/**
 * Failing tests, read from what runners print for people. This is for feedback only: the text may
 * be cut anywhere, and no gate passes or fails by it.
 */
import { cutEnd, plainText } from '../../protocol/text.ts';
import { readTap } from './tap.ts';
import { namesTestFile, SEPARATOR, type TestResult, testResult } from './test-result.ts';

const MAX_LINE_CHARS = 2000;
const MAX_MESSAGE_LINES = 30;
const STACK_FRAME = /^\s*(at .*(:\d+\)?|\))( \{)?$|❯ )/;

const READERS: ((lines: string[]) => TestResult[])[] = [
  tap,
  nodeSpec,
  vitest,
  jest,
  pytest,
  goTest,
  cargoTest,
];

/** One command may run several runners, so each reader sees all of the output. */
export function failuresIn(output: string): TestResult[] {
  const lines = plainText(output)
    .split('\n')
    .map((line) => cutEnd(line, MAX_LINE_CHARS).trimEnd());
  return READERS.flatMap((read) => read(lines));
}

function tap(lines: string[]): TestResult[] {
  if (!lines.some((line) => /^ *not ok\b/.test(line))) return [];
  return readTap(lines.join('\n')).tests.filter(({ status }) => status === 'failed');
}

/** The tree has the suites' names. The summary after it has the messages, and leaves the suites out. */
function nodeSpec(lines: string[]): TestResult[] {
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

function vitest(lines: string[]): TestResult[] {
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

function jest(lines: string[]): TestResult[] {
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

/** The summary has the full names, but cuts its messages to the terminal's width. */
function pytest(lines: string[]): TestResult[] {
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

/** A test's messages follow its result, or with `-v` the line that started it. */
function goTest(lines: string[]): TestResult[] {
  const logs = new Map<string, string>();
  const failures: TestResult[] = [];
  const pattern =
    /^ *--- FAIL: (\S+) \(|^=== (?:RUN|CONT|NAME) +(\S+)|^FAIL\t(\S+) \[(?:build|setup) failed\]/;
  for (const [index, name, running, unbuilt] of matches(lines, pattern)) {
    const text = textAfter(lines, index, (line) => /^(\S| *--- )/.test(line));
    if (running) logs.set(running, text || (logs.get(running) ?? ''));
    else if (unbuilt) failures.push(failed(unbuilt, 'The package does not build.', true));
    else failures.push(failed(name, text || (logs.get(name) ?? '')));
  }
  // A test fails with its subtests, which come right after it.
  return failures.filter(
    ({ name, message }, index) => message || !failures[index + 1]?.name.startsWith(`${name}/`),
  );
}

function cargoTest(lines: string[]): TestResult[] {
  const ends = (line: string) => /^(---- |failures:$|stack backtrace:$|note: run with)/.test(line);
  const messages = new Map<string, string>();
  for (const [index, listed, shown] of matches(lines, /^test (.+) \.\.\. FAILED$|^---- (.+) stdout ----$/)) {
    const name = (listed || shown).replace(/ - should panic$/, '');
    if (listed || messages.has(name)) messages.set(name, shown && textAfter(lines, index, ends));
  }
  return [...messages].map(([name, message]) => failed(name, message));
}

function failed(name: string, message: string, placeholder = false): TestResult {
  return testResult(name, 'failed', { message, placeholder });
}

/** For each line that matches, its index and up to three groups. One that took no part is empty. */
function matches(lines: string[], pattern: RegExp): [number, string, string, string][] {
  return lines.flatMap((line, index) => {
    const match = pattern.exec(line);
    return match ? [[index, match[1] ?? '', match[2] ?? '', match[3] ?? '']] : [];
  });
}

/** The lines after `index`, unindented, up to a stack trace or the first one with words that `ends` them. */
function textAfter(lines: string[], index: number, ends: (line: string) => boolean): string {
  const following = lines.slice(index + 1, index + 1 + MAX_MESSAGE_LINES);
  const end = following.findIndex((line) => line !== '' && (ends(line) || STACK_FRAME.test(line)));
  const kept = end === -1 ? following : following.slice(0, end);
  const margin = Math.min(...kept.filter((line) => line !== '').map(indentOf));
  return kept
    .map((line) => line.slice(margin))
    .join('\n')
    .trim();
}

function indentOf(line: string): number {
  return line.length - line.trimStart().length;
}

function append(lists: Map<string, string[]>, key: string, value: string): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}
