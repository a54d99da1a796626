/** JUnit XML, which has no standard: each runner's habits are noted where they matter. */
import { SaxesParser } from 'saxes';
import { namesTestFile, type Report, reported, SEPARATOR, type TestResult } from '../runners/test-result.ts';

interface TestCase {
  suites: string[];
  classname: string;
  name: string;
  file: string;
  skipped: boolean;
  failure?: { message: string; text: string };
}

/** Slips that lose no test: an escaped control character, and words after the report's end. */
const HARMLESS = /malformed character entity|disallowed character\.|text data outside of root node/;

export const NOT_JUNIT = 'it is XML, but not JUnit';

export function parseJunit(xml: string): Report {
  const read = readCases(xml);
  if ('reason' in read) return { ok: false, reason: read.reason };
  const cases = withoutRetries(read.cases, read.title);
  const suites = new Set(cases.flatMap(describedSuites));
  return { ok: true, tests: cases.map((testCase) => toResult(testCase, suites)) };
}

/** Saxes reads no DTD, so an entity that the report declares is an error, and is never expanded. */
function readCases(xml: string): { cases: TestCase[]; title: string } | { reason: string } {
  const parser = new SaxesParser();
  const cases: TestCase[] = [];
  let suites: string[] = [];
  let root: string | undefined;
  let title = '';
  let current: TestCase | undefined;
  let failure: TestCase['failure'];

  parser.on(
    'opentag',
    ({ name: tag, attributes: { name = '', classname = '', file = '', message = '', status } }) => {
      if (!root) title = name;
      root ??= tag;
      if (tag === 'testsuite') suites = [...suites, name];
      if (tag === 'testcase') {
        current = {
          suites,
          classname,
          name,
          file,
          skipped: /^(notrun|disabled|skipped)$/.test(status ?? ''),
        };
        cases.push(current);
      }
      if (!current) return;
      if (tag === 'skipped') current.skipped = true;
      if (tag === 'failure' || tag === 'error') {
        failure = { message, text: '' };
        current.failure ??= failure;
      }
    },
  );
  const keepText = (text: string) => {
    if (failure) failure.text += text;
  };
  parser.on('text', keepText);
  parser.on('cdata', keepText);
  parser.on('closetag', ({ name: tag }) => {
    if (tag === 'testsuite') suites = suites.slice(0, -1);
    if (tag === 'testcase') current = undefined;
    failure = undefined;
  });
  parser.on('error', (error) => {
    if (!HARMLESS.test(error.message)) throw error;
  });

  try {
    parser.write(xml).close();
  } catch (error) {
    return { reason: `its XML is broken or cut short (${(error as Error).message.replace(/\.$/, '')})` };
  }
  return root === 'testsuites' || root === 'testsuite' ? { cases, title } : { reason: NOT_JUNIT };
}

/**
 * Many runners list a test again each time that they retry it, and pytest also when its teardown
 * fails. The last result counts. Node, Jest and Vitest never do, and let two tests share a name.
 */
function withoutRetries(cases: TestCase[], title: string): TestCase[] {
  if (/^(jest|vitest) tests$/.test(title)) return cases;
  const tries = new Map<string | number, TestCase[]>();
  for (const [index, testCase] of cases.entries()) {
    const key = testCase.classname === 'test' ? index : `${testCase.file}\n${qualifiedName(testCase)}`;
    const list = tries.get(key) ?? [];
    tries.set(key, list);
    list.push(testCase);
  }
  return [...tries.values()].flatMap((list) => {
    const isRetried = list.some(
      ({ failure, skipped, suites }) => failure || skipped || suites[0] === 'pytest',
    );
    if (!isRetried) return list;
    const last = list.findLast(({ skipped }) => !skipped) ?? list[0];
    return (last?.failure && list.find(({ failure, skipped }) => failure && !skipped)) ?? last ?? [];
  });
}

/** Vitest puts a test's suites in its name, and lists a suite whose hook failed under its last part alone. */
function describedSuites({ classname, name }: TestCase): string[] {
  return name
    .split(SEPARATOR)
    .slice(0, -1)
    .map((suite) => `${classname}\n${suite}`);
}

function toResult(testCase: TestCase, suites: Set<string>): TestResult {
  const { classname, name, skipped, failure } = testCase;
  // Node gives a failing todo test both marks.
  const status = skipped ? 'skipped' : failure ? 'failed' : 'passed';
  const isSuite =
    failure !== undefined &&
    (suites.has(`${classname}\n${name}`) || failure.message.startsWith('No test found in suite'));
  // go-junit-report's name for a package that died outside its tests.
  const hasCrashed = name === 'Failure' && failure?.message === 'Runtime error';
  const test = reported(qualifiedName(testCase), status, {
    message: failure && explain(failure),
    placeholder: isSuite || hasCrashed || isFile(testCase),
  });
  return status === 'failed' && isFile(testCase) ? { ...test, standsFor: '' } : test;
}

function qualifiedName({ suites, classname, name }: TestCase): string {
  // Node calls every class `test`, and jest repeats the test's name.
  const scope = ['', 'test', name].includes(classname) ? suites : [classname];
  return [...scope.filter((part) => part !== '' && !(part === name && part === classname)), name].join(
    SEPARATOR,
  );
}

function isFile({ suites, classname, name, skipped, failure }: TestCase): boolean {
  const inNode = suites.length === 0 && namesTestFile(name, failure?.message);
  const inVitest = failure !== undefined && name === classname && name === suites.at(-1);
  const inPytest = classname === '' && suites[0] === 'pytest' && (skipped || failure !== undefined);
  return inNode || inVitest || inPytest || failure?.message === 'collection failure';
}

/** The attribute is the short form, where it says anything. The text has the trace. */
function explain({ message, text }: NonNullable<TestCase['failure']>): string {
  return /^(|failed|collection failure)$/i.test(message) ? text.trim() || message : message;
}
