/** What follows a failed attempt at a step, a judge or a delivery, and which conversation the next one has. */

import type { Failure } from '../protocol/outcomes.ts';
import type { Policy, RetryPolicy, Roster, RunState, StepOutcome, Wait } from '../protocol/workflow.ts';
import { fallBack, needsPerson, noneLeft } from './fallback.ts';
import { rosterAt, seatOf } from './rosters.ts';
import { at, current, end, isConversationLost, spentBudget } from './state.ts';
import { giveUp, outOfBudget } from './turns.ts';
import { count, duration } from './words.ts';

type Failed = Extract<StepOutcome, { kind: 'attempt-failed' }>;

const MAX_BACKOFF_MS = 10 * 60_000;
/** A limit is asked about again a little after its reset, and never at once. */
const LIMIT_MARGIN_MS = 1000;

export function afterFailure(policy: Policy, before: RunState, outcome: Failed): RunState {
  const work = current(before);
  const { subject, retry } = rulesFor(policy, work);
  const { failure, resumed } = outcome;
  const state = prepareNextAttempt(policy, before, outcome);

  const roster = rosterAt(policy, state);
  const isHopeless = needsPerson(failure.kind) || failure.kind === 'broken';

  if (!retry || (isHopeless && !roster))
    return end(state, needsPerson(failure.kind) ? 'blocked' : 'failed', failure.message);
  const budget = work.kind !== 'deliver' && spentBudget(policy, state.spent);
  if (budget) return outOfBudget(policy, { ...state, position: outcome.position }, budget);
  if (roster && (isHopeless || failure.kind === 'usage-limit'))
    return relieve(policy, state, roster, outcome, retry);
  if (failure.kind === 'usage-limit') return waitForLimit(policy, state, retry, failure);
  // The conversation was at fault and has been dropped. A new one that fails so spends a retry.
  if (resumed && isConversationLost(failure)) return state;

  const { retries } = state.tries;
  if (retries >= retry.maxRetriesPerStep) {
    if (roster) return relieve(policy, state, roster, outcome, retry);
    const when = work.kind === 'deliver' || work.kind === 'items' ? '' : ` in turn ${state.turn}`;
    return end(
      state,
      'failed',
      `${subject} failed${when} after ${count(retries + 1, 'attempt')}. ${failure.message}`,
    );
  }
  const ms = backoff(retry.backoffMs, retries);
  const reason = `Retry ${retries + 1} of ${retry.maxRetriesPerStep} in ${duration(ms)}`;
  return wait({ ...state, tries: { ...state.tries, retries: retries + 1 } }, { why: 'retry', ms, reason });
}

/** The agent cannot go on, and is one of a list. */
function relieve(
  policy: Policy,
  before: RunState,
  roster: Roster,
  outcome: Failed,
  retry: RetryPolicy,
): RunState {
  const fallback = fallBack(before, roster, outcome.failure, outcome.position);
  const { state } = fallback;
  if (fallback.kind === 'taken-over') return state;
  const { final, reasons } = noneLeft(rosterAt(policy, state) ?? roster);
  if (fallback.kind === 'limited') {
    const waiting = waitForLimit(policy, state, retry, { ...fallback.failure, message: reasons });
    if (waiting.next.kind !== 'end' || final !== 'stalled') return waiting;
  }
  const reason = `${rulesFor(policy, current(state)).subject} has no agent left. ${reasons}`;
  // The run ends as it would have, had the one that stalled been the last.
  return final === 'stalled' ? giveUp(policy, state, final, reason) : end(state, final, reason);
}

function rulesFor(
  policy: Policy,
  work: ReturnType<typeof current>,
): { subject: string; retry?: RetryPolicy } {
  if (work.kind === 'confirm') return { subject: 'The second opinion', retry: policy.confirm?.retry };
  if (work.kind === 'items') return { subject: 'Making the list', retry: policy.steps[0]?.retry };
  const [noun, list] = (
    {
      step: ['Step', policy.steps],
      gate: ['The judge', policy.gates],
      deliver: ['The delivery', policy.deliveries ?? []],
    } as const
  )[work.kind];
  const { name, retry } = at<{ name: string; retry?: RetryPolicy }>(list, work.index);
  return { subject: `${noun} ${name}`, retry };
}

function prepareNextAttempt(policy: Policy, before: RunState, outcome: Failed): RunState {
  const work = current(before);
  const { failure, position } = outcome;
  let state: RunState = {
    ...before,
    tries: { ...before.tries, attempt: before.tries.attempt + 1, lastFailure: failure },
  };
  if (work.kind !== 'step') return state;

  const { index } = work;
  const seat = seatOf(state, index);
  const lost = isConversationLost(failure);
  if (failure.kind === 'resume') {
    const times = [...(state.resumeFailures[seat] ?? []), state.now].slice(
      -at(policy.steps, index).retry.maxResumeFailuresPerStep,
    );
    state = { ...state, resumeFailures: { ...state.resumeFailures, [seat]: times } };
  }
  state = withSession(policy, state, index, lost ? null : outcome.session);
  // Half-done work stays for the conversation that did it, or for one that is handed it. Other retries start clean.
  return { ...state, position: lost || state.sessions[seat] ? position : state.tries.from };
}

/** Has the step continue `session`, unless too many of its resumes have failed of late. */
export function withSession(
  policy: Policy,
  state: RunState,
  index: number,
  session: string | null,
): RunState {
  const { maxResumeFailuresPerStep, sessionRiskWindowMs } = at(policy.steps, index).retry;
  const seat = seatOf(state, index);
  const times = state.resumeFailures[seat] ?? [];
  const barred =
    times.length >= maxResumeFailuresPerStep && times.every((time) => state.now - time < sessionRiskWindowMs);
  const others = { ...state.sessions };
  delete others[seat];
  return { ...state, sessions: session && !barred ? { ...others, [seat]: session } : others };
}

function waitForLimit(
  { stop }: Policy,
  state: RunState,
  retry: RetryPolicy,
  { resetAt, message }: Failure,
): RunState {
  const { waits, ms: waited } = state.tries.limit;
  const left = stop.maxWaitMs - waited;
  const untilReset = Math.max(0, (resetAt ?? 0) - state.now);
  if (left <= 0 || untilReset > left) {
    const when =
      untilReset > 0
        ? `It lifts at ${new Date(state.now + untilReset).toISOString()}, which is`
        : 'It has lasted';
    return end(
      state,
      'blocked',
      `A usage limit stopped the ${state.passed ? 'delivery' : 'agent'}. ${when} beyond stop.maxWait (${duration(stop.maxWaitMs)}). ${message}`,
    );
  }
  const ms =
    untilReset > 0
      ? untilReset + LIMIT_MARGIN_MS
      : Math.min(left, backoff(Math.max(retry.backoffMs, LIMIT_MARGIN_MS), waits));
  const limit = { waits: waits + 1, ms: waited + ms };
  return wait(
    { ...state, tries: { ...state.tries, limit } },
    { why: 'limit', ms, reason: `A usage limit: waiting ${duration(ms)}` },
  );
}

export function wait(state: RunState, how: Pick<Wait, 'why' | 'ms' | 'reason'>): RunState {
  return { ...state, next: { kind: 'wait', ...how, resume: current(state) } };
}

function backoff(firstMs: number, times: number): number {
  return Math.min(firstMs * 2 ** Math.min(times, 30), Math.max(MAX_BACKOFF_MS, firstMs));
}
