/** The rules of a turn: its steps, then its gates, then the decision. */

import type { Budget, Ending, Policy, Position, RunState } from '../protocol/workflow.ts';
import { allPassed, failingGates, isIdle, isKept, isSound, nextGate, verdictOf } from './ladder.ts';
import { afterStall, comeBack, withOwnTally } from './rosters.ts';
import { backTo, begin, end, spentBudget } from './state.ts';
import { succeed } from './success.ts';
import { budgetSpent, count, NOTHING_TO_DO, stillFailing } from './words.ts';

export function beginGates(policy: Policy, state: RunState): RunState {
  return climb(policy, { ...state, verdicts: [], rolledBack: false });
}

/** On to the next gate or, when none is left to ask, to the decision. */
export function climb(policy: Policy, before: RunState): RunState {
  const state = !policy.external && isSound(policy, before) ? keepSound(before) : before;
  const index = nextGate(policy, state);
  if (index === 'confirm') return begin(state, { kind: 'confirm' });
  if (index !== undefined) return begin(state, { kind: 'gate', index });
  if (state.turn === 0) return afterBaseline(policy, state);
  return state.settling ? afterSettling(policy, state, state.settling) : afterTurn(policy, state);
}

function afterBaseline(policy: Policy, state: RunState): RunState {
  const { ratchet, external } = policy;
  const best = ratchet
    ? { position: state.position, verdicts: state.verdicts, gains: 0, ...(external && { external }) }
    : null;
  if (state.takeOver) {
    const { turn, position } = state.takeOver;
    return begin({ ...state, best, turn, position }, { kind: 'setup' });
  }
  if (policy.baseline === 'stop' && allPassed(policy, state)) return end(state, 'no-op', NOTHING_TO_DO);
  return policy.race ? begin({ ...state, best }, { kind: 'race' }) : beginTurn(policy, { ...state, best });
}

/** After the baseline, setup is how a rerun takes over work that was done under another spec. */
export function afterSetup(policy: Policy, before: RunState, position: Position): RunState {
  if (policy.worklist) return begin(before, { kind: 'items' });
  if (before.turn === 0) return beginGates(policy, before);
  const { takeOver, ...rest } = before;
  const best = rest.best && rest.ground ? { ...rest.best, floor: position } : rest.best;
  const turnStart = best?.floor ?? best?.position ?? position;
  const state = { ...rest, best, position, turnStart, treeSeen: false };
  if (takeOver?.step === undefined) return beginGates(policy, state);
  // The gates could pass on what is left of the work, without the part that conflicts.
  const budget = (takeOver.conflict || state.ground) && spentBudget(policy, state.spent);
  if (budget) return outOfBudget(policy, { ...state, verdicts: [] }, budget);
  return begin(
    { ...state, verdicts: state.turn > 1 || state.ground ? [] : state.verdicts },
    { kind: 'step', index: takeOver.step },
  );
}

function afterTurn(policy: Policy, before: RunState): RunState {
  const state = tally(policy, keepOrRollBack(policy, before));

  if (state.blocked !== null) return end(state, 'blocked', `The agent needs a person: ${state.blocked}`);
  if (owesTurn(policy, state)) return beginTurn(policy, state);
  if (isIdle(policy, state)) return end(state, 'no-op', `The agent found nothing to do: ${state.nothing}`);
  if (!state.rolledBack && allPassed(policy, state)) return succeed(policy, state, whyPassed(policy, state));
  // The search for gains is over once the work has passed. It now only has to stay ahead of its base.
  if ((state.ground || state.won) && state.best?.gains && !policy.ratchet?.target)
    return giveUp(policy, state, 'stalled', 'The work kept its gain.');
  const stall = whyStalled(policy, state);
  if (!stall) return beginTurn(policy, state);
  const relieved = afterStall(policy, state, stall);
  return relieved ? beginTurn(policy, relieved) : giveUp(policy, state, 'stalled', stall);
}

/** The agent hears what a person has said before the run ends, if a turn and the budgets allow. */
function owesTurn(policy: Policy, { unheard, turn, spent }: RunState): boolean {
  return Boolean(unheard) && turn < policy.stop.maxTurns && !spentBudget(policy, spent);
}

function whyStalled({ stop }: Policy, { stalledTurns, sameEvidence }: RunState): string | undefined {
  if (stalledTurns >= stop.stallAfter)
    return `No progress in ${count(stalledTurns, 'turn')} (stop.stallAfter).`;
  if (sameEvidence.turns < (stop.sameFailureAfter ?? Number.POSITIVE_INFINITY)) return undefined;
  return `The same failure for ${count(sameEvidence.turns, 'turn')} (stop.sameFailureAfter).`;
}

