/** One exchange with a runtime, within the agent's time limits, the run's budgets and its permissions. */

import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../protocol/home.ts';
import { mapValues } from '../../protocol/records.ts';
import type { Steering } from '../../run/record.ts';
import { RUNTIMES } from '../../runtimes/index.ts';
import type { Action, AttemptRequest, Permission, RuntimeEvent } from '../../runtimes/runtime.ts';
import { CAPABILITIES } from '../../spec/capabilities.ts';
import type { AgentPlan, McpServerPlan } from '../../spec/plan.ts';
import { CLASSIFIER_SCHEMA, classifierPrompt } from '../../spec/prompts/classifier.ts';
import type { SessionRecord } from '../../store/sessions.ts';
import { inTemporaryFolder } from '../../system/files.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { expandVariables } from '../attempt/environment.ts';
import type { StepScope } from '../attempt/scope.ts';
import { noteRefusal } from '../sandbox/refusals.ts';
import type { Workdir } from '../workspace/workspace.ts';
import { templateScope } from './briefing.ts';
import { Gatekeeper } from './gatekeeper.ts';
import { locateProgram } from './program.ts';
import { Recorder } from './recorder.ts';
import { type Reply, readAnswer, replyFor, type StopReason, unmetered } from './reply.ts';
import { archiveSession, newSession } from './session.ts';

export interface Exchange {
  agent: AgentPlan;
  prompt: string;
  /** What people said that the prompt has. */
  steering?: readonly Steering[];
  workdir: Workdir;
  /** Ends it early. Default: the attempt's. */
  signal?: AbortSignal;
  /** It is held while another waits for it, and shares that one's slot. */
  nested?: boolean;
}

const CLASSIFIER_TIMEOUT_MS = 120_000;

/** A conversation of one exchange. A lane that made way for the others begins again once they have ended, if they left anything. */
export async function consult(attempt: Attempt, exchange: Exchange): Promise<Reply> {
  const { budgets, step, journal } = attempt;
  let next = newSession(attempt, exchange.agent);
  for (;;) {
    const session = next;
    const reply = await converse(attempt, exchange, session).finally(() =>
      journal.write((tx) => archiveSession(tx, session)),
    );
    const mayGoOn = reply.kind === 'out-of-budget' && reply.budget !== 'maxDuration' && !exchange.nested;
    if (!mayGoOn || !step.lane || budgets.spent(attempt.usage)) return reply;
    // While the step still names the one that was stopped, a new one gets another id, and so spares its record.
    if (step.sessionId) next = newSession(attempt, exchange.agent);
    step.sessionId = undefined;
    await attempt.clock.pausedFor(budgets.reserve.released());
    attempt.signal.throwIfAborted();
  }
}

/** `session` is updated as the runtime reports. */
export function converse(attempt: Attempt, exchange: Exchange, session: SessionRecord): Promise<Reply> {
  const talk = () => exchangeWith(attempt, exchange, session);
  return exchange.nested ? talk() : inAgentSlot(attempt, talk);
}

async function exchangeWith(attempt: Attempt, exchange: Exchange, session: SessionRecord): Promise<Reply> {
  const { agent, prompt, workdir } = exchange;
  const located = locateProgram(
    agent,
    attempt.env,
    [attempt.run.workspace.checkout ?? [], workdir.root].flat(),
  );
  if ('problem' in located) return { kind: 'failed', failure: { kind: 'broken', message: located.problem } };
  const spent = attempt.overBudget();
  if (spent) return { kind: 'out-of-budget', budget: spent };

  const recorder = new Recorder(attempt, session, agent.price);
  recorder.begin(prompt);
  const { steering: messages } = exchange;
  if (messages) attempt.journal.write((tx) => tx.applyUpwards({ kind: 'steeringCarried', messages }));
  const stopper = attempt
    .stopper<StopReason>(exchange.signal)
    .after(agent.timeoutMs, 'timeout')
    .after(agent.idleTimeoutMs, 'idle');
  const { signal } = stopper;
  const { reserve } = attempt.budgets;
  const keepBudget = () => {
    const budget = attempt.overBudget();
    if (!budget) return;
    stopper.stop(budget);
    // At once, or the next lane would make way for this one too.
    reserve.release(attempt);
  };
  attempt.keepers.set(keepBudget, attempt);
  let denial = '';
  const gatekeeper = new Gatekeeper(attempt, {
    agent,
    root: workdir.root,
    sessionId: session.id,
    signal,
    // The answer would set off the agent's next request.
    classify: (action) => classify(attempt, { ...exchange, signal }, action).finally(keepBudget),
    onTooManyDenials: (reason) => {
      denial = reason;
      stopper.stop('denied');
    },
  });
  const refused = (output: string) =>
    noteRefusal(attempt, { tool: 'agent', workdir, standing: { agent }, output });
  const emit = (event: RuntimeEvent) => {
    recorder.record(event);
    if (event.type === 'denied')
      gatekeeper.noteRefusal(event.tool, event.summary, "The runtime's permission mode refused it.");
    if (event.type === 'tool-result' && event.ok) gatekeeper.noteProgress();
    if (event.type === 'tool-result' && !event.ok) refused(event.output);
    keepBudget();
    // Tokens that come with no cost will get none later, unless the program keeps the cap itself.
    const counted = recorder.usage.inputTokens !== null && !CAPABILITIES[agent.runtime].takesCostCap;
    if (counted && unmetered(attempt, agent, recorder)) stopper.stop('unmetered');
    // A long build prints nothing, and is not idle.
    if (recorder.callsInFlight > 0) stopper.never('idle');
    else stopper.after(agent.idleTimeoutMs, 'idle');
  };

  if (!exchange.nested) reserve.take(attempt);
  const result = await inScratchDir(attempt, (scratchDir) =>
    RUNTIMES[agent.runtime].run(
      { ...requestFor(attempt, exchange, session), program: located.program, scratchDir },
      {
        emit,
        signal,
        permit: (action) => gatekeeper.permit(action),
        spawn: (launch) => attempt.spawn(workdir, launch, signal, { agent, scratchDir }),
      },
    ),
  ).finally(() => {
    attempt.keepers.delete(keepBudget);
    if (!exchange.nested) reserve.release(attempt);
    stopper.stop('over');
    stopper.dispose();
    return gatekeeper.idle();
  });

  if (result.kind === 'failed') refused(result.failure.message);
  const due = result.kind === 'completed' || stopper.reason === 'unmetered';
  const reply =
    (due && unmetered(attempt, agent, recorder)) || replyFor(attempt, agent, result, stopper.reason, denial);
  const stopped = { kind: 'cancelled' as const, message: 'Pawl stopped the agent.' };
  recorder.end(
    reply.kind === 'completed'
      ? undefined
      : reply.kind === 'failed' && stopper.reason
        ? reply.failure
        : stopped,
  );
  attempt.signal.throwIfAborted();
  return reply;
}

