/** What a run has of the winner of its race: the work, the agent, the conversation and the verdicts that were paid for. */

import { isDeepStrictEqual } from 'node:util';
import type { Result } from '../../protocol/workflow.ts';
import { type RunRecord, winnerOf } from '../../run/record.ts';
import type { CandidatePlan, GatePlan } from '../../spec/plan.ts';
import type { StepRecord } from '../../store/steps.ts';
import type { Records, RunTransaction } from '../../store/store.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { StepScope } from '../attempt/scope.ts';
import { hasEnded } from '../run/children.ts';
import { courseOf } from '../run/course.ts';
import { copySessions } from '../run/sessions.ts';

const SPARE_MS = 60_000;

export async function takeOver(
  attempt: Attempt,
  id: string,
  { label, steps }: CandidatePlan,
): Promise<Result> {
  const { run, journal, finishing } = attempt;
  const { store } = attempt.services;
  const winner = await store.runs.get(id);
  if (!winner?.position) throw new Error(`The winner ${id} has no checkpoint.`);
  const { turn, position, steering, doubts, workedMs } = winner;

  // A winner may have used all the time that there is, and must still be checked. No turn begins on this.
  const needed = run.workedMs + workedMs + 2 * checkingTime(await store.steps.since(id, 0), turn) + SPARE_MS;
  const stop = { ...attempt.plan.stop, maxDurationMs: Math.max(attempt.plan.stop.maxDurationMs, needed) };
  const plan = { ...attempt.plan, steps, stop };
  const left = (await courseOf(store, winner))?.state;
  let sessions = {};
  journal.write(async (tx) => {
    sessions = await copySessions(tx, winner, left?.sessions ?? {}, plan);
  });
  journal.notice('info', `The work of ${label}, ${id}, is taken over and checked here.`);
  await journal.flush();
  finishing.push(
    { kind: 'won', plan: await store.blobs.put(plan), steering },
    { kind: 'doubtsMet', ...doubts },
    { kind: 'worked', ms: workedMs },
  );
  return { kind: 'won', turn, position, sessions, rosters: left?.rosters };
}

function checkingTime(steps: StepRecord[], lastTurn: number): number {
  return steps
    .filter(({ state }) => state.next.kind !== 'step' && (state.turn === 0 || state.turn === lastTurn))
    .reduce((sum, { startedAt, endedAt }) => sum + (endedAt ?? startedAt) - startedAt, 0);
}

/** What the gates have said of this tree, newest first. A judge has one say in a whole race. */
export async function checksSoFar(scope: StepScope, gate: GatePlan): Promise<StepRecord[]> {
  const { run, plan, state } = scope;
  const { steps, runs, blobs } = scope.services.store;
  const checks = await steps.checksOf(run.id, state.position.tree);
  if (gate.kind !== 'judge') return checks;
  const race = run.candidate && run.parent ? await runs.get(run.parent) : undefined;
  const kin = race ? [race.id, ...(race.candidates ?? []).map(({ runId }) => runId)] : [winnerOf(run)?.runId];
  const own = checks.length;
  for (const id of kin) {
    const other = id && id !== run.id && (await runs.get(id));
    if (!other) continue;
    // A corrected spec may have another goal, or another judge of that name.
    const { goal, gates } = await blobs.plan(other.plan);
    if (goal === plan.goal && gates.some((each) => isDeepStrictEqual(each, gate)))
      checks.push(...(await steps.checksOf(other.id, state.position.tree)));
  }
  return checks.length > own ? checks.sort((a, b) => b.startedAt - a.startedAt) : checks;
}

/** For a run that is ending, and has stopped the candidates that were still going. */
export async function noteLosers(tx: RunTransaction): Promise<void> {
  const candidates = [];
  for (const each of tx.run.candidates ?? []) {
    const child = await tx.runs.get(each.runId);
    candidates.push({ ...each, state: hasEnded(child) ? child.state : (each.state ?? 'cancelled') });
  }
  tx.apply({ kind: 'raced', candidates });
}

/** Why a candidate that was cancelled was, unless a person did it. */
export async function lostTo({ runs }: Records, { candidate, parent, cancelled }: RunRecord) {
  const race = candidate && parent && !cancelled ? await runs.get(parent) : undefined;
  const winner = race && winnerOf(race);
  return winner && `The race was won by ${winner.label}, ${winner.runId}.`;
}
