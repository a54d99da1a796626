/** `knownFailures: allow`: tests that were red at the baseline may stay red, and no other. */
import { pairTests } from '../../ecosystems/runners/compare.ts';
import { plural } from '../../protocol/text.ts';
import type { RunGatePlan } from '../../spec/plan.ts';
import type { Checking } from './check.ts';
import { baselineTests, stillRed, type TestResult, testObjections } from './tests.ts';
import type { Seen } from './watched.ts';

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
  checking: Checking<RunGatePlan>,
  { execution, tests, failedElsewhere }: Seen,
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
  const code = execution.exitCode ?? Number.POSITIVE_INFINITY;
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
export async function mustFix({ attempt, gate }: Checking<RunGatePlan>): Promise<boolean> {
  const { plan, run, state, services } = attempt;
  if (plan.baseline === 'work' || plan.gates.some(({ level }) => level > 2)) return false;
  const baseline = await services.store.steps.baseline(run.id);
  const red = plan.gates.filter(({ name }) =>
    baseline.some((step) => step.name === name && step.evidence?.status === 'failed'),
  );
  if (red.some((each) => each.kind !== 'run' || !each.knownFailures)) return false;

  const turn = await services.store.steps.since(run.id, state.turn);
  const place = plan.gates.findIndex(({ name }) => name === gate.name);
  return red.every((other) => {
    const index = plan.gates.indexOf(other);
    if (index === place) return true;
    // One that has a condition may not be asked.
    if (index > place) return other.if !== undefined;
    const evidence = turn.findLast((step) => step.name === other.name && step.evidence)?.evidence;
    return evidence?.status !== 'passed' || (evidence.stillRed !== undefined && !evidence.fixed);
  });
}
