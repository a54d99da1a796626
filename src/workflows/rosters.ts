/** Who is at work where `agent` is a list, and who is next. Each step, judge and second opinion has a roster of its own. */
import type { Absence, Policy, Roster, RunState, Sessions, StepOutcome } from '../protocol/workflow.ts';

type Rosters = NonNullable<RunState['rosters']>;

/** The key of the roster for the work in hand. */
export function postOf({ next }: Pick<RunState, 'next'>): string {
  return 'index' in next ? `${next.kind} ${next.index}` : next.kind;
}

/** The labels of the agents for a post, if it has a list. */
function listAt({ steps, gates, confirm, listers }: Policy, post: string): string[] | undefined {
  const [kind, index] = post.split(' ');
  const lists: Record<string, string[] | undefined> = {
    step: steps[Number(index)]?.agents,
    gate: gates[Number(index)]?.agents,
    confirm: confirm?.agents,
    items: listers,
  };
  return lists[kind ?? ''];
}

export function rosterAt(policy: Policy, state: RunState, post = postOf(state)): Roster | undefined {
  const agents = listAt(policy, post);
  return agents && (state.rosters?.[post] ?? { agents, at: 0, out: {} });
}

/** The place in its list of the agent that has the work in hand. */
export function choiceOf(state: RunState, post = postOf(state)): number {
  return state.rosters?.[post]?.at ?? 0;
}

/** Where `sessions` has the conversation of the agent that is at that step. */
export function seatOf(state: RunState, index: number): keyof Sessions {
  return seatFor(index, choiceOf(state, `step ${index}`));
}

export function seatFor(index: number, choice: number): keyof Sessions {
  return choice === 0 ? index : `${index}/${choice}`;
}

export function withRoster(state: RunState, post: string, roster: Roster): RunState {
  return { ...state, rosters: { ...state.rosters, [post]: roster } };
}

export function withAbsence(roster: Roster, absence: Absence): Roster {
  return { ...roster, out: { ...roster.out, [roster.at]: absence } };
}

/** A change that nobody has acted on yet gives way to the new one. */
export function withAgent({ change, ...roster }: Roster, at: number, cause: string, detail?: string): Roster {
  const from = change?.from ?? roster.at;
  if (at === roster.at) return { ...roster, change };
  return { ...roster, at, ...(at !== from && { change: { from, cause, detail } }) };
}

/** The first that is not out, or whose limit has lifted. */
function firstFree({ agents, out }: Roster, now: number): number | undefined {
  return [...agents.keys()].find((at) => !out[at] || (out[at].until ?? Number.POSITIVE_INFINITY) <= now);
}

/** Who can work now. Before the run waits or ends, one that failed in an earlier turn is tried again. */
export function nextAgent(roster: Roster, { now, turn }: RunState): number | undefined {
  const mayBeMended = (at: number) => roster.out[at]?.why === 'failure' && roster.out[at].turn < turn;
  return firstFree(roster, now) ?? [...roster.agents.keys()].find(mayBeMended);
}

/** The agent whose limit lifts first. */
export function soonest({ agents, out }: Roster): number | undefined {
  const until = (at: number) => out[at]?.until ?? 0;
  return [...agents.keys()].filter((at) => out[at]?.why === 'limit').sort((a, b) => until(a) - until(b))[0];
}

function withEach(state: RunState, change: (roster: Roster, post: string) => Roster | undefined): RunState {
  if (!state.rosters) return state;
  const rosters: Rosters = {};
  for (const [post, roster] of Object.entries(state.rosters)) {
    const changed = change(roster, post);
    if (changed) rosters[post] = changed;
  }
  return { ...state, rosters };
}

/** Only between turns, so that nobody is interrupted, and those that run at once agree on who they are. */
export function comeBack(state: RunState): RunState {
  return withEach(state, (roster) => {
    const at = firstFree(roster, state.now) ?? roster.at;
    const why = roster.out[at] ? "'s usage limit has had time to lift" : ' is earlier in the list';
    return withAgent(roster, at, `${roster.agents[at]}${why}`);
  });
}

/** Takes the agents that stalled off their steps for good. Undefined if no step has another. */
export function afterStall(policy: Policy, before: RunState, reason: string): RunState | undefined {
  let state = before;
  for (const index of policy.steps.keys()) {
    const post = `step ${index}`;
    const found = rosterAt(policy, state, post);
    if (!found) continue;
    const roster = withAbsence(found, { why: 'stall', turn: state.turn, reason });
    const at = nextAgent(roster, state) ?? soonest(roster);
    if (at !== undefined)
      state = withRoster(state, post, withAgent(roster, at, `${roster.agents[roster.at]} stalled`, reason));
  }
  return state === before ? undefined : state;
}

/** At a turn's end. The turns of another agent do not count towards this one's stall. */
export function withOwnTally(state: RunState): RunState {
  const isNew = ([post, { at, last = 0 }]: [string, Roster]) => post.startsWith('step') && at !== last;
  if (!Object.entries(state.rosters ?? {}).some(isNew)) return state;
  const noted = withEach(state, (roster) => ({ ...roster, last: roster.at }));
  return { ...noted, stalledTurns: 0, sameEvidence: { digest: '', turns: 0 } };
}

/** The attempt has announced the change that led to it. An agent that could work is no longer out. */
export function afterAttempt(state: RunState, { kind }: StepOutcome): RunState {
  const post = postOf(state);
  if (!state.rosters?.[post]) return state;
  const { change: _, ...roster } = state.rosters[post];
  const { [roster.at]: __, ...others } = roster.out;
  return withRoster(state, post, { ...roster, out: kind === 'attempt-failed' ? roster.out : others });
}

/** For a run that goes on from another. Only a stall is held against an agent, and only while the list is the same. */
export function forgiven(policy: Policy, state: RunState): RunState {
  return withEach(state, (roster, post) => {
    if (JSON.stringify(listAt(policy, post)) !== JSON.stringify(roster.agents)) return undefined;
    const stalled = Object.entries(roster.out).filter(([, absence]) => absence?.why === 'stall');
    return { ...roster, out: Object.fromEntries(stalled) };
  });
}
