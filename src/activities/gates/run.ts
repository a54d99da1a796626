/** The `run` gate: a command that must exit 0. */

import { existsSync, lstatSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { failuresIn } from '../../ecosystems/runners/failures.ts';
import { watchTests } from '../../ecosystems/runners/watch.ts';
import { cutEnd, oneLine } from '../../protocol/text.ts';
import { type Command, EXCERPT_CHARS, runCommand } from '../attempt/command.ts';
import type { CommandScope, StepScope } from '../attempt/scope.ts';
import { RunFiles, UNSTORED } from '../workspace/run-files.ts';
import type { Workdir } from '../workspace/workspace.ts';
import { diagnoseBaseline } from './baseline.ts';
import {
  type Check,
  type Checking,
  commandEvidence,
  fingerprint,
  passRunning,
  plainEvidence,
} from './check.ts';
import { inItsCheckout } from './isolation.ts';
import { keepLog } from './logs.ts';
import { expectReport, judgeReport, type ReportFinding } from './report.ts';
import { allowKnownFailures, describeAllowance, mustFix, type Seen, type TestResult } from './tests.ts';

const MAX_NAMED_TESTS = 200;
const FAILURES_CHARS = 4000;

export async function checkRun(checking: Checking<'run'>): Promise<Check> {
  const { gate } = checking;
  // Of failures, only the baseline's has its tests. Where those may all stay red, a pass is no stroke of luck.
  const mayStayRed = gate.knownFailures && checking.earlier.length > 0 && !(await mustFix(checking));
  const earlier = checking.earlier.filter(({ tests }) => !(mayStayRed && tests));
  return inItsCheckout(checking, (prepare) =>
    passRunning({ ...checking, earlier }, gate.repeat, async () => runOnce(checking, await prepare())),
  );
}

async function runOnce(checking: Checking<'run'>, workdir: Workdir): Promise<Check> {
  const { attempt, gate } = checking;
  const isBaseline = attempt.state.turn === 0;
  const seen = await execute(checking, workdir);
  const { ran, report, tests } = seen;
  const known = gate.knownFailures && !isBaseline ? await allowKnownFailures(checking, seen) : undefined;
  const isRed = !ran.ok || report?.failures !== undefined;
  const passed = !report?.objections.length && (!isRed || (known !== undefined && !known.refusal));

  const evidence = commandEvidence(gate, ran);
  const { executions } = evidence;
  const summary = [evidence.summary, report?.summary, isRed && known && describeAllowance(known)]
    .filter(Boolean)
    .join('; ');
  const stored = tests &&
    (passed || isBaseline || checking.clean) && { tests: await attempt.services.store.blobs.put(tests) };
  const red = tests?.filter(({ status }) => status === 'failed') ?? [];
  if (passed) {
    const failing = isRed ? namesOf(red) : [];
    const allowed = known && { fixed: known.fixed, ...(isRed && { stillRed: failing }) };
    return {
      evidence: { ...plainEvidence(gate, 'passed', summary), executions, failing, ...stored, ...allowed },
    };
  }

  const { output, executionId } = ran;
  const log = output.text.length > EXCERPT_CHARS ? output.log?.() : undefined;
  // The console may show the failures of a runner that was not watched.
  const areNamed = (report && tests) || red.some(({ unfinished }) => !unfinished);
  const failures = areNamed ? red : [...failuresIn(log ?? output.text), ...red];
  const failing = namesOf(failures.slice(0, MAX_NAMED_TESTS));
  const objection = [...(report?.objections ?? []), report?.failures, isRed && known?.refusal?.feedback]
    .filter(Boolean)
    .join('\n');
  const old = new Set(known?.stillRed);
  const feedback = [
    objection,
    listFailures(
      'Failing tests',
      failures.filter((test) => !old.has(test)),
    ),
    listFailures('Failing as they did before any work', [...old]),
    evidence.feedback,
  ];
  return {
    evidence: {
      ...evidence,
      ...stored,
      ...(log && !gate.hidden && { log: keepLog(attempt, executionId, log) }),
      status: 'failed',
      summary,
      feedback: feedback.filter(Boolean).join('\n\n'),
      failing: failing.length > 0 && failing.length === failures.length ? failing : undefined,
      fingerprint: fingerprint([evidence.fingerprint, ...failing], objection),
    },
    result: await diagnoseBaseline(checking, workdir, ran),
  };
}

/** The tests are the report's, if the gate has one. Otherwise the command is watched for them. */
async function execute(
  checking: Checking<'run'>,
  workdir: Workdir,
): Promise<Seen & { report?: ReportFinding }> {
  const { attempt, gate } = checking;
  const command = { tool: 'gate', command: gate.run, workdir, timeoutMs: gate.timeoutMs, logs: true };
  if (gate.report === undefined) return runWatched(attempt, command, gate.knownFailures !== undefined);
  const read = await expectReport(checking, workdir, gate.report);
  const ran = await runCommand(attempt, command);
  const report = read();
  return {
    ran,
    tests: report.ok ? report.tests : undefined,
    report: await judgeReport(checking, report),
  };
}

function namesOf(tests: TestResult[]): string[] {
  return tests.map(({ name }) => oneLine(name, 300));
}

function listFailures(title: string, failures: TestResult[]): string {
  if (failures.length === 0) return '';
  const room = Math.max(80, Math.floor(FAILURES_CHARS / failures.length));
  const lines = failures
    .slice(0, MAX_NAMED_TESTS)
    .map(
      ({ name, message }) =>
        `- ${oneLine(name, 300)}${message ? `: ${oneLine(message, Math.min(room, 600))}` : ''}`,
    );
  return `${title} (${failures.length}):\n${cutEnd(lines.join('\n'), FAILURES_CHARS)}`;
}

/** Runs a command, and learns its tests by name. */
async function runWatched(scope: CommandScope, command: Command, keepGoing: boolean): Promise<Seen> {
  const { folder, remove } = probesFolder(scope, command.workdir);
  try {
    const watch = watchTests({
      folder,
      command: command.command,
      ...command.workdir,
      env: scope.env,
      keepGoing,
    });
    const ran = await runCommand(scope, { ...command, script: watch.script });
    const seen = { ran, failedElsewhere: watch.failedElsewhere(), tests: watch.finish(scope.mask) };
    if (ran.ok || !watch.wasInTheWay(ran.output.text)) return seen;
  } finally {
    remove?.();
  }
  return { ran: await runCommand(scope, command) };
}

/**
 * The run's own stays, since a build may have noted the path of a stand-in. The user's own sandbox may hide it, and
 * let the command write only to the checkout.
 */
function probesFolder({ plan, workspace, services }: StepScope, { root }: Workdir) {
  if (plan.workspace.sandbox.length === 0) return { folder: workspace.probesDir };
  const files = new RunFiles(root, services.store.blobs);
  const folder = join(files.dir, UNSTORED.probes);
  const made = existsSync(files.dir) ? folder : files.dir;
  files.makeFolder('');
  files.remove(UNSTORED.probes);
  const remove = () => {
    // Not through a link that the command left.
    if (lstatSync(files.dir, { throwIfNoEntry: false })?.isDirectory())
      rmSync(made, { recursive: true, force: true });
  };
  return { folder, remove };
}
