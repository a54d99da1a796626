/** Where a run meets its memory: around each agent step, and at its end. Neither is an activity of its own. */
import { setImmediate } from 'node:timers/promises';
import { isStarted, type RunRecord } from '../../run/record.ts';
import { CAPABILITIES } from '../../spec/capabilities.ts';
import type { AgentPlan, McpServerPlan } from '../../spec/plan.ts';
import type { Remembered } from '../../spec/prompts/turn.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { Journal } from '../attempt/journal.ts';
import type { Services } from '../services.ts';
import { retainRace } from './race.ts';
import { remembered } from './recall.ts';
import { type End, retainTurns } from './retain.ts';
import { RunMemory } from './run-memory.ts';

const SERVER = 'pawl_memory';
const TOOL_RULES = ['retain', 'recall', 'reflect'].map((tool) => `mcp__${SERVER}__${tool}`);

/** Gives `work` the agent with memory's tools, and the text for its prompt. The turn before is retained meanwhile. */
export async function withMemory<T>(
  attempt: Attempt,
  agent: AgentPlan,
  work: (agent: AgentPlan, remembered: Remembered) => Promise<T>,
): Promise<T> {
  const { plan, state } = attempt;
  const memory = new RunMemory(attempt);
  const text = await remembered(attempt, memory);
  if (plan.memory.backend === 'off') return work(agent, text);

  const serve = async () => (await import('./tools.ts')).serveTools(memory, state.turn);
  const tools = takesTools(agent) ? await memory.spare(serve) : undefined;
  // The agent is started first.
  if (state.turn > 1 && !attempt.run.candidate)
    attempt.background.push(
      memory.spare(() => setImmediate().then(() => retainTurns(memory, state.turn - 1))),
    );
  try {
    return await work(tools ? withServer(agent, tools.server) : agent, text);
  } finally {
    tools?.close();
  }
}

/** Call while the run's environment is still there: without it, its secrets could not be told. */
export async function closeMemory(services: Services, run: RunRecord, journal: Journal, end: End) {
  const plan = await services.store.blobs.plan(run.plan);
  if (plan.memory.backend === 'off' || !isStarted(run) || run.candidate) return;
  if (run.turn === 0 && !run.candidates) return;
  const memory = new RunMemory({ services, run, plan, journal });
  memory.lastChance();
  if (run.candidates) await memory.spare(() => retainRace(services, run, end.succeeded));
  await memory.spare(() => retainTurns(memory, run.turn, end));
  await memory.spare(() => memory.ask((it) => it.consolidate(run.id, end.succeeded)));
  memory.note({ retained: { turn: run.turn, lease: run.lease } });
  await journal.flush();
}

/** Under `approvals` a read-only step is denied every tool that is not a read of files. */
function takesTools({ runtime, permissions, approvals, mcpServers }: AgentPlan): boolean {
  return CAPABILITIES[runtime].mcp && !(SERVER in mcpServers) && !(approvals && permissions === 'read-only');
}

/** The tools need nobody's leave, though a deny rule still forbids them. */
function withServer(agent: AgentPlan, server: McpServerPlan): AgentPlan {
  const { approvals, mcpServers } = agent;
  return {
    ...agent,
    mcpServers: { ...mcpServers, [SERVER]: server },
    ...(approvals && { approvals: { ...approvals, allow: [...approvals.allow, ...TOOL_RULES] } }),
  };
}
