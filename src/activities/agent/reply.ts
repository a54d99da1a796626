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
    default:
      return result.kind === 'failed' &&
        result.failure.kind === 'budget' &&
        attempt.caps.maxCostUsd !== undefined
        ? {
            kind: 'out-of-budget',
            budget: attempt.caps.maxCostUsd === attempt.plan.stop.maxCostUsd ? 'maxCostUsd' : 'shared',
          }
        : result;
  }
}

/** A cap that cannot be measured would never stop the run. A script spends nothing, whatever it reports. */
export function unmetered({ caps }: Attempt, agent: AgentPlan, { usage }: Recorder): Reply | undefined {
  const blind =
    (caps.maxCostUsd !== undefined && usage.costUsd === null) ||
    (caps.maxTokens !== undefined && usage.inputTokens === null);
  if (!blind || isStandIn(agent.runtime)) return undefined;
  const fix = usage.inputTokens === null ? 'Take the cap out of the spec.' : 'Give agent.price.';
  return {
    kind: 'failed',
    failure: {
      kind: 'broken',
      message: `${agent.runtime} did not report what it used, so the budget cannot be kept. ${fix}`,
    },
  };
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
