/** A `run` gate's test report, which catches a suite that exits 0 because it was made smaller. */
import { rmSync } from 'node:fs';
import { parseReport } from '../../ecosystems/reports/index.ts';
import { compareTests } from '../../ecosystems/runners/compare.ts';
import { plural, shortList } from '../../protocol/text.ts';
import type { RunGatePlan } from '../../spec/plan.ts';
import type { Place } from '../workspace/workspace.ts';
import type { Checking } from './check.ts';
import { fileWithin, readWithin } from './reading.ts';
import { baselineTests, type TestResult } from './tests.ts';

export interface ReportFinding {
  summary: string;
  /** Set when the report fails the gate, whatever the command exited with. */
  objection?: string;
  tests?: TestResult[];
}

const MAX_NAMES = 30;

export function deleteReport(place: Place, path: string): void {
  const file = fileWithin(place, path);
  if (file) rmSync(file, { recursive: true, force: true });
}

export async function judgeReport(
  checking: Checking<RunGatePlan>,
  place: Place,
  path: string,
): Promise<ReportFinding> {
  const { attempt, gate } = checking;
  const read = readWithin(place, path);
  const parsed = read.ok ? parseReport(attempt.mask(read.text.replaceAll(`${place.root}/`, ''))) : read;
  if (!parsed.ok) {
    const message = `The gate ${gate.name} left no usable report at the baseline, so Pawl cannot tell if a test goes missing later.`;
    if (attempt.state.turn === 0) attempt.journal.notice('warning', message);
    return { summary: 'no usable report', objection: `The report ${path} cannot be used: ${parsed.reason}` };
  }

  const { tests } = parsed;
  const baseline = attempt.state.turn > 0 ? await baselineTests(attempt, gate) : undefined;
  const { missing, newlySkipped } = compareTests(baseline ?? [], tests);
  const failures = tests.filter(({ status }) => status === 'failed');
  const passed = tests.filter(({ status, placeholder }) => status === 'passed' && !placeholder).length;
  const objections = [
    missing.length > 0 &&
      `Tests of the baseline that are now missing: ${shortList(missing, MAX_NAMES)}. Put them back.`,
    newlySkipped.length > 0 &&
      `Tests that ran at the baseline and are now skipped: ${shortList(newlySkipped, MAX_NAMES)}. Make them run.`,
    failures.length > 0 && `The report ${path} lists ${plural(failures.length, 'failure')}.`,
    passed + failures.length === 0 && `The report ${path} lists no test that ran.`,
  ];
  const counts = [
    `${plural(passed, 'test')} passed`,
    failures.length > 0 && `${failures.length} failed`,
    missing.length > 0 && `missing: ${shortList(missing, 3)}`,
    newlySkipped.length > 0 && `newly skipped: ${shortList(newlySkipped, 3)}`,
  ];
  return {
    summary: counts.filter(Boolean).join(', '),
    objection: objections.filter(Boolean).join('\n') || undefined,
    tests,
  };
}
