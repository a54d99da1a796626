/** Which agent of a list has an attempt, and how a change of agent is told. The workflow's rosters.ts decides. */
import type { RunState } from '../../protocol/workflow.ts';
import { type AgentPlan, choicesOf, labelsOf, type Plan } from '../../spec/plan.ts';
import type { StepRecord } from '../../store/steps.ts';
import { choiceOf, postOf } from '../../workflows/rosters.ts';

export function chosen(agent: AgentPlan, state: RunState): AgentPlan {
  const choice = choicesOf(agent)[choiceOf(state)];
  if (!choice) throw new Error(`The list has no agent ${choiceOf(state) + 1}.`);
  return choice;
}

/** Who has the step or gate in hand, if it has a list. */
export function labelAt({ steps, gates }: Plan, state: RunState): string | undefined {
  const { next } = state;
  const work =
    next.kind === 'step' ? steps[next.index] : next.kind === 'gate' ? gates[next.index] : undefined;
  return work && 'agent' in work && work.agent.fallbacks ? labelsOf(work.agent)[choiceOf(state)] : undefined;
}

/** What a step's record keeps of the hand-over that led to it. */
export function tookOverAt(state: RunState): StepRecord['tookOver'] {
  const { change, out } = state.rosters?.[postOf(state)] ?? {};
  return change && { cause: change.cause, afterStall: out?.[change.from]?.why === 'stall' };
}

export interface HandOver {
  turn: number;
  from: string;
  to: string;
  cause: string;
  /** Mostly the runtime's own words. */
  detail?: string;
}

/** Set for an agent's first attempt after it has taken over. */
export function handOverAt(state: RunState): HandOver | undefined {
  const { agents = [], at = 0, change } = state.rosters?.[postOf(state)] ?? {};
  return change && { ...change, turn: state.turn, from: agents[change.from] ?? '', to: agents[at] ?? '' };
}
