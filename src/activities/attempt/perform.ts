/**
 * The frame around setup, every step and every gate. It takes a lease, ends what an earlier
 * attempt left running, counts working time, and stores the result before returning it, so that
 * a repeated call returns that result and runs nothing.
 */

import { tokensOf } from '../../protocol/outcomes.ts';
import type { Result, RunState, StepOutcome } from '../../protocol/workflow.ts';
import type { StartedRun } from '../../run/record.ts';
import { canHear, type Plan } from '../../spec/plan.ts';
import type { StepRecord } from '../../store/steps.ts';
import type { RunTransaction } from '../../store/store.ts';
import { endMarked, ownerPrefix } from '../../system/owners.ts';
import { handOverAt, labelAt, tookOverAt } from '../agent/choice.ts';
import { admitStep, type Claim } from '../run/admission.ts';
import { type Call, ownerOf, type Services } from '../services.ts';
import { noticeEdits } from '../workspace/edits.ts';
import { lookEnded } from '../workspace/look-ahead.ts';
import type { Workspace } from '../workspace/workspace.ts';
import { Attempt, indexOf } from './attempt.ts';
import { OutOfTime } from './command.ts';
import { leasedWriter } from './journal.ts';

/** How much working time a killed worker can leave uncounted. */
const CLOCK_MS = 5000;
/** A run that stood still for longer gave a person time to change its worktree. */
const IDLE_MS = 1000;

export async function performAttempt(
  services: Services,
  call: Call,
  claim: Claim,
  body: (attempt: Attempt) => Promise<Result>,
): Promise<StepOutcome> {
  const { store } = services;
  const { runId, execution, signal } = call;
  const found = await store.steps.atSerial(runId, claim.state.serial);
  const interrupted = found?.execution === execution ? found : undefined;
  if (interrupted?.outcome) return interrupted.outcome;

  const admission = await admitStep(services, call, claim, (tx, state) =>
    beginStep(tx, execution, state, interrupted),
  );
  if ('refusal' in admission) return admission.refusal;
  const { run, step, afterCrash, wasPaused } = admission.begun;
  const { state } = step;
  const plan = await store.blobs.plan(run.plan);
  const attempt = new Attempt(services, {
    run,
    plan,
    step,
    signal,
    writer: leasedWriter(store, run),
  });

  const { journal } = attempt;
  const debt = () => ({
    runId,
    lease: step.lease,
    usage: attempt.usage,
    sessions: attempt.sessions.map(({ id, threadId, memo }) => ({ id, threadId, memo })),
  });
  attempt.onSpend = () => services.lateSpend.note(debt());
  const ticker = setInterval(() => attempt.countTime(), CLOCK_MS);
  try {
    attempt.workspace.assertRepository();
    if (afterCrash) await clearLeftovers(services, runId, attempt.workspace);
    await attempt.findSandbox();
    if (interrupted || wasPaused || Date.now() - state.now > IDLE_MS)
      await noticeEdits(attempt.workspace, state);
    const result = await body(attempt)
      .catch((error) => outOfTime(error, state))
      .finally(() => Promise.all(attempt.background).finally(() => attempt.countTime()));
    for (const write of attempt.finishing) journal.write(write);
    journal.write(async ({ run, steps }) => {
      const over = attempt.budgets.spent(run.usage);
      const spent = {
        workedMs: run.workedMs,
        tokens: tokensOf(run.usage),
        costUsd: run.usage.costUsd ?? 0,
        shared: over?.budget === 'shared' ? over.sentence : undefined,
      };
      step.endedAt = Date.now();
      const unheard = run.steering.some(({ stage }) => stage === 'new') && plan.steps.some(canHear);
      step.outcome = { ...result, spent, now: step.endedAt, ...(unheard && { unheard }) };
      await steps.save(runId, step);
    });
    journal.write({ kind: 'attemptEnded' });
  } catch (error) {
    // It would be the cause of whatever failed.
    attempt.workspace.assertRepository();
    throw error;
  } finally {
    clearInterval(ticker);
    await journal.flush().catch((error) => {
      void services.lateSpend.owe(debt());
      throw error;
    });
    services.lateSpend.settle(debt());
  }
  return step.outcome as StepOutcome;
}

function outOfTime(error: unknown, { position }: RunState): Result {
  if (error instanceof OutOfTime) return { kind: 'out-of-budget', budget: 'maxDuration', position };
  throw error;
}

async function beginStep(tx: RunTransaction, execution: string, state: RunState, interrupted?: StepRecord) {
  const before = tx.run;
  const plan = await tx.blobs.plan(before.plan);
  const name = nameOf(plan, state);
  const run = tx.apply({ kind: 'attemptBegan', execution, state, name }) as StartedRun;
  // Were this attempt cut short too, what the last one got done would otherwise be forgotten.
  const { sessionId, agentDone, said, steering } = interrupted ?? {};
  const step: StepRecord = {
    lease: run.lease,
    execution,
    state,
    name,
    agent: labelAt(plan, state),
    tookOver: tookOverAt(state),
    startedAt: Date.now(),
    endedAt: null,
    usage: run.usage,
    earlierSessionId: sessionId ?? interrupted?.earlierSessionId,
    ...(agentDone && { agentDone, said, steering }),
  };
  await tx.steps.begin(run.id, step);
  const change = !interrupted && handOverAt(state);
  if (change) tx.emit('loop.agent.changed', { ...change, step: name });
  return { run, step, afterCrash: before.busy, wasPaused: before.state === 'paused' };
}

export async function clearLeftovers(
  { home, log }: Services,
  runId: string,
  workspace?: Workspace,
): Promise<void> {
  if (workspace) await lookEnded(workspace.worktree);
  const ended = await endMarked(ownerPrefix(ownerOf(home, runId)));
  if (ended > 0) log.warn({ runId, ended }, 'ended processes that an earlier attempt left behind');
  workspace?.clearLeftovers();
}

function nameOf(plan: Plan, state: RunState): string {
  const { kind } = state.next;
  const lists: Partial<Record<typeof kind, { name: string }[]>> = {
    step: plan.steps,
    gate: plan.gates,
    deliver: plan.deliver,
  };
  return lists[kind]?.[indexOf(state)]?.name ?? kind;
}
