/** Runs one gate on the run's checkpoint, and records its evidence. */

import type { Result } from '../../protocol/workflow.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { gateStatus, reportCheckpoint } from '../attempt/checkpoint.ts';
import { lookAhead } from '../workspace/look-ahead.ts';
import { ensureWorkspace } from '../workspace/setup.ts';
import { checkGate } from './index.ts';

export async function runGate(attempt: Attempt): Promise<Result> {
  const { plan, state, journal, workspace, index, step } = attempt;
  const { steps } = attempt.services.store;
  const gate = plan.gates[index];
  if (!gate) throw new Error(`The plan has no gate ${index}.`);

  const obstacle = await ensureWorkspace(attempt);
  if (obstacle) return obstacle;
  const begun = state.tries.attempt > 1 || state.tries.answer !== undefined;
  if ((begun || state.verdicts.length > 0) && workspace.gatesAreAt(state.position))
    await workspace.protectFromGates();
  else await workspace.enter(state.position, 'gates');
  if (state.position.commit !== attempt.run.position?.commit)
    journal.write((change) => reportCheckpoint(change, state.position));

  const identity = { turn: state.turn, gate: gate.name, level: gate.level };
  if (!begun) journal.emit('gate.started', identity);
  const earlier = (await steps.checksOf(attempt.run.id, state.position.tree)).flatMap(({ name, evidence }) =>
    name === gate.name && evidence ? evidence : [],
  );
  const { evidence, result } = await checkGate({ attempt, gate, earlier, place: workspace.place() }, begun);
  if (!evidence) return result;

  const { status, summary, flaky = false, executions, fingerprint, gain, value } = evidence;
  const position = await workspace.afterGate();
  if (index === plan.gates.length - 1) lookAhead(workspace.worktree, step.lease);
  const seen = await steps.hasFingerprint(attempt.run.id, fingerprint);
  step.evidence = evidence;
  journal.write(({ run }) => {
    run.gates[index] = gateStatus(gate, step);
    run.position = position;
  });
  const durationMs = Date.now() - (state.tries.pendingSince ?? step.startedAt);
  const checkpoint = position.commit;
  journal.emit('gate.completed', {
    ...identity,
    status,
    summary,
    flaky,
    value,
    durationMs,
    checkpoint,
    executionId: executions.at(-1),
  });
  const verdict = {
    gate: index,
    status,
    commit: checkpoint,
    digest: fingerprint.slice(0, 8),
    seen,
    lease: step.lease,
    gain,
  };
  return result ?? { kind: 'checked', verdict, position };
}
