/**
 * Runs a gate: on the run's checkpoint, where its evidence is recorded, or again in a clean checkout, to
 * confirm a pass, to verify a run or before a merge.
 */

import { shortList } from '../../protocol/text.ts';
import type { Broken, Result } from '../../protocol/workflow.ts';
import type { GateKind } from '../../spec/gates.ts';
import { type GatePlan, isExternal, judgesAfter, type Plan } from '../../spec/plan.ts';
import type { GateEvidence } from '../../store/steps.ts';
import { awake } from '../../system/awake.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { gateStatus, reportCheckpoint } from '../attempt/checkpoint.ts';
import { testCondition } from '../attempt/command.ts';
import type { StepScope } from '../attempt/scope.ts';
import { together } from '../attempt/together.ts';
import { checksSoFar } from '../race/take-over.ts';
import { markedFiles } from '../workspace/conflict.ts';
import { isPristine, lookAhead } from '../workspace/look-ahead.ts';
import { isAltered } from '../workspace/screen.ts';
import { ensureWorkspace, setupOf } from '../workspace/setup.ts';
import { checkApproval } from './approval.ts';
import { type Check, type Checking, type Clean, plainEvidence } from './check.ts';
import { checkChecklist } from './checklist.ts';
import { checkDiff } from './diff.ts';
import { checkFile } from './file.ts';
import { checkJudge } from './judge.ts';
import { checkMetric } from './metric.ts';
import { noticeOutsideWork } from './outside-work.ts';
import { checkRun } from './run.ts';
import { checkWait } from './wait.ts';

type Checker<Kind extends GateKind> = (checking: Checking<Kind>) => Check | Promise<Check>;

/** How each kind in spec/gates.ts is checked. */
const CHECKS: { [Kind in GateKind]: Checker<Kind> } = {
  run: checkRun,
  metric: checkMetric,
  diff: checkDiff,
  file: checkFile,
  checklist: checkChecklist,
  wait: checkWait,
  judge: checkJudge,
  approval: checkApproval,
};

/** `begun`: an earlier attempt has found that the gate applies to this checkpoint. */
async function checkGate(checking: Checking, begun = false): Promise<Check> {
  const { gate } = checking;
  const skipped = begun ? undefined : await checkCondition(checking);
  if (skipped) return skipped;
  // The compiler cannot see that the gate and its kind's function belong together.
  return (CHECKS[gate.kind] as Checker<GateKind>)(checking);
}

async function checkCondition({ attempt, gate, workdir }: Checking): Promise<Check | undefined> {
  if (gate.if === undefined) return undefined;
  const answer = await testCondition(attempt, {
    owner: `the gate ${gate.name}`,
    command: gate.if,
    workdir,
    timeoutMs: gate.timeoutMs,
  });
  if (answer.kind === 'broken') return { result: answer };
  if (answer.kind === 'yes') return undefined;
  return {
    evidence: { ...plainEvidence(gate, 'skipped', 'its `if` exited 1'), executions: [answer.executionId] },
  };
}

/** `review` has the last word on the gate's evidence. */
export async function runGate(
  attempt: Attempt,
  review: (attempt: Attempt, evidence: GateEvidence) => Promise<GateEvidence>,
): Promise<Result> {
  const { plan, state, journal, workspace, index, step } = attempt;
  const gate = plan.gates[index];
  if (!gate) throw new Error(`The plan has no gate ${index}.`);

  const obstacle = await enterGates(attempt);
  if (obstacle) return obstacle;
  // It is asked before any of the agent's code has run, which could cover its tracks.
  if (index === 0 && state.turn > 0 && plan.confirm !== 'off' && !setupOf(attempt, workspace.workdir()))
    step.pristine = await isPristine(workspace.worktree, step.lease);
  if (await isAltered(workspace.files, workspace.worktree.path)) step.altered = true;
  const marked = index === 0 && state.turn > 0 ? await markedFiles(attempt, state.position.commit) : [];
  if (marked.length > 0) {
    step.altered = true;
    const words = `Conflict markers are left in ${shortList(marked)}, so no pass counts.`;
    journal.notice('warning', words);
    journal.note({ advice: words });
  }

  if (!hasBegun(attempt))
    journal.emit('gate.started', { turn: state.turn, gate: gate.name, level: gate.level });
  // At the baseline only a judge that scores is asked.
  const hasCompany = state.turn > 0 && [index - 1, index].some((each) => judgesAfter(plan, each).length > 0);
  const { evidence, result } = await (hasCompany
    ? together(attempt, [{ index, plan: gate }, ...judgesAfter(plan, index)], state.position, checkOwn)
    : checkOwn(attempt));
  if (!evidence) return result;
  const checked = await recordVerdict(attempt, gate, await review(attempt, evidence));
  if (index === plan.gates.length - 1) lookAhead(workspace.worktree, 'clean', step.lease);
  return result ?? checked;
}

