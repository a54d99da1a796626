/** Gathers from the store and the worktree what a prompt is built from. */

import { agentAt } from '../../spec/plan.ts';
import type { GateReport } from '../../spec/prompts/evidence.ts';
import { type PastTurn, type Remembered, turnPrompt } from '../../spec/prompts/turn.ts';
import { renderTemplate, type TemplateScope } from '../../spec/template.ts';
import { gateOf, type StepRecord } from '../../store/steps.ts';
import { choiceOf, postOf } from '../../workflows/rosters.ts';
import type { StepScope } from '../attempt/scope.ts';
import { offerLogs } from '../gates/logs.ts';
import { MAX_OUTPUT_CHARS, mayFindNothing, rejectionsFor } from '../steps/work.ts';
import { conflictAt } from '../workspace/conflict.ts';
import { outputFile } from '../workspace/outputs.ts';
import { removalsToTell } from '../workspace/screen.ts';
import { chosen, handOverAt } from './choice.ts';

const MAX_NOTES_CHARS = 12_000;
/** How many turns a new conversation is told of. */
const HANDED_OVER_TURNS = 8;

export function templateScope({ plan, run, state, workspace }: StepScope): TemplateScope {
  const outputs = plan.steps.map(({ name }) => [
    name,
    { output: workspace.files.read(outputFile(name), MAX_OUTPUT_CHARS) ?? '' },
  ]);
  const { inputs, item, box, lastSuccess, untrusted } = run;
  return { inputs, item, box, lastSuccess, untrusted, turn: state.turn, steps: Object.fromEntries(outputs) };
}

/** For text that no model reads, which needs no marks. */
export function renderPlain(scope: StepScope, template: string): string {
  return renderTemplate(template, { ...templateScope(scope), untrusted: undefined }).trim();
}

/** The evidence behind the state's verdicts. */
export async function gateReports({ state, run, services }: StepScope): Promise<GateReport[]> {
  const steps = await Promise.all(state.verdicts.map(({ lease }) => services.store.steps.get(run.id, lease)));
  return steps.flatMap(reportOf);
}

export async function promptFor(
  attempt: StepScope,
  how: { newConversation: boolean; cutShort: boolean; moved?: boolean; memory?: Remembered },
): Promise<string> {
  const { plan, state, run, workspace, services } = attempt;
  const { turn } = state;
  const recent = await services.store.steps.since(
    run.id,
    turn - (how.newConversation || state.rosters ? HANDED_OVER_TURNS : 2),
  );
  const inTurn = (number: number) => recent.filter((step) => step.state.turn === number);
  const past = [...new Set(recent.map((step) => step.state.turn))].filter(
    (number) => number > 0 && number < turn,
  );
  const pastTurn = (number: number): PastTurn => ({
    turn: number,
    said: inTurn(number).findLast(({ said }) => said)?.said,
    steering: [...new Set(inTurn(number).flatMap(steeringOf))],
    reports: reportsOf(inTurn(number)),
  });

  const ofStep = recent.filter((step) => postOf(step.state) === postOf(state));
  const thisTurn = [...ofStep.map((step) => step.state).filter((each) => each.turn === turn), state];
  const tookOver = thisTurn.findLast(handOverAt);
  const change = tookOver && handOverAt(tookOver);
  const lastOwn = ofStep.findLast(
    (step) => step.state.turn < turn && choiceOf(step.state) === choiceOf(state),
  );
  const missed = how.newConversation ? [] : past.filter((number) => number >= (lastOwn?.state.turn ?? 0));
  const halfDone = tookOver?.position.tree !== thisTurn[0]?.position.tree;
  const listed = agentAt(plan, attempt.index);

  const { lastFailure, from } = state.tries;
  const why = how.cutShort ? 'It was interrupted.' : lastFailure?.message;
  return turnPrompt({
    plan,
    scope: templateScope(attempt),
    step: attempt.index,
    agent: listed && chosen(listed, state),
    takesOver: change && { ...change, halfDone, missed: missed.map(pastTurn) },
    reports: offerLogs(attempt, await gateReports(attempt)),
    reportsBefore: reportsOf(inTurn(turn - 2)),
    rolledBack: state.rolledBack,
    mayFindNothing: mayFindNothing(attempt),
    confined: attempt.sandbox.holds,
    restored: [...new Set([...inTurn(turn - 1), ...inTurn(turn)].flatMap(({ restored = [] }) => restored))],
    removedSecrets: removalsToTell(workspace.files, turn),
    conflict: await conflictAt(attempt, state.position.commit),
    handOver: how.newConversation ? past.map(pastTurn) : undefined,
    steering: [...(await rejectionsFor(attempt)).map(({ text }) => text), ...steeringOf(attempt.step)],
    movedTo: how.moved ? workspace.workdir().cwd : undefined,
    memory: how.memory,
    notes: workspace.files.read('NOTES.md', MAX_NOTES_CHARS),
    lastAttempt:
      why === undefined ? undefined : { why, kept: how.cutShort || state.position.commit !== from.commit },
  });
}

function reportOf(step: StepRecord | undefined): GateReport[] {
  return step?.evidence ? [{ gate: gateOf(step)?.index ?? 'confirm', ...step.evidence }] : [];
}

/** A gate whose pass was taken back has its later answer. */
function reportsOf(steps: StepRecord[]): GateReport[] {
  return [...new Map(steps.flatMap(reportOf).map((report) => [report.gate, report])).values()];
}

function steeringOf({ steering = [], rejection }: StepRecord): string[] {
  return steering.concat(rejection ?? []).map(({ text }) => text);
}
