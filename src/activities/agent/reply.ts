/** What an exchange came to, from the adapter's result and Pawl's own reasons for stopping it. */

import { parseJson } from '../../protocol/errors.ts';
import type { Failure } from '../../protocol/outcomes.ts';
import type { Budget } from '../../protocol/workflow.ts';
import type { AttemptResult } from '../../runtimes/runtime.ts';
import { isStandIn } from '../../spec/capabilities.ts';
import { formatDuration } from '../../spec/duration.ts';
import { compileJsonSchema } from '../../spec/json-validator.ts';
import type { AgentPlan } from '../../spec/plan.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { Recorder } from './recorder.ts';

export type Reply =
  AttemptResult | { kind: 'out-of-budget'; budget: Budget } | { kind: 'denied'; reason: string };
export type StopReason = Budget | 'timeout' | 'idle' | 'denied' | 'unmetered' | 'over';

/** Why Pawl stopped the agent comes before how the agent took it. */
export function replyFor(
  attempt: Attempt,
  agent: AgentPlan,
  result: AttemptResult,
  stopped: StopReason | undefined,
  denial: string,
): Reply {
  const failed = (failure: Failure): Reply => ({ kind: 'failed', failure });
  switch (stopped) {
    case 'denied':
      return { kind: 'denied', reason: denial };
    case 'timeout':
      return failed({
        kind: stopped,
        message: `The agent was still working after ${formatDuration(agent.timeoutMs)} (agent.timeout).`,
      });
    case 'idle':
      return failed({
        kind: stopped,
        message: `The agent was silent for ${formatDuration(agent.idleTimeoutMs)} (agent.idleTimeout).`,
      });
    case 'maxDuration':
    case 'maxTokens':
    case 'maxCostUsd':
    case 'shared':
      return result.kind === 'completed' ? result : { kind: 'out-of-budget', budget: stopped };
    default: {
      const budget = result.kind === 'failed' && result.failure.kind === 'budget' && attempt.overBudget();
      return budget ? { kind: 'out-of-budget', budget } : result;
    }
  }
}

/** A cap that the spec wrote, and that cannot be measured, would never stop the run. A script spends nothing, whatever it reports. */
export function unmetered(
  { budgets }: Attempt,
  agent: AgentPlan,
  { usage, model }: Recorder,
): Reply | undefined {
  const blind =
    (budgets.demands('costUsd') && usage.costUsd === null) ||
    (budgets.demands('tokens') && usage.inputTokens === null);
  if (!blind || isStandIn(agent.runtime)) return undefined;
  const message =
    usage.inputTokens === null
      ? `${agent.runtime} did not report what it used, so the budget cannot be kept. Take the cap out of the spec.`
      : `No price is known for ${model}, so the budget cannot be kept. Give agent.price.`;
  return { kind: 'failed', failure: { kind: 'broken', message } };
}

// Reads a model's answer as JSON of a given shape. Anything doubtful is unreadable, and never guessed at.

export type ReadAnswer<T> = { ok: true; value: T } | { ok: false; reason: string };

/** The whole text, or the one fenced block that ends it. JSON in the middle of prose may be a quotation. */
export function readAnswer<T>(output: string, schema: object): ReadAnswer<T> {
  const text = output.trim();
  const fences = text.match(/^```/gm)?.length;
  const fenced = fences === 2 ? /^```(?:json)?\s*\n([\s\S]*)\n```(?![\s\S])/im.exec(text)?.[1] : undefined;
  const value = parseJson(fenced ?? text);
  if (value === undefined) return { ok: false, reason: text === '' ? 'it is empty' : 'it is not JSON' };
  const [error] = compileJsonSchema(schema)(value);
  return error === undefined ? { ok: true, value: value as T } : { ok: false, reason: error };
}
