/** Whether a judge's score is a gain. Two models' scores say nothing of each other, so only one agent's are compared. */

import type { Result } from '../../protocol/workflow.ts';
import { isExternal, labelsOf, leadMetricOf } from '../../spec/plan.ts';
import type { GateEvidence } from '../../store/steps.ts';
import { choiceOf } from '../../workflows/rosters.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { asOwn } from '../attempt/together.ts';
import type { Check, Checking } from './check.ts';
import { beats } from './gain.ts';

export interface Scoring extends Checking<'judge'> {
  /** What the gate said of the ratchet's best checkpoint. */
  best: GateEvidence | undefined;
  /** Its latest reviews, newest first. */
  reviews: GateEvidence[];
}

/** The score to beat for one that the agent `by` gave. Undefined if that agent has yet to score the best checkpoint. */
function scoreToBeat({ attempt, best, reviews }: Scoring, by: number | undefined) {
  if (best?.value === undefined || best.by === by) return { value: best?.value };
  const own = reviews.filter((review) => review.by === by);
  // The best state outside git is gone, so each agent's own best score stands for it.
  if (isExternal(attempt.plan)) return { value: own.find(({ gain }) => gain)?.value ?? own.at(-1)?.value };
  return own.find(({ ofBest }) => ofBest?.tree === attempt.state.best?.position.tree)?.ofBest;
}

/**
 * A score that leads the ratchet is compared with the best of now, however long ago it was given.
 * `score` asks the agent that is now judging about the files of the attempt that it is given.
 */
export async function weighed(
  scoring: Scoring,
  evidence: GateEvidence,
  score: (attempt: Attempt) => Promise<{ score?: number } | { result: Result }>,
): Promise<Check> {
  const { attempt, gate } = scoring;
  const { state, index, signal, journal } = attempt;
  const { value, status, by } = evidence;
  if (!gate.score || value === undefined || leadMetricOf(attempt.plan) !== gate) return { evidence };
  if (!state.best || state.turn === 0 || status === 'passed')
    return { evidence: { ...evidence, gain: status === 'passed' } };

  // The same files are no gain, whoever scored them.
  if (
    !isExternal(attempt.plan) &&
    state.position.tree === state.best.position.tree &&
    by !== scoring.best?.by
  )
    return { evidence: { ...evidence, gain: false } };
  let bar: { value?: number; tree?: string } | undefined = scoreToBeat(scoring, by);
  if (!bar) {
    // These files were weighed when that agent scored them, and it is no longer there to ask.
    if ((by ?? 0) !== choiceOf(state)) return { evidence: { ...evidence, gain: false } };
    const { position, verdicts } = state.best;
    const lane = await attempt.lane(index, gate.name, position, signal);
    lane.step.state = { ...lane.state, verdicts };
    const again = await score(lane);
    if ('result' in again) return { result: asOwn(attempt, again.result, state.position) };
    bar = { tree: position.tree, value: again.score };
    const label = labelsOf(gate.agent)[choiceOf(state)];
    journal.notice(
      'info',
      `${label} scores the best checkpoint ${bar.value} for ${gate.name}, and this turn ${value}.`,
    );
  }
  const gain = bar.value === undefined || beats(gate.score, value, bar.value);
  const ofBest = bar.tree === undefined ? undefined : { tree: bar.tree, value: bar.value };
  return { evidence: { ...evidence, gain, ofBest } };
}
