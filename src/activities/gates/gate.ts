/** Runs one gate on the run's checkpoint, and records its evidence. */

import type { Broken, Result } from '../../protocol/workflow.ts';
import type { GatePlan } from '../../spec/plan.ts';
import type { GateEvidence } from '../../store/steps.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { gateStatus, reportCheckpoint } from '../attempt/checkpoint.ts';
import { lookAhead } from '../workspace/look-ahead.ts';
import { ensureWorkspace } from '../workspace/setup.ts';
import { checkGate } from './index.ts';

export async function runGate(attempt: Attempt): Promise<Result> {
  const { plan, state, journal, workspace, index, step } = attempt;
  const gate = plan.gates[index];
  if (!gate) throw new Error(`The plan has no gate ${index}.`);

  const obstacle = await enterGates(attempt);
  if (obstacle) return obstacle;
  // It is asked before any of the agent's code has run, which could cover its tracks.
  if (index === 0 && state.turn > 0 && plan.confirm !== 'off' && plan.workspace.setup === undefined)
    step.pristine = await workspace.holdsOnlyCheckpoint();

  const begun = hasBegun(attempt);
  if (!begun) journal.emit('gate.started', { turn: state.turn, gate: gate.name, level: gate.level });
  const earlier = (await attempt.services.store.steps.checksOf(attempt.run.id, state.position.tree)).flatMap(
    ({ name, evidence, confirmation }) => (name === gate.name && evidence && !confirmation ? evidence : []),
  );
  const { evidence, result } = await checkGate({ attempt, gate, earlier, place: workspace.place() }, begun);
  if (!evidence) return result;
  const checked = await recordVerdict(attempt, gate, evidence);
  if (index === plan.gates.length - 1) lookAhead(workspace.worktree, step.lease);
  return result ?? checked;
}

/** Makes the worktree hold the checkpoint, with what the gates before have built. Returns a result only if it cannot. */
export async function enterGates(attempt: Attempt): Promise<Broken | undefined> {
  const { state, workspace, journal } = attempt;
  const obstacle = await ensureWorkspace(attempt);
  if (obstacle) return obstacle;
  if ((hasBegun(attempt) || state.verdicts.length > 0) && workspace.gatesAreAt(state.position))
    await workspace.protectFromGates();
  else await workspace.enter(state.position, 'gates');
  if (state.position.commit !== attempt.run.position?.commit)
    journal.write((change) => reportCheckpoint(change, state.position));
  return undefined;
}

function hasBegun({ state: { tries } }: Attempt): boolean {
  return tries.attempt > 1 || tries.answer !== undefined;
}

/** Makes `evidence` the step's, and gives the workflow its verdict. */
export async function recordVerdict(
  attempt: Attempt,
  gate: GatePlan | 'confirm',
  evidence: GateEvidence,
): Promise<Result> {
  const { plan, state, journal, workspace, step } = attempt;
  const { status, summary, flaky = false, executions, fingerprint, gain, value } = evidence;
  const position = await workspace.afterGate();
  const seen = await attempt.services.store.steps.hasFingerprint(attempt.run.id, fingerprint);
  step.evidence = evidence;
  journal.write(({ run }) => {
    if (gate !== 'confirm') run.gates[plan.gates.indexOf(gate)] = gateStatus(gate, step);
    run.position = position;
  });
  if (gate !== 'confirm')
    journal.emit('gate.completed', {
      turn: state.turn,
      gate: gate.name,
      level: gate.level,
      status,
      summary,
      flaky,
      value,
      durationMs: Date.now() - (state.tries.pendingSince ?? step.startedAt),
      checkpoint: position.commit,
      executionId: executions.at(-1),
    });
  const verdict = {
    gate: gate === 'confirm' ? gate : plan.gates.indexOf(gate),
    status,
    commit: position.commit,
    digest: fingerprint.slice(0, 8),
    seen,
    lease: step.lease,
    gain,
  };
  return { kind: 'checked', verdict, position };
}
