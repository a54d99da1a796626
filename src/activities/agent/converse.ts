/** One exchange with a runtime, within the agent's time limits. */
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Failure } from '../../protocol/outcomes.ts';
import { RUNTIMES } from '../../runtimes/index.ts';
import type { AttemptResult, RuntimeEvent } from '../../runtimes/runtime.ts';
import { formatDuration } from '../../spec/duration.ts';
import type { AgentPlan } from '../../spec/plan.ts';
import type { SessionRecord } from '../../store/sessions.ts';
import type { Attempt } from '../attempt.ts';
import { Recorder } from './recorder.ts';

export interface Exchange {
  agent: AgentPlan;
  program: string;
  prompt: string;
  /** Updated as the runtime reports. */
  session: SessionRecord;
}

export type Reply = AttemptResult | { kind: 'out-of-time' };

export async function converse(
  attempt: Attempt,
  { agent, program, prompt, session }: Exchange,
): Promise<Reply> {
  const { workspace, state } = attempt;
  const scratchDir = join(attempt.services.home.runDir(attempt.run.id), 'scratch');
  const request = {
    agent,
    program,
    prompt,
    root: workspace.worktree.path,
    cwd: workspace.cwd(),
    env: attempt.env,
    scratchDir,
    turn: state.turn,
    attempt: state.tries.attempt,
    thread: session.threadId ? { id: session.threadId, memo: session.memo } : undefined,
  };
  mkdirSync(scratchDir, { recursive: true, mode: 0o700 });

  const recorder = new Recorder(attempt, session);
  const stopper = attempt
    .stopper<'timeout' | 'idle'>()
    .after(agent.timeoutMs, 'timeout')
    .after(agent.idleTimeoutMs, 'idle');
  const emit = (event: RuntimeEvent) => {
    recorder.record(event);
    // A long build prints nothing, and is not idle.
    if (recorder.callsInFlight > 0) stopper.never('idle');
    else stopper.after(agent.idleTimeoutMs, 'idle');
  };

  recorder.begin(prompt);
  let result: AttemptResult;
  try {
    const { signal } = stopper;
    result = await RUNTIMES[agent.runtime].run(request, {
      emit,
      permit: async () => ({ allowed: false, reason: 'Nobody is there to ask.' }),
      signal,
      spawn: (launch) => attempt.spawn(launch, signal),
    });
  } finally {
    stopper.dispose();
    rmSync(scratchDir, { recursive: true, force: true });
  }

  if (attempt.signal.aborted || stopper.reason === 'out-of-time') {
    recorder.end({ kind: 'cancelled', message: 'Pawl stopped the agent.' });
    attempt.signal.throwIfAborted();
    return { kind: 'out-of-time' };
  }
  if (stopper.reason) result = { kind: 'failed', failure: timeFailure(stopper.reason, agent) };
  recorder.end(result.kind === 'failed' ? result.failure : undefined);
  return result;
}

function timeFailure(kind: 'timeout' | 'idle', agent: AgentPlan): Failure {
  const message =
    kind === 'timeout'
      ? `The agent was still working after ${formatDuration(agent.timeoutMs)} (agent.timeout).`
      : `The agent was silent for ${formatDuration(agent.idleTimeoutMs)} (agent.idleTimeout).`;
  return { kind, message };
}
