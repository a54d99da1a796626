/** The `run` gate: a command that must exit 0. */

import { failuresIn } from '../../ecosystems/runners/failures.ts';
import { cutEnd, oneLine } from '../../protocol/text.ts';
import type { RunGatePlan } from '../../spec/plan.ts';
import { runCommand } from '../attempt/command.ts';
import type { Place } from '../workspace/workspace.ts';
import { diagnoseBaseline } from './baseline.ts';
import { type Check, type Checking, commandEvidence, passRunning } from './check.ts';
import { fingerprint } from './fingerprint.ts';
import { inPlace } from './isolation.ts';
import { deleteReport, judgeReport } from './report.ts';
import type { TestResult } from './tests.ts';
import { runWatched } from './watched.ts';

const MAX_NAMED_TESTS = 200;
const FAILURES_CHARS = 4000;

export function checkRun(checking: Checking<RunGatePlan>): Promise<Check> {
  return inPlace(checking, (prepare) =>
    passRunning(checking, checking.gate.repeat, async () => runOnce(checking, await prepare())),
  );
}

async function runOnce(checking: Checking<RunGatePlan>, place: Place): Promise<Check> {
  const { attempt, gate } = checking;
  if (gate.report) deleteReport(place, gate.report);
  const command = { tool: 'gate', command: gate.run, place, timeoutMs: gate.timeoutMs };
  const { execution, tests: watched } = gate.report
    ? { execution: await runCommand(attempt, command) }
    : await runWatched(attempt, command, false);
  const evidence = commandEvidence(gate, execution);
  const report = gate.report === undefined ? undefined : await judgeReport(checking, place, gate.report);
  const summary = [evidence.summary, report?.summary].filter(Boolean).join('; ');
  const tests = report?.tests ?? watched;
  const passed = execution.ok && !report?.objection;
  if (tests && (passed || attempt.state.turn === 0))
    evidence.tests = await attempt.services.store.blobs.put(tests);
  if (passed) return { evidence: { ...evidence, summary, failing: [] } };

  const failures =
    report?.tests?.filter(({ status }) => status === 'failed') ?? failuresIn(execution.output.text);
  const failing = failures.slice(0, MAX_NAMED_TESTS).map(({ name }) => oneLine(name, 300));
  const feedback = [report?.objection, listFailures(failures), evidence.feedback]
    .filter(Boolean)
    .join('\n\n');
  return {
    evidence: {
      ...evidence,
      status: 'failed',
      summary,
      feedback,
      failing: failing.length > 0 && failing.length === failures.length ? failing : undefined,
      fingerprint: fingerprint([evidence.fingerprint, ...failing], report?.objection ?? ''),
    },
    result: await diagnoseBaseline(checking, place, execution),
  };
}

function listFailures(failures: TestResult[]): string {
  if (failures.length === 0) return '';
  const room = Math.max(80, Math.floor(FAILURES_CHARS / failures.length));
  const lines = failures
    .slice(0, MAX_NAMED_TESTS)
    .map(
      ({ name, message }) =>
        `- ${oneLine(name, 300)}${message ? `: ${oneLine(message, Math.min(room, 600))}` : ''}`,
    );
  return `Failing tests (${failures.length}):\n${cutEnd(lines.join('\n'), FAILURES_CHARS)}`;
}
