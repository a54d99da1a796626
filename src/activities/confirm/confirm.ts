/**
 * Confirms a pass before it is believed. `examine` finds a failure, doubts or nothing. A doubt is no
 * verdict: it goes to a judge or, where there is none, to the agent once and then to a person.
 */

import type { Confirmation, Opinion } from '../../protocol/confirmation.ts';
import { isBelieved, summarise } from '../../protocol/confirmation-words.ts';
import { cutEnd, oneLine, plural } from '../../protocol/text.ts';
import type { Result } from '../../protocol/workflow.ts';
import { acceptAll, type ConfirmationRecord } from '../../run/record.ts';
import { formatDuration } from '../../spec/duration.ts';
import { type AgentPlan, isExternal, secondOpinionOf } from '../../spec/plan.ts';
import { type DetailedDoubt, doubtFeedback, doubtQuestion, opinionPrompt } from '../../spec/prompts/judge.ts';
import type { GateEvidence } from '../../store/steps.ts';
import { renderPlain, templateScope } from '../agent/briefing.ts';
import { chosen } from '../agent/choice.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { RunScope, StepScope } from '../attempt/scope.ts';
import { askApproval } from '../gates/approval.ts';
import { askJudge, type Judgement, workOf } from '../gates/ask-judge.ts';
import { fingerprint } from '../gates/check.ts';
import { enterGates, recordVerdict } from '../gates/gate.ts';
import { examine } from './examine.ts';

/** How long a question to a terminal stays open. */
const PATIENCE_MS = 24 * 3_600_000;
const MAX_REMARKS_CHARS = 4000;

export async function confirmPass(attempt: Attempt): Promise<Result> {
  const { run, state, step } = attempt;
  const obstacle = await enterGates(attempt);
  if (obstacle) return obstacle;

  // A failure is tried again, since its cause may lie outside the files.
  const last = run.confirmation;
  const known =
    last?.tree === state.position.tree &&
    last.occasion === occasionOf(attempt) &&
    last.status !== 'failed' &&
    last;
  const { confirmation, failure } = known
    ? { confirmation: known, failure: undefined }
    : await examine(attempt);
  attempt.actAs(step);
  if (!failure) return judgeDoubts(attempt, accept(confirmation, run.doubts?.accepted ?? {}));
  step.failedGate = { index: attempt.plan.gates.indexOf(failure.gate), name: failure.gate.name };
  note(attempt, confirmation);
  announce(attempt, confirmation);
  return recordVerdict(attempt, failure.gate, failure.evidence);
}

/** A gate of `until` that fails has no pass to confirm, so a confirmation says nothing of its later pass on the same files. */
function occasionOf({ plan, state }: StepScope): string | undefined {
  // Outside git, the same files are other work in each turn.
  if (isExternal(plan)) return `turn ${state.turn}`;
  const open = state.verdicts.filter(
    ({ gate, status }) => gate !== 'confirm' && plan.gates[gate]?.until && status === 'failed',
  );
  return (
    open
      .map(({ gate }) => gate)
      .sort()
      .join() || undefined
  );
}

async function judgeDoubts(attempt: Attempt, found: ConfirmationRecord): Promise<Result> {
  const { plan, run, state, services } = attempt;
  const details = found.details ? await services.store.blobs.get<Record<string, string>>(found.details) : {};
  const open = found.doubts.flatMap((doubt) =>
    doubt.acceptedBy ? [] : { ...doubt, detail: details[doubt.id] ?? '' },
  );
  if (open.length === 0) return conclude(attempt, found, []);
  // Asking again until the answer changes would be luck.
  if (found.status === 'refused' && (await steeringOf(attempt, state.turn)).length === 0)
    return conclude(attempt, found, open);

  const doubted = { ...found, status: 'doubted' as const, refusedBy: undefined, remarks: undefined };
  note(attempt, doubted);
  const decided = (by: Opinion, yes: boolean, words = '', more: Partial<ConfirmationRecord> = {}) => {
    const remarks = cutEnd(words, MAX_REMARKS_CHARS) || undefined;
    return yes
      ? conclude(attempt, { ...accept(doubted, acceptAll(doubted, by)), remarks, ...more }, [])
      : conclude(attempt, { ...doubted, status: 'refused', refusedBy: by, remarks }, open);
  };

  const listed = secondOpinionOf(plan);
  if (listed) {
    const judge = chosen(listed, state);
    const opinion = await askOpinion(attempt, judge, open);
    if ('result' in opinion) return opinion.result;
    return decided({ kind: 'model', name: judge.runtime }, opinion.passed, opinion.findings.join('\n'));
  }

  const { answer } = state.tries;
  const gate = plan.gates.find((each) => each.kind === 'approval');
  const timeoutMs = gate?.timeoutMs ?? PATIENCE_MS;
  // If nothing is left to find out before the gate's own question, one answer does for both.
  const isLast =
    !plan.gates.some(({ level }) => level === 3) && state.verdicts.every(({ status }) => status !== 'failed');
  const along = isLast ? gate : undefined;
  if (answer?.decision === 'expired')
    return block(attempt, `Nobody answered for ${formatDuration(timeoutMs)}.`, open);
  if (answer) {
    const by = oneLine(answer.by, 200);
    const approved = along && { gate: along.name, by, message: answer.message };
    return decided({ kind: 'person', name: by }, answer.decision === 'approved', answer.message, {
      approved,
    });
  }
  const isNews = run.steering.length > 0 || open.some(({ id }) => !run.doubts?.told.includes(id));
  if (isNews && hasAnotherTurn(attempt)) return conclude(attempt, doubted, open);
  if (!gate && !run.attended) return block(attempt, 'Only a person can judge that.', open);
  const question = [doubtQuestion(open), along && renderPlain(attempt, along.question)];
  return askApproval(attempt, {
    subject: along?.name ?? attempt.step.name,
    question: question.filter(Boolean).join('\n'),
    timeoutMs,
  });
}

