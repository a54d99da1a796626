/** Failing tests, read from a command's output. This is for feedback only: no gate passes or fails by it. */
import { cutEnd, plainText } from '../../protocol/text.ts';
import { RUNNERS } from '../index.ts';
import { readTap } from '../reports/tap.ts';
import { append } from './console.ts';
import type { TestResult } from './test-result.ts';

const MAX_LINE_CHARS = 2000;
/** What pnpm (`packages/a test: `) and Turborepo (`a:test: `) put before each line of a package's script. */
const PACKAGE_PREFIX = /^([\w@./-]+[ :](?:test|check|spec|unit|e2e)[\w:-]*):(?: |$)/;

/** One command may run several runners, so each reader sees all of a package's output. */
export function failuresIn(output: string): TestResult[] {
  const packages = new Map<string, string[]>();
  for (const line of plainText(output).split('\n')) {
    const [prefix = '', label = ''] = PACKAGE_PREFIX.exec(line.slice(0, 200)) ?? [];
    append(packages, label, cutEnd(line.slice(prefix.length), MAX_LINE_CHARS).trimEnd());
  }
  return [...packages].flatMap(([label, lines]) =>
    [...tap(lines), ...RUNNERS.flatMap((runner) => runner.failuresIn(lines))].map((test) =>
      label ? { ...test, name: `${label}: ${test.name}` } : test,
    ),
  );
}

function tap(lines: string[]): TestResult[] {
  if (!lines.some((line) => /^ *not ok\b/.test(line))) return [];
  return readTap(lines.join('\n')).tests.filter(({ status }) => status === 'failed');
}