/** No gate is asked, so where only checked turns are kept this one is not. A person is at hand, so it is no stall. */
export function afterRejection(policy: Policy, before: RunState): RunState {
  const rolledBack =
    !policy.external && (Boolean(policy.ratchet) || policy.gates.some(({ revert }) => revert));
  const state = rolledBack ? backTo(before, before.turnStart) : before;
  return beginTurn(policy, { ...state, verdicts: [], rolledBack, unapproved: true });
}

export function beginTurn(policy: Policy, state: RunState): RunState {
  const budget = spentBudget(policy, state.spent);
  if (budget) return outOfBudget(policy, state, budget);
  if (state.turn >= policy.stop.maxTurns) {
    return giveUp(policy, state, 'exhausted', `Used ${count(state.turn, 'turn')} (stop.maxTurns).`);
  }
  return begin(
    { ...comeBack(state), turn: state.turn + 1, turnStart: state.position },
    { kind: 'step', index: 0 },
  );
}

export function outOfBudget(policy: Policy, state: RunState, budget: Budget): RunState {
  return giveUp(policy, state, 'exhausted', budgetSpent(budget, policy.stop, state.spent));
}

function keepOrRollBack(policy: Policy, state: RunState): RunState {
  if (policy.external) return raiseMark(policy, state);
  return isKept(policy, state)
    ? keep(policy, state)
    : { ...backTo(state, state.turnStart), rolledBack: true };
}

/** Outside git every turn stays. The other metrics are still held to the baseline. */
function raiseMark({ ratchet }: Policy, state: RunState): RunState {
  const { best } = state;
  const lead = ratchet && verdictOf(state, ratchet.gate);
  if (!best || !lead?.gain) return state;
  const verdicts = [...best.verdicts.filter(({ gate }) => gate !== lead.gate), lead];
  return { ...state, best: { ...best, verdicts, gains: best.gains + 1 } };
}

function keep({ ratchet }: Policy, state: RunState): RunState {
  if (!ratchet || !state.best) return state;
  const gains = state.best.gains + (verdictOf(state, ratchet.gate)?.gain ? 1 : 0);
  return { ...state, best: { position: state.position, verdicts: state.verdicts, gains } };
}

/** The run now ends no further back than this. That `until` fails as it did is no stall while the work moves on. */
function keepSound(state: RunState): RunState {
  const sameEvidence = state.treeSeen ? state.sameEvidence : { digest: '', turns: 0 };
  return { ...state, sameEvidence, best: { position: state.position, verdicts: [], gains: 0 } };
}

function tally({ external, ratchet }: Policy, before: RunState): RunState {
  const state = withOwnTally(before);
  const { rolledBack, treeSeen, verdicts, sameEvidence } = state;
  const progress = external
    ? verdicts.some(({ gate, seen, gain }) => !seen && (gain || gate !== ratchet?.gate))
    : !rolledBack && !(treeSeen && verdicts.every(({ seen }) => seen));
  const digest = verdicts.map((verdict) => verdict.digest).join('');
  return {
    ...state,
    stalledTurns: progress ? 0 : state.stalledTurns + 1,
    sameEvidence: { digest, turns: digest === sameEvidence.digest ? sameEvidence.turns + 1 : 1 },
  };
}

/**
 * No more turns. For a metric without a target that is the finish line: if it has gained, its gate
 * now passes on the best checkpoint, and the gates above it are asked about that one.
 */
export function giveUp(
  policy: Policy,
  state: RunState,
  final: 'stalled' | 'exhausted',
  why: string,
): RunState {
  const { ratchet } = policy;
  const { best } = state;
  if (!ratchet || ratchet.target || !best?.gains || state.settling) {
    const kept = best && !ratchet ? ' The branch has the work up to the last sound turn.' : '';
    const dropped = state.rolledBack || (kept !== '' && best?.position.tree !== state.position.tree);
    return end(state, final, why + stillFailing(failingGates(policy, state), state.verdicts, dropped) + kept);
  }
  const verdicts = best.verdicts.filter(({ gate }) => gate !== ratchet.gate);
  const settling: Ending = { kind: 'end', state: final, reason: why };
  return climb(policy, {
    ...backTo(state, best.position),
    verdicts,
    settling,
    rolledBack: false,
    nothing: undefined,
    unapproved: undefined,
  });
}

function afterSettling(policy: Policy, state: RunState, { state: final, reason }: Ending): RunState {
  if (owesTurn(policy, state)) return beginTurn(policy, { ...state, settling: null });
  if (allPassed(policy, state)) return succeed(policy, state, whyPassed(policy, state));
  return end(state, final, reason + stillFailing(failingGates(policy, state), state.verdicts));
}

function whyPassed({ ratchet }: Policy, state: RunState): string {
  const skipped = state.verdicts.filter(({ status }) => status === 'skipped').length;
  const gates = skipped > 0 ? `Every gate that applied (${skipped} skipped)` : 'Every gate';
  const gains = ratchet && state.best ? `, keeping ${count(state.best.gains, 'gain')}` : '';
  return `${gates} passed after ${count(state.turn, 'turn')}${gains}.`;
}
