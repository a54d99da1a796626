/** What a plan holds, down through the loops that it runs as steps. */
import type { AgentPlan, GatePlan, Plan } from '../plan.ts';

/** The plan itself, then its children at any depth. */
export function plansOf(plan: Plan): Plan[] {
  return [plan, ...plan.steps.flatMap((step) => (step.kind === 'loop' ? plansOf(step.plan) : []))];
}

/** The agent of every agent step, in the order they run. Judges are not among them. */
export function agentsOf(plan: Plan): AgentPlan[] {
  return plan.steps.flatMap((step) => {
    if (step.kind === 'loop') return agentsOf(step.plan);
    return step.kind === 'agent' ? [step.agent] : [];
  });
}

export function judgesOf(plan: Plan): AgentPlan[] {
  return plansOf(plan).flatMap(({ gates }) =>
    gates.flatMap((gate) => (gate.kind === 'judge' ? [gate.agent] : [])),
  );
}

/** Undefined unless that step is an agent's. */
export function agentAt({ steps }: Plan, index: number): AgentPlan | undefined {
  const step = steps[index];
  return step?.kind === 'agent' ? step.agent : undefined;
}

/** The commands of the `run` and `metric` gates among these. */
export function commandsOf(gates: GatePlan[]): string[] {
  return gates.flatMap((gate) => (gate.kind === 'run' || gate.kind === 'metric' ? gate.run : []));
}
