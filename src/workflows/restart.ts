/** The state that a run starts in. */

import type { Opening, Policy, Position, Restart, RunState } from '../protocol/workflow.ts';
import { decide } from './decide.ts';
import { comeBack, forgiven } from './rosters.ts';
import { baselineOf, initialState } from './state.ts';
import { deliver } from './success.ts';
import { beginGates, beginTurn } from './turns.ts';

export function firstState({ policy, position, sessions, restart, refusal }: Opening): RunState {
  const state = restart ? restartState(policy, position, restart) : initialState(position, sessions);
  return { ...state, next: refusal ?? state.next };
}

/** For a rerun. What made the first run give up is forgotten; what it had done is not. */
export function restartState(
  policy: Policy,
  base: Position,
  { state: left, outcome, recheck }: Restart,
): RunState {
  const pardoned = forgiven(policy, left);
  const state: RunState = {
    // An outcome is that of the agent that had the step.
    ...(outcome && !recheck ? pardoned : comeBack(pardoned)),
    blocked: null,
    stalledTurns: 0,
    sameEvidence: { digest: '', turns: 0 },
    resumeFailures: {},
  };
  if (recheck) {
    const { serial, sessions, rosters, spent, now, ground } = state;
    return {
      ...initialState(ground ? baselineOf(ground) : base, sessions),
      ground,
      rosters,
      serial,
      spent,
      now,
      takeOver: workOf(policy, state, outcome),
    };
  }
  if (state.next.kind === 'deliver') return deliver(policy, state, state.next.index);
  // What is outside git may have changed since the first gates answered.
  if (policy.external && (state.next.kind === 'gate' || state.next.kind === 'confirm'))
    return beginGates(policy, { ...state, serial: state.serial + (outcome ? 1 : 0), stalledTurns: -1 });
  if (!outcome) return state;
  if (state.settling) return beginTurn(policy, { ...state, serial: state.serial + 1, settling: null });
  // The turn that is decided anew may be the one that stalled, so it does not count.
  return decide(policy, { ...state, stalledTurns: -1 }, outcome);
}

/** The new gates get their say before another turn is paid for, unless the turn is half done. */
function workOf({ steps }: Policy, state: RunState, outcome: Restart['outcome']): RunState['takeOver'] {
  const { next, turn, position, takeOver } = state;
  if (takeOver || turn === 0) return takeOver;
  const step = next.kind === 'step' ? next.index + (outcome ? 1 : 0) : steps.length;
  // Work that a person has not said yes to goes past them before any gate.
  if ((outcome?.kind === 'worked' && outcome.rejected) || (state.unapproved && next.kind !== 'step'))
    return { turn: turn + 1, position, step: 0 };
  if (step >= steps.length) return { turn, position };
  return step === 0 && turn > 1 && !steps.some(({ asks }) => asks)
    ? { turn: turn - 1, position }
    : { turn, position, step };
}
