/** What an adapter is given for one exchange. */
import type { Environment } from '../../protocol/home.ts';
import type { AttemptRequest } from '../../runtimes/runtime.ts';
import type { McpServerPlan } from '../../spec/plan.ts';
import type { SessionRecord } from '../../store/sessions.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { expandVariables } from '../attempt/environment.ts';
import type { Exchange } from './converse.ts';

export function requestFor(
  attempt: Attempt,
  exchange: Exchange,
  session: SessionRecord,
): Omit<AttemptRequest, 'program' | 'scratchDir'> {
  const { agent, prompt, place } = exchange;
  const { state, plan, usage } = attempt;
  const { maxCostUsd } = attempt.caps;
  // The spec's folder gives hidden gates away. Only a command may need it, to find its own script.
  const { PAWL_SPEC_DIR: _, ...withoutSpec } = attempt.env;
  const env = plan.heldOut.length > 0 && !agent.run?.includes('PAWL_SPEC_DIR') ? withoutSpec : attempt.env;
  const mcpServers = Object.fromEntries(
    Object.entries(agent.mcpServers).map(([name, server]) => [name, expandServer(server, env)]),
  );
  return {
    agent: { ...agent, mcpServers },
    prompt,
    ...place,
    env,
    turn: state.turn,
    attempt: state.tries.attempt,
    thread: session.threadId ? { id: session.threadId, memo: session.memo, fork: session.fork } : undefined,
    // With a price of the spec's own, the program's idea of cost is not the run's.
    maxCostUsd: maxCostUsd === undefined || agent.price ? undefined : maxCostUsd - (usage.costUsd ?? 0),
  };
}

function expandServer(server: McpServerPlan, env: Environment): McpServerPlan {
  const expand = (values: Environment) =>
    Object.fromEntries(Object.entries(values).map(([name, value]) => [name, expandVariables(value, env)]));
  return 'url' in server
    ? { ...server, headers: expand(server.headers) }
    : { ...server, env: expand(server.env) };
}
