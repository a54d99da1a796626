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
  /** Of a placeholder that is known to stand for tests: how their names start, or '' if that is not known. */
  standsFor?: string;
  /** Of a placeholder: its runner stopped early or failed for a reason of its own, so its tests do not tell all. */
  unfinished?: boolean;
}

/** `reason` completes "The report cannot be read: …". */
export type Report = { ok: true; tests: TestResult[] } | { ok: false; reason: string };

/** Between the parts of a qualified name. */
export const SEPARATOR = ' > ';

const MAX_MESSAGE_CHARS = 2000;

/** What runners call an entry of a report that stands for tests that could not be loaded, built or begun. */
const NOT_LOADED = [
  /Test suite failed to run/,
  / > \[(build|setup) failed\]$/,
  /(^| > )initializationError$/,
  /\b_FailedTest\b|\bModuleImportFailure\b/,
];

/** The same, for a failure around the tests. */
const IN_A_HOOK = [
  /"(before|after) (all|each)" hook\b/,
  /[Uu]ncaught error (was detected )?outside (of a )?test|Test execution failure: could be caused by test hooks/,
  / > (TestMain|classMethod|executionError|\[\w*(Before|After)Suite\].*|)$/,
  /(^| > )(setUp|tearDown)(Class|Module|BeforeClass|AfterClass)\b/,
];

/** An entry of a report, which may only be posing as a test. */
export function reported(...[name, status, details]: Parameters<typeof testResult>): TestResult {
  const test = testResult(name, status, details);
  if (status !== 'failed') return test;
  if (NOT_LOADED.some((pattern) => pattern.test(name))) return { ...test, placeholder: true, standsFor: '' };
  return IN_A_HOOK.some((pattern) => pattern.test(name)) ? { ...test, placeholder: true } : test;
}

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
