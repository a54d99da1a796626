import { cutEnd } from '../../protocol/text.ts';

export interface TestResult {
  /** Qualified by its file, class or suites, as far as the runner names them. It need not be unique. */
  name: string;
  /** A test that is expected to fail, or yet to be written, is skipped. */
  status: 'passed' | 'failed' | 'skipped';
  /** Why it failed. */
  message?: string;
  /** Not a test: it stands for a file or a suite that could not run or holds none, and goes when that is fixed. */
  placeholder?: boolean;
  /** From the repository's root, where known. */
  file?: string;
  /** Of a placeholder that is known to stand for tests: how their names start. */
  standsFor?: string;
  /** Of a placeholder: its runner stopped early, so there may be tests that were never named. */
  unfinished?: boolean;
}

/** `reason` completes "The report cannot be read: …". */
export type Report = { ok: true; tests: TestResult[] } | { ok: false; reason: string };

/** Between the parts of a qualified name. */
export const SEPARATOR = ' > ';

const MAX_MESSAGE_CHARS = 2000;

export function testResult(
  name: string,
  status: TestResult['status'],
  { message = '', placeholder = false } = {},
): TestResult {
  const why = status === 'failed' ? cutEnd(message.trim(), MAX_MESSAGE_CHARS) : '';
  return { name, status, ...(why !== '' && { message: why }), ...(placeholder && { placeholder }) };
}

/** The qualified names of the suites around a test: `a` and `a > b` for `a > b > c`. */
export function suitesOf(name: string): string[] {
  return [...name.matchAll(/ > |::/g)].map(({ index }) => name.slice(0, index));
}

/**
 * Node and vitest report a file without results as a test that is named by its path, and mark it
 * in no other way. A title that only mentions a file, or names a fixture, must not pass for one.
 */
export function namesTestFile(name: string, message?: string): boolean {
  if (!/\.[cm]?[jt]sx?$/.test(name)) return false;
  if (message === 'test failed') return true;
  return /^(\/|\S+$)/.test(name) && /(^|[/._-])(tests?|specs?)[/._-]/.test(name);
}
