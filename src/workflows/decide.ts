/**
 * What a run does next, as a pure function of its policy, its state and the last outcome.
 * Nothing here knows Temporal, git or a clock. The rules are in turns.ts, ladder.ts and failures.ts,
 * and those for a list of agents in rosters.ts and fallback.ts.
 */

import type { Outcome, Policy, RunState, StepOutcome } from '../protocol/workflow.ts';
import { afterFailure, wait, withSession } from './failures.ts';
import { afterAttempt } from './rosters.ts';
import { at, baselineOf, begin, current, currentIndex, end, initialState, spentBudget } from './state.ts';
import { deliver, succeed } from './success.ts';
import { afterRejection, afterSetup, beginGates, climb, outOfBudget } from './turns.ts';

export function decide(policy: Policy, before: RunState, outcome: Outcome): RunState {
  const state = { ...before, serial: before.serial + 1 };
  const { next } = state;
  if ('spent' in outcome)
    return afterActivity(
      policy,
      { ...afterAttempt(state, outcome), spent: outcome.spent, now: outcome.now, unheard: outcome.unheard },
      outcome,
    );
  if (next.kind === 'wait' || next.kind === 'delegate') return { ...state, next: next.resume };
  if (next.kind !== 'ask' || outcome.kind !== 'answered')
    throw new Error(`${outcome.kind} is no outcome of ${next.kind}`);
  const answer = outcome.answer ?? { approvalId: next.approvalId, decision: 'expired' as const };
  return { ...state, next: next.resume, tries: { ...state.tries, answer } };
}

function afterActivity(policy: Policy, state: RunState, outcome: StepOutcome): RunState {
  switch (outcome.kind) {
    case 'ready':
      return afterSetup(policy, state, outcome.position);
    case 'worked':
      return afterStep(policy, state, outcome);
    case 'attempt-failed':
      return afterFailure(policy, state, outcome);
    case 'checked':
      return climb(policy, {
        ...state,
        position: outcome.position,
        verdicts: [...state.verdicts.filter(({ gate }) => gate !== outcome.verdict.gate), outcome.verdict],
      });
    case 'pending': {
      const tries = { ...state.tries, attempt: state.tries.attempt + 1, pendingSince: outcome.since };
      const reason = `waiting for gate ${at(policy.gates, currentIndex(state)).name}`;
      return wait({ ...state, tries }, { why: 'poll', ms: outcome.pollInMs, reason });
    }
    case 'asking':
      return {
        ...state,
        position: outcome.position ?? state.position,
        next: {
          kind: 'ask',
          approvalId: outcome.approvalId,
          expiresAt: outcome.expiresAt,
          resume: current(state),
        },
      };
    case 'delegated':
      return delegate(state, outcome);
    case 'items-passed':
      return succeed(policy, { ...state, position: outcome.position }, outcome.reason);
    case 'won': {
      const { turn, position, sessions, rosters } = outcome;
      return begin({ ...state, won: true, turn, position, sessions, rosters }, { kind: 'setup' });
    }
    case 'delivered':
      return deliver(policy, state, currentIndex(state) + 1);
    case 'signed': {
      const { position } = outcome;
      return begin({ ...state, position, best: state.best && { ...state.best, position } }, current(state));
    }
    case 'caught-up':
      return afterCatchingUp(state, outcome);
    case 'over': {
      // Work that waits for a person's word stays on the branch, even under a ratchet.
      const best = state.next.kind === 'confirm' ? null : state.best;
      return end(
        { ...state, best, position: outcome.position ?? state.position },
        outcome.state,
        outcome.reason,
      );
    }
    case 'out-of-budget':
      return outOfBudget(policy, { ...state, position: outcome.position }, outcome.budget);
    case 'broken':
      return end(state, 'failed', outcome.reason);
  }
}

function afterStep(
  policy: Policy,
  before: RunState,
  outcome: Extract<StepOutcome, { kind: 'worked' }>,
): RunState {
  const index = currentIndex(before);
  const { position, treeSeen, blocked } = outcome;
  const session = at(policy.steps, index).session === 'resume' ? outcome.session : null;
  // Outside git, no file shows what an earlier turn has done.
  const nothing = policy.external && before.turn > 1 ? undefined : outcome.nothing;
  const state = { ...withSession(policy, before, index, session), position, treeSeen, blocked, nothing };
  if (outcome.rejected) return afterRejection(policy, state);
  const more =
    index + 1 < policy.steps.length && blocked === null && !nothing && !spentBudget(policy, state.spent);
  if (more) return begin(state, { kind: 'step', index: index + 1 });
  const unapproved = policy.steps.slice(index + 1).some(({ asks }) => asks) || undefined;
  return beginGates(policy, { ...state, unapproved });
}

/** The verdicts were of other files, on another base. A conflict needs a turn, and otherwise the gates come first. */
function afterCatchingUp(
  { serial, spent, now, sessions, rosters, turn, takeOver }: RunState,
  { ground, position }: Extract<StepOutcome, { kind: 'caught-up' }>,
): RunState {
  const conflict = ground.conflict !== undefined;
  const work = takeOver ?? (conflict ? { turn: turn + 1, step: 0 } : { turn });
  const anew = initialState(baselineOf(ground), sessions);
  return { ...anew, serial, spent, now, rosters, ground, takeOver: { ...work, position, conflict } };
}

function delegate(
  state: RunState,
  { children, position, child }: Extract<StepOutcome, { kind: 'delegated' }>,
): RunState {
  const resume = state.next.kind === 'race' ? state.next : current(state);
  const tries = child ? { ...state.tries, child: { id: child, attempt: state.tries.attempt } } : state.tries;
  return { ...state, position, tries, next: { kind: 'delegate', children, resume } };
}
