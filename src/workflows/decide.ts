/**
 * What a run does next, as a pure function of its policy, its state and the last outcome.
 * Nothing here knows Temporal, git or a clock.
 */
import type { FinalState } from '../protocol/outcomes.ts';
import type { Outcome, Policy, Position, RunState, StepOutcome, Work } from '../protocol/workflow.ts';
import { count, duration, list } from './words.ts';

type Of<Kind> = Extract<StepOutcome, { kind: Kind }>;

const MAX_BACKOFF_MS = 10 * 60_000;

export function initialState(position: Position): RunState {
  return {
    serial: 0,
    next: { kind: 'setup' },
    turn: 0,
    position,
    tries: { attempt: 1, retries: 0, from: position, lastFailure: null },
    sessions: {},
    verdicts: [],
    treeSeen: true,
    stalledTurns: 0,
    blocked: null,
    spent: { workedMs: 0 },
  };
}

export function decide(policy: Policy, before: RunState, outcome: Outcome): RunState {
  const serial = before.serial + 1;
  if (outcome.kind === 'waited') {
    return { ...before, serial, next: before.next.kind === 'wait' ? before.next.resume : before.next };
  }
  const state = { ...before, serial, spent: outcome.spent };
  switch (outcome.kind) {
    case 'ready':
      return beginGates(state);
    case 'worked':
      return afterStep(policy, state, outcome);
    case 'attempt-failed':
      return afterFailure(policy, state, outcome);
    case 'checked':
      return afterGate(policy, state, outcome);
    case 'out-of-time':
      return end({ ...state, position: outcome.position }, 'exhausted', outOfTime(policy));
    case 'broken':
      return end(state, 'failed', outcome.reason);
  }
}

function afterStep(policy: Policy, before: RunState, outcome: Of<'worked'>): RunState {
  const index = indexOf(before);
  const { position, treeSeen, blocked } = outcome;
  const session = at(policy.steps, index).session === 'resume' ? outcome.session : null;
  const state = { ...withSession(before, index, session), position, treeSeen, blocked };
  const lastStep = blocked !== null || index === policy.steps.length - 1;
  return lastStep ? beginGates(state) : begin(state, { kind: 'step', index: index + 1 });
}

function afterFailure(policy: Policy, before: RunState, outcome: Of<'attempt-failed'>): RunState {
  const index = indexOf(before);
  const { name, retry } = at(policy.steps, index);
  const { failure, session } = outcome;
  const { tries } = before;
  const state: RunState = {
    ...withSession(before, index, session),
    // Half-done work makes sense only to the conversation that did it.
    position: session ? outcome.position : tries.from,
    tries: { ...tries, attempt: tries.attempt + 1, lastFailure: failure },
  };

  if (failure.kind === 'auth' || failure.kind === 'billing') return end(state, 'blocked', failure.message);
  if (failure.kind === 'broken') return end(state, 'failed', failure.message);
  if (failure.kind === 'resume' && outcome.resumed && !session) {
    return { ...state, position: outcome.position };
  }
  if (tries.retries >= retry.maxRetriesPerStep) {
    const attempts = count(tries.retries + 1, 'attempt');
    return end(
      state,
      'failed',
      `Step ${name} failed in turn ${state.turn} after ${attempts}. ${failure.message}`,
    );
  }
  const ms = Math.min(
    retry.backoffMs * 2 ** Math.min(tries.retries, 30),
    Math.max(MAX_BACKOFF_MS, retry.backoffMs),
  );
  const reason = `Retry ${tries.retries + 1} of ${retry.maxRetriesPerStep} in ${duration(ms)}`;
  return {
    ...state,
    tries: { ...state.tries, retries: tries.retries + 1 },
    next: { kind: 'wait', ms, reason, state: 'running', resume: { kind: 'step', index } },
  };
}

function afterGate(policy: Policy, before: RunState, outcome: Of<'checked'>): RunState {
  const state = { ...before, position: outcome.position, verdicts: [...before.verdicts, outcome.verdict] };
  const next = indexOf(before) + 1;
  if (next < policy.gates.length) return begin(state, { kind: 'gate', index: next });
  return state.turn === 0 ? afterBaseline(policy, state) : afterTurn(policy, state);
}

function afterBaseline(policy: Policy, state: RunState): RunState {
  if (policy.baseline === 'stop' && unmetGates(policy, state).length === 0) {
    return end(
      state,
      'no-op',
      'Every gate passes already, so there was nothing to do and no agent ran. If the goal is not met, ' +
        'add a gate that fails until it is, or set `baseline: work` to take a turn anyway.',
    );
  }
  return beginTurn(policy, state);
}

function afterTurn(policy: Policy, before: RunState): RunState {
  const progress = !(before.treeSeen && before.verdicts.every((verdict) => verdict.seen));
  const state = { ...before, stalledTurns: progress ? 0 : before.stalledTurns + 1 };
  const unmet = unmetGates(policy, state);

  if (state.blocked !== null) return end(state, 'blocked', `The agent needs a person: ${state.blocked}`);
  if (unmet.length === 0)
    return end(state, 'success', `Every gate passed after ${count(state.turn, 'turn')}.`);
  if (state.stalledTurns >= policy.stop.stallAfter) {
    const turns = count(state.stalledTurns, 'turn');
    return end(state, 'stalled', `No progress in ${turns} (stop.stallAfter). Still failing: ${list(unmet)}.`);
  }
  if (state.turn >= policy.stop.maxTurns) {
    const turns = count(state.turn, 'turn');
    return end(state, 'exhausted', `Used ${turns} (stop.maxTurns). Still failing: ${list(unmet)}.`);
  }
  return beginTurn(policy, state);
}

/** The gates that have not passed on the very commit that the run would report. */
function unmetGates(policy: Policy, { verdicts, position }: RunState): string[] {
  return policy.gates
    .filter((_, gate) => !verdicts.some((v) => v.gate === gate && v.passed && v.commit === position.commit))
    .map((gate) => gate.name);
}

function beginTurn(policy: Policy, state: RunState): RunState {
  if (state.spent.workedMs >= policy.stop.maxDurationMs) return end(state, 'exhausted', outOfTime(policy));
  return begin({ ...state, turn: state.turn + 1 }, { kind: 'step', index: 0 });
}

function beginGates(state: RunState): RunState {
  return begin({ ...state, verdicts: [] }, { kind: 'gate', index: 0 });
}

function begin(state: RunState, next: Work): RunState {
  return { ...state, next, tries: { attempt: 1, retries: 0, from: state.position, lastFailure: null } };
}

function end(state: RunState, final: FinalState, reason: string): RunState {
  return { ...state, next: { kind: 'end', state: final, reason } };
}

function outOfTime(policy: Policy): string {
  return `Worked for ${duration(policy.stop.maxDurationMs)} (stop.maxDuration) without passing every gate.`;
}

function withSession(state: RunState, index: number, session: string | null): RunState {
  const { [index]: _, ...others } = state.sessions;
  return { ...state, sessions: session ? { ...others, [index]: session } : others };
}

function indexOf({ next }: RunState): number {
  if (!('index' in next)) throw new Error(`An outcome came for ${next.kind}, which is no step or gate`);
  return next.index;
}

function at<T>(items: T[], index: number): T {
  const item = items[index];
  if (item === undefined) throw new Error(`The policy has no item ${index}`);
  return item;
}
