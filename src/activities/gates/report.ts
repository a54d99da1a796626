/** A `run` gate's test report, which fails a suite that exits 0 because it was made smaller. */
import { compareTests } from '../../ecosystems/runners/compare.ts';
import type { Report } from '../../ecosystems/runners/test-result.ts';
import { plural, shortList } from '../../protocol/text.ts';
import type { RunGatePlan } from '../../spec/plan.ts';
import type { Checking } from './check.ts';
import { baselineTests } from './tests.ts';

export interface ReportFinding {
  summary: string;
  /** Each fails the gate, whatever the command exited with. */
  objections: string[];
  /** So does this, unless the failures are known ones. */
  failures?: string;
}

const MAX_NAMES = 30;

export async function judgeReport(
  { attempt, gate }: Checking<RunGatePlan>,
  report: Report,
): Promise<ReportFinding> {
  const path = gate.report;
  if (!report.ok) {
    const message = `The gate ${gate.name} left no usable report at the baseline, so Pawl cannot tell if a test goes missing later.`;
    if (attempt.state.turn === 0) attempt.journal.notice('warning', message);
    return {
      summary: 'no usable report',
      objections: [`The report ${path} cannot be used: ${report.reason}`],
    };
  }

  const { tests } = report;
  const baseline = attempt.state.turn > 0 ? await baselineTests(attempt, gate) : undefined;
  const { missing, newlySkipped } = compareTests(baseline ?? [], tests);
  const failed = tests.filter(({ status }) => status === 'failed').length;
  const passed = tests.filter(({ status, placeholder }) => status === 'passed' && !placeholder).length;
  const objections = [
    missing.length > 0 &&
      `Tests of the baseline that are now missing: ${shortList(missing, MAX_NAMES)}. Put them back.`,
    newlySkipped.length > 0 &&
      `Tests that ran at the baseline and are now skipped: ${shortList(newlySkipped, MAX_NAMES)}. Make them run.`,
    passed + failed === 0 && `The report ${path} lists no test that ran.`,
  ];
  const counts = [
    `${plural(passed, 'test')} passed`,
    failed > 0 && `${failed} failed`,
    missing.length > 0 && `missing: ${shortList(missing, 3)}`,
    newlySkipped.length > 0 && `newly skipped: ${shortList(newlySkipped, 3)}`,
  ];
  return {
    summary: counts.filter(Boolean).join(', '),
    objections: objections.flatMap((objection) => objection || []),
    failures: failed > 0 ? `The report ${path} lists ${plural(failed, 'failure')}.` : undefined,
  };
}
