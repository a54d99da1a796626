/** The `run` gate: a command that must exit 0. */
import { formatDuration } from '../../spec/duration.ts';
import type { RunGatePlan } from '../../spec/plan.ts';
import type { Attempt } from '../attempt.ts';
import { EXCERPT_CHARS, type Execution, runCommand } from '../command.ts';
import { fingerprint } from '../fingerprint.ts';
import { excerpt } from '../output.ts';
import { diagnoseBaseline } from './baseline.ts';
import type { Check } from './check.ts';

/** Luck is not progress: this many passes running are needed on a tree where the gate has failed. */
const PASSES_AFTER_FAILURE = 3;

export async function checkRunGate(
  attempt: Attempt,
  gate: RunGatePlan,
  failedBefore: boolean,
): Promise<Check> {
  const needed = failedBefore ? PASSES_AFTER_FAILURE : 1;
  const executions: string[] = [];
  let last: Execution;
  do {
    last = await runCommand(attempt, { tool: 'gate', command: gate.run, timeoutMs: gate.timeoutMs });
    executions.push(last.executionId);
  } while (last.ok && executions.length < needed);
  if (last.stopped === 'out-of-time')
    return { ending: { kind: 'out-of-time', position: attempt.state.position } };

  const { ok, output } = last;
  const how = last.stopped ? `timed out after ${formatDuration(gate.timeoutMs)}` : `exit ${last.exitCode}`;
  const passes = executions.length - (ok ? 0 : 1);
  const flaky = failedBefore && passes > 0;
  const evidence = {
    passed: ok,
    summary: flaky
      ? `${how}; flaky: it failed before on these same files, and now passed ${passes} of ${needed} times`
      : how,
    feedback: ok ? '' : excerpt(output, EXCERPT_CHARS),
    fingerprint: ok
      ? fingerprint([gate.name, how], '')
      : fingerprint([gate.name, how, ...output.failures], output.text),
    flaky,
    executions,
  };
  if (ok || attempt.state.turn > 0) return { evidence };
  return { evidence, ending: await diagnoseBaseline(attempt, gate.name, gate.run, last) };
}
