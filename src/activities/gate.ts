/** Runs one gate on the run's checkpoint, and records its evidence. */
import type { Result } from '../protocol/workflow.ts';
import type { Attempt } from './attempt.ts';
import { gateStatus } from './checkpoint.ts';
import { checkRunGate } from './gates/run.ts';
import { ensureWorkspace } from './setup.ts';

export async function runGate(attempt: Attempt): Promise<Result> {
  const { plan, state, journal, workspace, index, step } = attempt;
  const { steps } = attempt.services.store;
  const gate = plan.gates[index];
  if (!gate) throw new Error(`The plan has no gate ${index}.`);
  const { name, level } = gate;

  const obstacle = await ensureWorkspace(attempt);
  if (obstacle) return obstacle;
  if (index === 0 || !workspace.gatesAreAt(state.position)) await workspace.enter(state.position, 'gates');

  const identity = { turn: state.turn, gate: name, level };
  journal.emit('gate.started', identity);
  const started = performance.now();
  const earlier = await steps.checksOf(attempt.run.id, state.position.tree);
  const failedBefore = earlier.some((check) => check.name === name && !check.evidence?.passed);
  const { evidence, ending } = await checkRunGate(attempt, gate, failedBefore);
  if (!evidence) return ending;

  const { passed, summary, flaky, executions } = evidence;
  const seen = await steps.hasFingerprint(attempt.run.id, evidence.fingerprint);
  const position = await workspace.afterGate();
  step.evidence = evidence;
  journal.write(({ run }) => {
    run.gates[index] = gateStatus(name, level, step);
  });
  journal.emit('gate.completed', {
    ...identity,
    status: passed ? 'passed' : 'failed',
    summary,
    flaky,
    durationMs: Math.round(performance.now() - started),
    checkpoint: position.commit,
    executionId: executions.at(-1),
  });
  const verdict = { gate: index, passed, commit: position.commit, seen, lease: step.lease };
  return ending ?? { kind: 'checked', verdict, position };
}
