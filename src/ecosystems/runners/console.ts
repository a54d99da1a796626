/** What the runners' readers of a console share. */
import { type TestResult, testResult } from './test-result.ts';

const MAX_MESSAGE_LINES = 30;
const STACK_FRAME = /^\s*(at .*(:\d+\)?|\))( \{)?$|❯ )/;

export function failed(name: string, message: string, placeholder = false): TestResult {
  return testResult(name, 'failed', { message, placeholder });
}

/** For each line that matches, its index and up to three groups. One that took no part is empty. */
export function matches(lines: string[], pattern: RegExp): [number, string, string, string][] {
  return lines.flatMap((line, index) => {
    const match = pattern.exec(line);
    return match ? [[index, match[1] ?? '', match[2] ?? '', match[3] ?? '']] : [];
  });
}

/** The lines after `index`, unindented, up to a stack trace or the first one with words that `ends` them. */
export function textAfter(lines: string[], index: number, ends: (line: string) => boolean): string {
  const following = lines.slice(index + 1, index + 1 + MAX_MESSAGE_LINES);
  const end = following.findIndex((line) => line !== '' && (ends(line) || STACK_FRAME.test(line)));
  const kept = end === -1 ? following : following.slice(0, end);
  const margin = Math.min(...kept.filter((line) => line !== '').map(indentOf));
  return kept
    .map((line) => line.slice(margin))
    .join('\n')
    .trim();
}

export function indentOf(line: string): number {
  return line.length - line.trimStart().length;
}

export function append(lists: Map<string, string[]>, key: string, value: string): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}
