/**
 * The tests that a `run` gate was seen to run, and what they say against its pass. With
 * `knownFailures: allow`, those that were red at the baseline may stay red, and no other.
 */

import { firstTests, pairTests } from '../../ecosystems/runners/compare.ts';
import type { TestResult } from '../../ecosystems/runners/test-result.ts';
import { plural, shortList } from '../../protocol/text.ts';
import type { GateEvidence } from '../../store/steps.ts';
import type { CommandResult } from '../attempt/command.ts';
import type { RunScope } from '../attempt/scope.ts';
import type { Checking } from './check.ts';

export type { TestResult };

export interface Seen {
  ran: CommandResult;
  tests?: TestResult[];
  /** A part of the command failed in which no test did. */
  failedElsewhere?: boolean;
}

export interface TestObjection {
  kind: 'missing' | 'skipped' | 'failing' | 'none';
  names: string[];
  /** One sentence, with the first few names. */
  summary: string;
}

export async function testsOf(
  { services }: RunScope,
  evidence: Pick<GateEvidence, 'tests'> | undefined,
): Promise<TestResult[] | undefined> {
  return evidence?.tests === undefined ? undefined : services.store.blobs.get(evidence.tests);
}

export async function baselineTests(
  scope: RunScope,
  gate: { name: string },
): Promise<TestResult[] | undefined> {
  const { run, services } = scope;
  const step = (await services.store.steps.baseline(run.id)).findLast(({ name }) => name === gate.name);
  return testsOf(scope, step?.evidence);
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

export interface Allowance {
  stillRed: TestResult[];
  fixed: number;
  /** Why the known failures do not account for a failure of the command. Absent if they do. */
  refusal?: { summary: string; feedback: string };
}

const UNKNOWN = {
  summary: 'its tests are not known by name',
  feedback: 'Pawl cannot tell which tests failed here, or did before any work, so the command must exit 0.',
};
const NOT_THE_TESTS = {
  summary: 'not only for known failures',
  feedback: 'Tests that failed before any work may still fail, but the command failed for another reason.',
};
const NOTHING_FIXED = {
  summary: 'no failing test was fixed',
  feedback:
    'Only tests that failed before any work still fail, but the work must make at least one of them pass.',
};

/** For an execution after the baseline. */
export async function allowKnownFailures(
  checking: Checking<'run'>,
  { ran, tests, failedElsewhere }: Seen,
): Promise<Allowance> {
  const baseline = await baselineTests(checking.attempt, checking.gate);
  if (!baseline || !tests) return { stillRed: [], fixed: 0, refusal: UNKNOWN };
  const counts = { stillRed: stillRed(baseline, tests), fixed: countFixed(baseline, tests) };
  const objections = testObjections(baseline, tests, { knownFailures: true });
  if (objections.length > 0) {
    const summary = objections.map(({ kind, names }) =>
      kind === 'none' ? 'no test ran' : `${names.length} ${kind === 'missing' ? kind : `newly ${kind}`}`,
    );
    const feedback = objections.map((objection) => objection.summary).join('\n');
    return { ...counts, refusal: { summary: summary.join(', '), feedback } };
  }
  // Over 125 is the shell's: a program that is missing, or was killed. Mocha's is the count of its failures.
  const code = ran.exitCode ?? Number.POSITIVE_INFINITY;
  const wasCutOff = code > 125 && code !== Math.min(255, counts.stillRed.length);
  if (wasCutOff || failedElsewhere || counts.stillRed.length === 0)
    return { ...counts, refusal: NOT_THE_TESTS };
  return counts.fixed === 0 && (await mustFix(checking)) ? { ...counts, refusal: NOTHING_FIXED } : counts;
}

export function describeAllowance({ stillRed, fixed, refusal }: Allowance): string {
  return refusal?.summary ?? `${plural(stillRed.length, 'known failure')} still red, ${fixed} fixed`;
}

/** A file or suite that failed as a whole is fixed when it no longer does, and more tests pass. */
function countFixed(baseline: TestResult[], now: TestResult[]): number {
  const passing = (tests: TestResult[]) =>
    tests.filter(({ status, placeholder }) => status === 'passed' && !placeholder).length;
  const failing = new Set(now.flatMap(({ name, status }) => (status === 'failed' ? name : [])));
  const tests = pairTests(baseline, now).filter(
    (pair) => pair.before.status === 'failed' && pair.now?.status === 'passed',
  );
  const groups = baseline.filter(
    ({ name, status, placeholder, unfinished }) =>
      placeholder && !unfinished && status === 'failed' && !failing.has(name),
  );
  return tests.length + (passing(now) > passing(baseline) ? groups.length : 0);
}

/**
 * Doing nothing must be no success, so a red test must turn green unless something else speaks for
 * the work. Of several gates that allow their failures, the last asks this for them all.
 */
export async function mustFix({ attempt, gate }: Checking<'run'>): Promise<boolean> {
  const { plan, run, state, services } = attempt;
  if (plan.baseline === 'work' || plan.gates.some(({ level }) => level > 2)) return false;
  const baseline = await services.store.steps.baseline(run.id);
  const red = plan.gates.filter(({ name }) =>
    baseline.some((step) => step.name === name && step.evidence?.status === 'failed'),
  );
  if (red.some((each) => each.kind !== 'run' || !each.knownFailures)) return false;

  const turn = await services.store.steps.since(run.id, state.turn);
  const own = plan.gates.findIndex(({ name }) => name === gate.name);
  return red.every((other) => {
    const index = plan.gates.indexOf(other);
    if (index === own) return true;
    // One that has a condition may not be asked.
    if (index > own) return other.if !== undefined;
    const evidence = turn.findLast((step) => step.name === other.name && step.evidence)?.evidence;
    return evidence?.status !== 'passed' || (evidence.stillRed !== undefined && !evidence.fixed);
  });
}