function accept(found: ConfirmationRecord, accepted: Record<string, Opinion>): ConfirmationRecord {
  const doubts = found.doubts.map((doubt) => ({
    ...doubt,
    acceptedBy: doubt.acceptedBy ?? accepted[doubt.id],
  }));
  const allAccepted = doubts.length > 0 && doubts.every(({ acceptedBy }) => acceptedBy);
  if (!allAccepted || found.status === 'accepted') return { ...found, doubts };
  return { ...found, doubts, status: 'accepted', refusedBy: undefined, remarks: undefined };
}

function hasAnotherTurn(attempt: Attempt): boolean {
  const { plan, state, run, clock } = attempt;
  const hasTime = run.workedMs + clock.ms < plan.stop.maxDurationMs;
  return state.turn < plan.stop.maxTurns && hasTime && !attempt.overBudget() && !state.settling;
}

/** `open` are the doubts that the agent now hears of. */
function conclude(
  attempt: Attempt,
  confirmation: ConfirmationRecord,
  open: (DetailedDoubt & { id: string })[],
): Promise<Result> {
  const { status, remarks = '', doubts } = confirmation;
  const accepted = doubts.flatMap(({ id, acceptedBy }) => (acceptedBy ? [[id, acceptedBy]] : []));
  attempt.finishing.push({
    kind: 'doubtsMet',
    told: open.map(({ id }) => id),
    accepted: Object.fromEntries(accepted),
  });
  const evidence = note(attempt, confirmation);
  announce(attempt, confirmation);
  const feedback = open.length > 0 ? doubtFeedback(open, status === 'refused' ? remarks : undefined) : '';
  return recordVerdict(attempt, 'confirm', { ...evidence, feedback });
}

async function block(scope: StepScope, why: string, open: DetailedDoubt[]): Promise<Result> {
  // A parent that takes the work over must go on too.
  let run: Pick<Attempt['run'], 'id' | 'parent' | 'absorbed'> = scope.run;
  while (run.absorbed && run.parent)
    run = (await scope.services.store.runs.get(run.parent)) ?? { id: run.parent, parent: null };
  if (scope.step.confirmation) announce(scope, scope.step.confirmation);
  const them = open.length === 1 ? 'it' : 'them';
  const reason =
    `The gates pass, but with ${plural(open.length, 'doubt')}. ${why} ` +
    `If the goal calls for ${them}, go on with \`pawl rerun ${run.id} --vouch\`.`;
  return { kind: 'over', state: 'blocked', reason };
}

/** Makes it the run's and the step's. The run's is written at once, so that a crash costs no second look. */
function note(scope: StepScope, found: ConfirmationRecord): GateEvidence {
  const confirmation = { ...found, checkpoint: scope.state.position.commit, occasion: occasionOf(scope) };
  const { status, doubts } = confirmation;
  const evidence: GateEvidence = {
    status: isBelieved(status) ? 'passed' : 'failed',
    summary: summarise(confirmation),
    feedback: '',
    fingerprint: fingerprint(['confirm', status, ...doubts.map(({ id }) => id)], ''),
    executions: [],
  };
  Object.assign(scope.step, { confirmation, evidence });
  scope.journal.write({ kind: 'confirmed', confirmation });
  return evidence;
}

function announce({ journal, state }: StepScope, confirmation: Confirmation): void {
  journal.emit('loop.confirmation.completed', {
    turn: state.turn,
    checkpoint: state.position.commit,
    status: confirmation.status,
    summary: summarise(confirmation),
    doubts: confirmation.doubts.map(({ summary }) => summary),
  });
}

// Puts the doubts about a pass to a judge.

async function askOpinion(attempt: Attempt, agent: AgentPlan, doubts: DetailedDoubt[]): Promise<Judgement> {
  const prompt = opinionPrompt({
    plan: attempt.plan,
    scope: templateScope(attempt),
    doubts,
    steering: await steeringOf(attempt, 1),
    ...(await workOf(attempt)),
  });
  return askJudge(attempt, { agent, prompt });
}

/** What people have told the agent from that turn on. It is part of the goal. */
async function steeringOf({ services, run }: RunScope, turn: number): Promise<string[]> {
  const steps = await services.store.steps.since(run.id, turn);
  return [...new Set(steps.flatMap(({ steering = [] }) => steering.map(({ text }) => text)))];
}
