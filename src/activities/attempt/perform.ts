/**
 * The frame around setup, every step and every gate. It takes a lease, ends what an earlier
 * attempt left running, counts working time, and stores the result before returning it, so that
 * a repeated call returns that result and runs nothing.
 */

import { tokensOf } from '../../protocol/outcomes.ts';
import type { Result, RunState, StepOutcome } from '../../protocol/workflow.ts';
import type { Plan } from '../../spec/plan.ts';
import { resolveApproval } from '../../store/asking.ts';
import { isStarted } from '../../store/runs.ts';
import type { StepRecord } from '../../store/steps.ts';
import type { RunChange } from '../../store/store.ts';
import { endMarked, ownerPrefix } from '../../system/owners.ts';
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
  { runId, execution, signal }: Call,
  state: RunState,
  body: (attempt: Attempt) => Promise<Result>,
): Promise<StepOutcome> {
  const { store } = services;
  const found = await store.steps.atSerial(runId, state.serial);
  const interrupted = found?.execution === execution ? found : undefined;
  if (interrupted?.outcome) return interrupted.outcome;
  signal.throwIfAborted();

  const { run, step, afterCrash, wasPaused } = await store.change(runId, (change) =>
    beginStep(change, execution, state, interrupted),
  );
  if (!isStarted(run)) throw new Error(`The run ${runId} has no base to work from.`);
  const plan = await store.blobs.plan(run.plan);
  const attempt = new Attempt(services, {
    run,
    plan,
    step,
    signal,
    writer: leasedWriter(store, run),
  });

  const { journal } = attempt;
  const ticker = setInterval(() => attempt.countTime(), CLOCK_MS);
  try {
    if (afterCrash) await clearLeftovers(services, runId, attempt.workspace);
    if (interrupted || wasPaused || Date.now() - state.now > IDLE_MS)
      await noticeEdits(attempt.workspace, state);
    const result = await body(attempt)
      .catch((error) => outOfTime(error, state))
      .finally(() => Promise.all(attempt.background).finally(() => attempt.countTime()));
    for (const write of attempt.finishing) journal.write(write);
    journal.write(async ({ run, steps }) => {
      const spent = {
        workedMs: run.workedMs,
        tokens: tokensOf(run.usage),
        costUsd: run.usage.costUsd ?? 0,
        shared: attempt.caps.spent,
      };
      step.endedAt = Date.now();
      step.outcome = { ...result, spent, now: step.endedAt };
      await steps.save(runId, step);
      run.busy = false;
    });
  } finally {
    clearInterval(ticker);
    await journal.flush().catch((error) => {
      void services.lateSpend.owe(runId, {
        lease: step.lease,
        usage: attempt.usage,
        sessions: attempt.sessions,
      });
      throw error;
    });
  }
  return step.outcome as StepOutcome;
}

function outOfTime(error: unknown, { position }: RunState): Result {
  if (error instanceof OutOfTime) return { kind: 'out-of-budget', budget: 'maxDuration', position };
  throw error;
}

async function beginStep(change: RunChange, execution: string, state: RunState, interrupted?: StepRecord) {
  const { run } = change;
  const afterCrash = takeLease(change);
  const wasPaused = run.state === 'paused';
  const name = nameOf(await change.blobs.plan(run.plan), state);
  // Were this attempt cut short too, what the last one got done would otherwise be forgotten.
  const { sessionId, agentDone, said, steering } = interrupted ?? {};
  const step: StepRecord = {
    lease: run.lease,
    execution,
    state,
    name,
    startedAt: Date.now(),
    endedAt: null,
    usage: run.usage,
    earlierSessionId: sessionId ?? interrupted?.earlierSessionId,
    ...(agentDone && { agentDone, said, steering }),
  };
  run.execution = execution;
  await change.steps.begin(run.id, step);

  const { answer, pendingSince } = state.tries;
  await resolveApproval(
    change,
    answer && answer.approvalId === run.approval?.id ? answer : { decision: 'expired' },
  );
  markLive(change, pendingSince === undefined ? 'running' : 'waiting', describe(step));
  if (state.turn > run.turn) change.emit('loop.turn.started', { turn: state.turn });
  run.turn = state.turn;
  // What a blocked agent said must last through that turn's gates.
  if (state.next.kind !== 'gate' || state.blocked === null) run.detail = undefined;
  return { run, step, afterCrash, wasPaused };
}

/** Returns whether the last holder never finished. */
export function takeLease({ run }: RunChange): boolean {
  const { busy } = run;
  run.lease += 1;
  run.busy = true;
  return busy;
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

/** Also for a run that had ended, which a Reset in Temporal brings back. */
export function markLive(change: RunChange, state: 'running' | 'waiting' | 'paused', reason: string): void {
  const { run } = change;
  if (run.endedAt !== null) {
    const message =
      "The run was reset in Temporal. It carries on with the worker's environment, not its shell's.";
    change.emit('loop.notice', { level: 'warning', message });
    change.emit('run.state', { state: 'running' });
  }
  Object.assign(run, { state, reason, endedAt: null, removed: { output: run.removed.output } });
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

function describe({ state, name }: StepRecord): string {
  if (state.next.kind === 'setup') return 'Setting up the worktree';
  if (state.next.kind === 'items') return 'Working through the items';
  if (state.next.kind === 'confirm') return `Turn ${state.turn}: confirming the pass`;
  if (state.next.kind === 'deliver') return `Delivering: ${name}`;
  return `${state.turn === 0 ? 'Baseline' : `Turn ${state.turn}`}: ${state.next.kind} ${name}`;
}
