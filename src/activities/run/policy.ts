import { type Limit, limitOn } from '../../protocol/limits.ts';
import type { Policy } from '../../protocol/workflow.ts';
import {
  type AgentPlan,
  choicesOf,
  isExternal,
  judgesAfter,
  labelsOf,
  leadMetricOf,
  type Plan,
  scaleOf,
  secondOpinionOf,
} from '../../spec/plan.ts';

const DELIVERY_RETRIES = 3;

/** The part of a plan that the workflow decides by. */
export function policyOf(plan: Plan, limits: Limit[]): Policy {
  const { name, baseline, steps, gates, confirm, stop, forEach, candidates, deliver } = plan;
  const metric = leadMetricOf({ gates });
  const retry = steps[0]?.retry;
  return {
    loop: name,
    baseline,
    steps: steps.map((step, index) => ({
      name: step.name,
      // Which agent wins a race is not yet known. One that starts afresh leaves no conversation to resume.
      session: step.kind === 'agent' && (candidates || resumes(step.agent)) ? 'resume' : 'fresh',
      ...('agent' in step && listIn(step.agent)),
      retry: step.retry,
      ...(step.kind === 'ask' && { asks: true }),
      ...(step.group !== undefined && step.group === steps[index - 1]?.group && { beside: true }),
    })),
    gates: gates.map((gate, index) => ({
      name: gate.name,
      level: gate.level,
      ...(gate.until && { until: true }),
      ...(gate.kind === 'run' && gate.onFail === 'revert' && { revert: true }),
      ...(judgesAfter({ gates }, index - 1).length > 0 && { beside: true }),
      ...('agent' in gate && listIn(gate.agent)),
      ...('retry' in gate && { retry: gate.retry }),
    })),
    ratchet: metric && { gate: gates.indexOf(metric), target: scaleOf(metric)?.target !== undefined },
    confirm:
      confirm === 'off'
        ? undefined
        : {
            retry: gates.find((gate) => gate.kind === 'judge')?.retry ?? retry,
            ...listIn(secondOpinionOf(plan)),
          },
    stop: {
      ...stop,
      maxCostUsd: limitOn(limits, 'costUsd', 'run')?.most,
      maxTokens: limitOn(limits, 'tokens', 'run')?.most,
    },
    ...(isExternal(plan) && { external: true }),
    worklist: forEach && true,
    listers: forEach && 'agent' in forEach.source ? listIn(forEach.source.agent).agents : undefined,
    race: candidates && true,
    deliveries:
      forEach?.separate || !retry
        ? []
        : deliver.map(({ name }) => ({ name, retry: { ...retry, maxRetriesPerStep: DELIVERY_RETRIES } })),
  };
}

function listIn(agent: AgentPlan | undefined): { agents?: string[] } {
  return agent?.fallbacks ? { agents: labelsOf(agent) } : {};
}

function resumes(agent: AgentPlan): boolean {
  return choicesOf(agent).some(({ session }) => session === 'resume');
}