/** The attempt's own gate, on the run's checkpoint. */
async function checkOwn(attempt: Attempt): Promise<Check> {
  const gate = attempt.plan.gates[attempt.index] as GatePlan;
  const checks = isExternal(attempt.plan) ? [] : await checksSoFar(attempt, gate);
  const earlier = checks.flatMap(({ name, evidence, confirmation }) =>
    name === gate.name && evidence && !confirmation ? evidence : [],
  );
  const checking = { attempt, gate, earlier, workdir: attempt.workspace.workdir() };
  const check = await checkGate(checking, hasBegun(attempt));
  if (check.evidence) noticeOutsideWork(checking, check.evidence);
  return check;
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
    journal.write((tx) => reportCheckpoint(tx, state.position));
  return undefined;
}

function hasBegun({ state: { tries } }: Attempt): boolean {
  return tries.attempt > 1 || tries.answer !== undefined;
}

/** Makes `evidence` the step's, and gives the workflow its verdict. */
export async function recordVerdict(
  scope: StepScope,
  gate: GatePlan | 'confirm',
  evidence: GateEvidence,
): Promise<Result> {
  const { plan, state, journal, workspace, step } = scope;
  const { status, summary, flaky = false, executions, fingerprint, gain, value } = evidence;
  const position = await workspace.afterGate();
  const seen = await scope.services.store.steps.hasFingerprint(scope.run.id, fingerprint);
  step.evidence = evidence;
  journal.write({ kind: 'moved', position });
  if (gate !== 'confirm') journal.write({ kind: 'gateAnswered', gate: gateStatus(gate, step) });
  if (gate !== 'confirm')
    journal.emit('gate.completed', {
      turn: state.turn,
      gate: gate.name,
      level: gate.level,
      status,
      summary,
      flaky,
      value,
      until: gate.until,
      durationMs: awake.livedSince(state.tries.pendingSince ?? step.startedAt),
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
    altered: step.altered,
    ...(state.nothing && gate !== 'confirm' && wantsOnlyWork(gate, evidence) && { idle: true }),
  };
  return { kind: 'checked', verdict, position };
}

/** Such a gate fails on any turn that makes nothing. A metric that has a target, or gave no number, has found a fault. */
function wantsOnlyWork(gate: GatePlan, { value }: GateEvidence): boolean {
  if (gate.kind === 'metric') return gate.target === undefined && value !== undefined;
  return gate.kind === 'diff' || gate.kind === 'file';
}

export interface Rechecked {
  gate: GatePlan;
  evidence: GateEvidence;
}

export function cheapGates({ gates }: Plan): GatePlan[] {
  return gates.filter(({ level }) => level <= 2);
}

/**
 * Each gate runs when its answer is asked for, so a caller can stop at a failure. `apply` says that
 * the gates' `if`s have been asked already. `earlier` gives what a gate said in such a checkout before.
 */
export async function* recheck(
  attempt: Attempt,
  gates: GatePlan[],
  clean: Clean,
  { apply = false, earlier = (_: GatePlan): GateEvidence[] => [] } = {},
): AsyncGenerator<Rechecked> {
  for (const gate of gates) {
    attempt.actAs(gate);
    const workdir = await clean.prepare();
    const check = await checkGate({ attempt, gate, earlier: earlier(gate), workdir, clean }, apply);
    const evidence =
      check.evidence ??
      plainEvidence(gate, 'failed', 'reason' in check.result ? check.result.reason : 'it gave no answer');
    yield { gate, evidence };
  }
}
