/**
 * A race: each candidate is a child run from the base, with all gates but waits and approvals. The
 * run then takes the winner's work, agent and conversation over, and checks the work itself, so it
 * goes on like any other. All that this knows is in the store, so it may be called at any time, and again.
 */

import { needsVouching } from '../../protocol/confirmation-words.ts';
import { oneLine } from '../../protocol/text.ts';
import type { ChildStart, Result } from '../../protocol/workflow.ts';
import type { CandidateRecord } from '../../run/record.ts';
import { isForWinner } from '../../spec/keys/candidates.ts';
import { type CandidatePlan, leadMetricOf, type Plan, scaleOf } from '../../spec/plan.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { isUsersOwn } from '../attempt/command.ts';
import type { RunScope } from '../attempt/scope.ts';
import {
  childId,
  childRun,
  continuation,
  type EndedRun,
  hasEnded,
  neverBegan,
  orderChild,
  reportChild,
} from '../run/children.ts';
import { type Finisher, pickWinner } from './pick.ts';
import { takeOver } from './take-over.ts';

const WORST_FIRST = ['failed', 'blocked', 'exhausted', 'stalled', 'cancelled', 'no-op'] as const;

export async function advanceRace(attempt: Attempt): Promise<Result> {
  const { plan, state, journal, services } = attempt;
  // A corrected spec may have none.
  const plans = plan.candidates ?? [{ label: 'candidate 1', steps: plan.steps }];
  await attempt.readCaps();
  const candidates: CandidateRecord[] = [];
  const finishers: Finisher[] = [];
  const children: ChildStart[] = [];
  for (const [index, each] of plans.entries()) {
    const candidate = await entered(attempt, each, index);
    const child = await childRun(attempt, candidate.runId);
    if (hasEnded(child)) {
      if (!candidate.state) reportChild(attempt, child);
      const { value = null, by } = (await leadEvidenceOf(attempt, child)) ?? {};
      finishers.push({ ...child, index, value, by, doubted: needsVouching(child) });
      candidates.push({ ...candidate, state: child.state, value });
    } else {
      const lost = !child && (await neverBegan(attempt, candidate.runId));
      if (!child && !lost && candidate.start) children.push(candidate.start);
      candidates.push({ ...candidate, state: lost ? 'failed' : null });
    }
  }

  const isOver = candidates.every((candidate) => candidate.state !== null);
  const winner = pickWinner(finishers, isOver, scaleOf(leadMetricOf(plan))?.direction);
  journal.write({
    kind: 'raced',
    candidates: candidates.map((each, index) => ({ ...each, won: index === winner?.index })),
  });
  // The losers read why they are stopped.
  await journal.flush();
  if (winner) {
    await Promise.all(candidates.map(({ runId, state }) => state === null && services.engine.cancel(runId)));
    return takeOver(attempt, winner.id, plans[winner.index] as CandidatePlan);
  }
  if (!isOver) return { kind: 'delegated', children, position: state.position };
  return noWinner(attempt, candidates);
}

/** The candidate's run, which is ordered if it has none. In a rerun it goes on from its last, unless that passed. */
async function entered(attempt: Attempt, { label, steps }: CandidatePlan, index: number) {
  const { run, plan, state } = attempt;
  const known = run.candidates ?? [];
  const last = known[index];
  const suffix = `candidate-${index + 1}`;
  if (last?.runId === childId(run.id, suffix)) return last;
  const earlier = last && (await childRun(attempt, last.runId));
  const isDecided = known.some(({ won }) => won) || (!leadMetricOf(plan) && known.some(hasPassed));
  if (last && hasEnded(earlier) && (earlier.state === 'success' || isDecided)) return last;

  const own = trialPlan(plan, steps);
  const start = await orderChild(attempt, {
    suffix,
    label,
    plan: own,
    inputs: run.inputs,
    item: run.item,
    box: run.box,
    untrusted: run.untrusted,
    base: state.position,
    absorbs: false,
    candidate: { onUsersOwn: isUsersOwn(attempt) },
    steering: run.steering,
    ...(await continuation(attempt, earlier, own)),
  });
  return { label, runId: start.id, state: null, value: null, won: false, start };
}

function hasPassed({ state }: CandidateRecord): boolean {
  return state === 'success';
}

/** The run has taken the baseline and found work to do. It alone waits, asks, delivers and tells of the end. */
function trialPlan(plan: Plan, steps: Plan['steps']): Plan {
  return {
    ...plan,
    steps,
    candidates: undefined,
    baseline: 'work',
    trigger: plan.trigger && { ...plan.trigger, if: undefined },
    gates: plan.gates.filter((gate) => !isForWinner(gate)),
    deliver: [],
    notify: plan.notify.map((each) => ({ ...each, on: each.on.filter((event) => event === 'approval') })),
  };
}

/** At the checkpoint that it reports. */
async function leadEvidenceOf({ plan, services }: RunScope, { id, gates }: EndedRun) {
  const lease = gates.find(({ name }) => name === leadMetricOf(plan)?.name)?.lease;
  return lease === undefined ? undefined : (await services.store.steps.get(id, lease))?.evidence;
}

async function noWinner(attempt: Attempt, candidates: CandidateRecord[]): Promise<Result> {
  const state = WORST_FIRST.find((each) => candidates.some(({ state }) => state === each)) ?? 'failed';
  const lines = [];
  for (const { label, runId, state } of candidates) {
    const reason = (await attempt.services.store.runs.get(runId))?.reason ?? 'It could not begin.';
    lines.push(`${label} ended ${state}, as ${runId}: ${oneLine(reason, 300)}`);
  }
  if (state === 'no-op')
    return { kind: 'over', state, reason: oneLine(`No candidate found anything to do. ${lines[0]}`, 600) };
  const budget = attempt.budgets.spent(attempt.usage)?.sentence;
  const headline = ['No candidate passed.', budget].filter(Boolean).join(' ');
  return { kind: 'over', state, reason: attempt.brief([headline, ...lines].join('\n')) };
}
