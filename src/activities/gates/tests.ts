/** The tests that a `run` gate was seen to run, and what they say against its pass. */
import { firstTests, pairTests } from '../../ecosystems/runners/compare.ts';
import type { TestResult } from '../../ecosystems/runners/test-result.ts';
import { plural, shortList } from '../../protocol/text.ts';
import type { GateEvidence } from '../../store/steps.ts';
import type { Attempt } from '../attempt/attempt.ts';

export type { TestResult };

export interface TestObjection {
  kind: 'missing' | 'skipped' | 'failing' | 'none';
  names: string[];
  /** One sentence, with the first few names. */
  summary: string;
}

export async function testsOf(
  { services }: Attempt,
  evidence: Pick<GateEvidence, 'tests'> | undefined,
): Promise<TestResult[] | undefined> {
  return evidence?.tests === undefined ? undefined : services.store.blobs.get(evidence.tests);
}

export async function baselineTests(
  attempt: Attempt,
  gate: { name: string },
): Promise<TestResult[] | undefined> {
  const { run, services } = attempt;
  const step = (await services.store.steps.baseline(run.id)).findLast(({ name }) => name === gate.name);
  const tests = step?.evidence?.tests ?? run.baselineTests?.find((each) => each.gate === gate.name)?.digest;
  return testsOf(attempt, { tests });
}

/** Undefined stands for a command in which no known runner was seen. */
export function testObjections(
  baseline: TestResult[] | undefined,
  now: TestResult[] | undefined,
  { knownFailures }: { knownFailures?: boolean | 'allow' } = {},
): TestObjection[] {
  if (!baseline && !now) return [];
  const [before, after] = [baseline ?? [], now ?? []];
  const pairs = pairTests(before, after).filter((pair) => pair.before.status !== 'skipped');
  const known = new Set(knownFailures ? stillRed(before, after) : []);
  const failing = after.filter((test) => test.status === 'failed' && !known.has(test));

  const unloaded = notLoaded(before, after);
  const missing = [...pairs.flatMap((pair) => (pair.now ? [] : pair.before)), ...unloaded];
  const skipped = pairs.flatMap((pair) => (pair.now?.status === 'skipped' ? pair.before : []));

  const objections = [
    objection('missing', missing, 'of the baseline did not run'),
    objection('skipped', skipped, 'that ran at the baseline got skipped'),
    objection('failing', failing, knownFailures ? 'failed, beyond the known failures' : 'failed'),
  ].filter(({ names }) => names.length > 0);
  const someRan = after.some(({ status, placeholder }) => status !== 'skipped' && !placeholder);
  return someRan || missing.length + skipped.length > 0
    ? objections
    : [...objections, { kind: 'none', names: [], summary: 'No test ran.' }];
}

/** What failed to load at the baseline, and now neither fails nor has a test that ran. */
function notLoaded(baseline: TestResult[], now: TestResult[]): TestResult[] {
  const ran = now.filter(({ status }) => status !== 'skipped');
  const [names, suites] = [new Set(ran.map(({ name }) => name)), firstTests(ran)];
  const old = new Set(baseline.flatMap(({ name, status }) => (status === 'skipped' ? [] : name)));
  const someAreNew = ran.some(({ name, placeholder }) => !placeholder && !old.has(name));
  return baseline.filter(
    ({ name, status, standsFor }) =>
      status === 'failed' &&
      standsFor !== undefined &&
      !names.has(name) &&
      !(standsFor === '' ? someAreNew : suites.has(standsFor)),
  );
}

function objection(kind: TestObjection['kind'], tests: TestResult[], what: string): TestObjection {
  const names = tests.map(({ name }) => name);
  return { kind, names, summary: `${plural(names.length, 'test')} ${what}: ${shortList(names, 5)}.` };
}

/** The failures that the baseline had too. A run that stopped early is never one: it hides the tests after it. */
export function stillRed(baseline: TestResult[], now: TestResult[]): TestResult[] {
  const groups = new Set(
    baseline.flatMap((test) => (test.placeholder && test.status === 'failed' ? test.name : [])),
  );
  return [
    ...pairTests(baseline, now).flatMap((pair) => (pair.before.status === 'failed' && pair.now) || []),
    ...now.filter(({ placeholder, unfinished, name }) => placeholder && !unfinished && groups.has(name)),
  ].filter(({ status }) => status === 'failed');
}
