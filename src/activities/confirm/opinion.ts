/** Puts the doubts about a pass to a judge. */
import type { AgentPlan } from '../../spec/plan.ts';
import { type DetailedDoubt, opinionPrompt } from '../../spec/prompts/judge.ts';
import { templateScope } from '../agent/briefing.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { askJudge, type Judgement, workOf } from '../gates/judge.ts';

export async function askOpinion(
  attempt: Attempt,
  agent: AgentPlan,
  doubts: DetailedDoubt[],
): Promise<Judgement> {
  const prompt = opinionPrompt({
    plan: attempt.plan,
    scope: templateScope(attempt),
    doubts,
    steering: await steeringOf(attempt, 1),
    ...(await workOf(attempt)),
  });
  return askJudge(attempt, agent, prompt);
}

/** What people have told the agent from that turn on. It is part of the goal. */
export async function steeringOf({ services, run }: Attempt, turn: number): Promise<string[]> {
  const steps = await services.store.steps.since(run.id, turn);
  return [...new Set(steps.flatMap(({ steering = [] }) => steering.map(({ text }) => text)))];
}
