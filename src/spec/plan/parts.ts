/** What a plan holds, down through the loops that it runs as steps. */
import { CAPABILITIES } from '../capabilities.ts';
import type { AgentPlan, ConfirmPlan, GatePlan, Plan } from '../plan.ts';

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

export function confirmOf({ confirm }: Plan): ConfirmPlan {
  return typeof confirm === 'object' ? confirm : { checks: [], mayChange: [] };
}

/** Who judges the doubts about a pass: the spec's judge, or else the loop's own agent if it can be kept read-only. */
export function secondOpinionOf(plan: Plan): AgentPlan | undefined {
  const given = confirmOf(plan).agent ?? plan.gates.find((gate) => gate.kind === 'judge')?.agent;
  if (given) return given;
  const maker = agentsOf(plan).findLast(({ runtime }) =>
    CAPABILITIES[runtime].permissions.includes('read-only'),
  );
  if (!maker) return undefined;
  // Only which model it is. The maker's other keys say what it may do.
  const { runtime, model, bin, price, timeoutMs, idleTimeoutMs } = maker;
  const reader = { args: [], mcpServers: {}, session: 'fresh' as const, permissions: 'read-only' as const };
  return { runtime, model, bin, price, timeoutMs, idleTimeoutMs, ...reader };
}