/** The same runtime, read-only and in an empty folder, so that it sees the goal and the action and nothing that the agent wrote. */
async function classify(
  attempt: Attempt,
  { agent, workdir, signal }: Exchange,
  action: Action,
): Promise<Permission> {
  const { approvals: _, ...plain } = agent;
  const classifier = {
    ...plain,
    args: [],
    mcpServers: {},
    permissions: 'read-only' as const,
    timeoutMs: CLASSIFIER_TIMEOUT_MS,
  };
  const prompt = classifierPrompt(
    attempt.plan,
    { ...templateScope(attempt), steps: undefined },
    workdir.root,
    action,
  );
  const reply = await inScratchDir(attempt, (dir) =>
    consult(attempt, { agent: classifier, prompt, workdir: { root: dir, cwd: dir }, signal, nested: true }),
  );
  const answer =
    reply.kind === 'completed'
      ? readAnswer<{ decision: string; reason?: string }>(reply.output, CLASSIFIER_SCHEMA)
      : undefined;
  if (!answer?.ok)
    return { allowed: false, reason: 'The classifier gave no readable verdict, which denies.' };
  return {
    allowed: answer.value.decision === 'allow',
    reason: `The classifier said: ${answer.value.reason ?? answer.value.decision}`,
  };
}

async function inScratchDir<T>({ workspace }: StepScope, use: (dir: string) => Promise<T>): Promise<T> {
  mkdirSync(workspace.scratchDir, { recursive: true, mode: 0o700 });
  return inTemporaryFolder(join(workspace.scratchDir, 'agent-'), use);
}

// What an adapter is given for one exchange.

function requestFor(
  attempt: Attempt,
  exchange: Exchange,
  session: SessionRecord,
): Omit<AttemptRequest, 'program' | 'scratchDir'> {
  const { agent, prompt, workdir } = exchange;
  const { state, plan, usage, budgets } = attempt;
  // The spec's folder gives hidden gates away. Only a command may need it, to find its own script.
  const { PAWL_SPEC_DIR: _, ...withoutSpec } = attempt.env;
  const env = plan.heldOut.length > 0 && !agent.run?.includes('PAWL_SPEC_DIR') ? withoutSpec : attempt.env;
  const mcpServers = mapValues(agent.mcpServers, (server) => expandServer(server, env));
  return {
    agent: { ...agent, mcpServers },
    prompt,
    ...workdir,
    env: { ...env, GIT_CONFIG_GLOBAL: attempt.workspace.worktree.agent.globalSettings(env) },
    confined:
      attempt.sandbox.holds &&
      (plan.workspace.confine === 'off' || plan.workspace.confine?.network !== false),
    turn: state.turn,
    attempt: state.tries.attempt,
    thread: session.threadId ? { id: session.threadId, memo: session.memo, fork: session.fork } : undefined,
    // With a price of the spec's own, the program's idea of cost is not the run's.
    maxCostUsd: agent.price ? undefined : budgets.left(usage, 'costUsd'),
  };
}

function expandServer(server: McpServerPlan, env: Environment): McpServerPlan {
  const expand = (values: Environment) => mapValues(values, (value) => expandVariables(value, env));
  return 'url' in server
    ? { ...server, headers: expand(server.headers) }
    : { ...server, env: expand(server.env) };
}

/** Runs `work` once fewer than `PAWL_MAX_AGENTS` agents are running. The wait is no working time. */
async function inAgentSlot<T>(attempt: Attempt, work: () => Promise<T>): Promise<T> {
  const { agents } = attempt.services;
  const waits = agents.isFull;
  const say = (reason: string) => attempt.journal.write({ kind: 'doing', reason });
  if (waits) {
    say(`Waiting for one of ${agents.size} agents to finish (PAWL_MAX_AGENTS)`);
    attempt.journal.emit('loop.waiting', {
      reason: `Waiting for a free agent (PAWL_MAX_AGENTS is ${agents.size})`,
      until: Date.now(),
    });
  }
  await attempt.clock.pausedFor(agents.take(attempt.signal));
  try {
    if (waits) say(attempt.run.reason);
    await attempt.readCaps();
    return await work();
  } finally {
    agents.release();
  }
}
