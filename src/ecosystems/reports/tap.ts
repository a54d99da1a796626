/** TAP, with subtests indented as node writes them or in braces as vitest does. */
import { inspect } from 'node:util';
import { type FinalResults, Parser, type Result } from 'tap-parser';
import { namesTestFile, type Report, reported, SEPARATOR, type TestResult } from '../runners/test-result.ts';

interface Point {
  name: string;
  /** Absent when the text ends among its subtests. */
  result?: Result;
  subtests: Point[];
}

/** Node writes this after every test that passes, and parsing it as YAML would take most of the time. */
const TIMING_ONLY = /^ +---\n +duration_ms: [\d.]+\n(?: +type: 'test'\n)? +\.\.\.\n/gm;

/** Vitest leaves the further lines of a quoted value unindented, where they would be read as TAP. */
const QUOTED_VALUE = /^( +(?:message|actual|expected): )"([^"]*(?:(?<=\\)"[^"]*)*)"$/gm;
/** No suite is nested this deep, and the parser takes cubic time over the depth. */
const TOO_DEEP = /^ {128}.*\n?/gm;

export function parseTap(text: string): Report {
  const { tests, faults } = readTap(text);
  return faults[0] === undefined ? { ok: true, tests } : { ok: false, reason: faults[0] };
}

/** Every test that can be read, whatever is wrong with the text. Several runs may follow one another. */
export function readTap(text: string): { tests: TestResult[]; faults: string[] } {
  const faults: string[] = [];
  const runs = mend(text)
    .split(/^(?=TAP version \d+$)/m)
    .filter((run) => /^(TAP version|(not )?ok\b|1\.\.\d|Bail out!| *# Subtest)/m.test(run));
  const points = runs.flatMap((run) => {
    const parser = new Parser();
    const found = collect(parser, faults);
    parser.on('extra', (line: string) => {
      if (/^(not )?ok \d/.test(line)) faults.push('it has tests after its plan');
    });
    parser.end(run);
    return found;
  });
  return { tests: points.flatMap((point) => flatten(point, [], false)), faults };
}

function mend(text: string): string {
  // The parser stops for good at a line that holds a Unicode line separator.
  const lines = text.replace(/[\u2028\u2029]/g, ' ');
  return lines
    .replace(TIMING_ONLY, '')
    .replace(QUOTED_VALUE, (whole, key: string, value: string) =>
      value.includes('\n') ? key + JSON.stringify(value.replaceAll('\\"', '"')) : whole,
    )
    .replace(TOO_DEEP, '');
}

/** The list fills as the parser reads. */
function collect(parser: Parser, faults: string[]): Point[] {
  const points: Point[] = [];
  let open: Point | undefined;
  parser.on('child', (child: Parser) => {
    open = { name: child.name, subtests: collect(child, faults) };
    points.push(open);
  });
  parser.on('assert', (result: Result) => {
    const name = result.name || open?.name || `test ${parser.count}`;
    if (open) Object.assign(open, { name, result });
    else points.push({ name, result, subtests: [] });
    open = undefined;
  });
  parser.on('complete', (results: FinalResults) => {
    const fault = faultOf(parser, results) ?? (open && 'it ends in the middle of a test');
    if (fault) faults.push(fault);
  });
  return points;
}

/** The parser checks the count only when every test passed, and makes up a plan for a text without tests. */
function faultOf(parser: Parser, { bailout, count, failures }: FinalResults): string | undefined {
  if (bailout) return `the run bailed out${bailout === true ? '' : ` (${bailout.trim()})`}`;
  if (parser.planStart === -1 || (parser.syntheticPlan && !parser.parent))
    return 'it has no plan, so it may be cut short';
  const planned = parser.planEnd - parser.planStart + 1;
  if (count !== planned) return `its plan is for ${planned} tests, and it has ${count}`;
  // Node numbers a file without tests on a count of its own, and Mocha gives a failed hook the next test's number.
  const broken = failures.find(({ tapError, name }) => tapError && !name);
  return broken && `its numbering is broken (${broken.tapError})`;
}

function flatten({ name, result, subtests }: Point, suites: string[], inSkipped: boolean): TestResult[] {
  const path = [...suites, name];
  const skipped = inSkipped || Boolean(result?.skip || result?.todo);
  const tests = subtests.flatMap((subtest) => flatten(subtest, path, skipped));
  if (!result) return tests;

  const status = skipped ? 'skipped' : result.ok ? 'passed' : 'failed';
  // A suite is listed only for a failure that none of its tests accounts for, such as a hook's.
  const isSuite = subtests.length > 0;
  if (isSuite && (status !== 'failed' || tests.some((test) => test.status === 'failed'))) return tests;

  const message = explain(result.diag);
  const holdsNoTests =
    (result.diag?.type === 'suite' && !skipped) || message.startsWith('No test found in suite');
  const placeholder = isSuite || holdsNoTests || (suites.length === 0 && namesTestFile(name, message));
  return [...tests, reported(path.join(SEPARATOR), status, { message, placeholder })];
}

/** Node writes `error` as text, vitest as a map, and tape has only the two values. */
function explain(diagnostics: Result['diag']): string {
  const { error, message, expected, actual } = diagnostics ?? {};
  const text = [error?.message, error, message].find((candidate) => typeof candidate === 'string');
  if (text !== undefined || (expected === undefined && actual === undefined)) return text ?? '';
  return `expected ${inspect(expected)}, not ${inspect(actual)}`;
}
