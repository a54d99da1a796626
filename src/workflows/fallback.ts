/** What follows when one agent of a list cannot go on: the next takes over, and the run waits or ends only when none is left. */
import type { Failure } from '../protocol/outcomes.ts';
import type { Absence, Position, Roster, RunState } from '../protocol/workflow.ts';
import { nextAgent, postOf, soonest, withAbsence, withAgent, withRoster } from './rosters.ts';

/** How long an agent stays out when its limit names no time. */
const UNKNOWN_LIMIT_MS = 10 * 60_000;
const MAX_REASON_CHARS = 300;

export type Fallback = { state: RunState } & (
  | { kind: 'taken-over' }
  /** Every agent that is left has a limit. This is the one that lifts first. */
  | { kind: 'limited'; failure: Failure }
  | { kind: 'none-left' }
);

/** `position` holds what the agent had done when it stopped. */
export function fallBack(before: RunState, found: Roster, failure: Failure, position: Position): Fallback {
  const roster = withAbsence(found, absenceFor(before, failure));
  const { handOvers = 0 } = before.tries;
  const cause = `${roster.agents[roster.at]} ${whatStopped(failure)}`;
  const passTo = (at: number): RunState => {
    const state = withRoster(
      before,
      postOf(before),
      withAgent(roster, at, cause, roster.out[roster.at]?.reason),
    );
    if (at === roster.at) return state;
    // Its retries start from what it was handed.
    const from = state.next.kind === 'step' ? position : state.position;
    const tries = { ...state.tries, from, retries: 0, lastFailure: null, handOvers: handOvers + 1 };
    return { ...state, position: from, tries };
  };

  const next = nextAgent(roster, before);
  // Limits that lift as fast as they come would pass the work round without a pause, and without an end.
  const isCircling = handOvers >= 2 * roster.agents.length && roster.out[next ?? -1]?.why === 'limit';
  if (next !== undefined && !isCircling) return { kind: 'taken-over', state: passTo(next) };
  const limited = soonest(roster);
  if (limited === undefined) return { kind: 'none-left', state: passTo(roster.at) };
  const { resetAt, reason: message = '' } = roster.out[limited] ?? {};
  return { kind: 'limited', state: passTo(limited), failure: { kind: 'usage-limit', message, resetAt } };
}

function absenceFor({ now, turn }: RunState, { kind, message, resetAt = 0 }: Failure): Absence {
  const reason = message.length > MAX_REASON_CHARS ? `${message.slice(0, MAX_REASON_CHARS)}…` : message;
  if (kind !== 'usage-limit') return { why: 'failure', turn, reason, needsPerson: needsPerson(kind) };
  const when = resetAt > now ? { until: resetAt, resetAt } : { until: now + UNKNOWN_LIMIT_MS };
  return { why: 'limit', turn, reason, ...when };
}

export function needsPerson(kind: Failure['kind']): boolean {
  return kind === 'auth' || kind === 'billing';
}

function whatStopped({ kind }: Failure): string {
  const words: Partial<Record<Failure['kind'], string>> = {
    'usage-limit': 'reached a usage limit',
    auth: 'is not logged in',
    billing: 'has no credit',
    broken: 'cannot run',
  };
  return words[kind] ?? 'spent its retries';
}

/** How the run ends, with each agent's reason. */
export function noneLeft({ agents, out }: Roster) {
  const absences = agents.map((_, at) => out[at]);
  const has = (test: (absence: Absence) => unknown) => absences.some((each) => each && test(each));
  const isBlocked = has(({ why, needsPerson }) => why === 'limit' || needsPerson);
  return {
    final: has(({ why }) => why === 'stall') ? 'stalled' : isBlocked ? 'blocked' : 'failed',
    reasons: agents.map((name, at) => `${name}: ${out[at]?.reason.replace(/\.$/, '')}.`).join(' '),
  } as const;
}
