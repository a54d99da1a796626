/**
 * The frame around setup, every step and every gate. It takes a lease, ends what an earlier
 * attempt left running, counts working time, and stores the result before returning it, so that
 * a repeated call returns that result and runs nothing.
 */
import { dirname } from 'node:path';
import type { Environment } from '../protocol/home.ts';
import { createMask, type Mask } from '../protocol/secrets.ts';
import { cutEnd, oneLine, plainText } from '../protocol/text.ts';
import type { Result, RunState, StepOutcome } from '../protocol/workflow.ts';
import { inputVariable } from '../spec/inputs.ts';
import type { Plan } from '../spec/plan.ts';
import type { RunRecord, WorkspaceRecord } from '../store/runs.ts';
import type { StepRecord } from '../store/steps.ts';
import type { RunChange } from '../store/store.ts';
import { endMarked, ownerPrefix } from '../system/owners.ts';
import { type Child, type Launch, supervise } from '../system/supervisor.ts';
import { baseEnvironment, specEnvironment } from './environment.ts';
import { Journal } from './journal.ts';
import { type Call, ownerOf, type Services } from './services.ts';
import { Stopper } from './stopper.ts';
import { Workspace } from './workspace/workspace.ts';

/** How much working time a killed worker can leave uncounted. */
const CLOCK_MS = 5000;

export class Attempt {
  readonly journal: Journal;
  readonly workspace: Workspace;
  readonly env: Environment;
  readonly mask: Mask;
  /** Aborts when the attempt must end without a result. */
  readonly signal: AbortSignal;
  private readonly startedAt = performance.now();
  private countedMs = 0;
  private executions = 0;

  constructor(
    readonly services: Services,
    /** As it was when the attempt began. */
    readonly run: RunRecord & { workspace: WorkspaceRecord },
    readonly plan: Plan,
    readonly step: StepRecord,
    /** An earlier try at this very step, which a lost or stopped worker cut short. */
    readonly interrupted: StepRecord | undefined,
    signal: AbortSignal,
  ) {
    const unrecordable = new AbortController();
    this.signal = AbortSignal.any([signal, unrecordable.signal]);
    this.journal = new Journal(services.store, run.id, step.lease, (error) => unrecordable.abort(error));
    const base = baseEnvironment(services, run.id);
    this.workspace = new Workspace(services, run, plan, base, this.journal);
    this.env = { ...base, ...specEnvironment(plan), ...this.variables() };
    this.mask = createMask(this.env);
  }

  get state(): RunState {
    return this.step.state;
  }

  /** The index of the step or gate in the plan. */
  get index(): number {
    return indexOf(this.state);
  }

  /** Stops with the attempt, and with `out-of-time` when the run's working time ends. Dispose of it. */
  stopper<Reason extends string>(): Stopper<Reason | 'out-of-time'> {
    const left = this.plan.stop.maxDurationMs - this.run.workedMs - (performance.now() - this.startedAt);
    return new Stopper<Reason | 'out-of-time'>(this.signal).after(left, 'out-of-time');
  }

  spawn(launch: Launch, signal: AbortSignal): Child {
    return supervise(ownerOf(this.services.home, this.run.id), launch, signal);
  }

  newExecutionId(): string {
    return `x${this.step.lease}.${++this.executions}`;
  }

  /** The first line of `text`, for Temporal's history. The rest stays in the store, for the run's reason. */
  brief(text: string): string {
    const [first = '', ...rest] = plainText(this.mask(text)).trim().split('\n');
    this.journal.write(({ run }) => {
      run.detail = cutEnd(rest.join('\n').trim(), 2000);
    });
    return oneLine(first, 600);
  }

  countTime(): void {
    const ms = Math.round(performance.now() - this.startedAt) - this.countedMs;
    this.countedMs += ms;
    this.journal.write(({ run }) => {
      run.workedMs += ms;
    });
  }

  private variables(): Environment {
    const inputs = Object.entries(this.run.inputs).map(([name, value]) => [
      inputVariable(name),
      String(value),
    ]);
    return {
      ...Object.fromEntries(inputs),
      PAWL_RUN_ID: this.run.id,
      PAWL_TURN: String(this.state.turn),
      PAWL_STEP: this.step.name,
      PAWL_ATTEMPT: String(this.state.tries.attempt),
      PAWL_BASE: this.run.workspace.base,
      PAWL_SPEC_DIR: dirname(this.plan.specPath),
    };
  }
}

export async function performAttempt(
  services: Services,
  { runId, execution, signal }: Call,
  state: RunState,
  body: (attempt: Attempt) => Promise<Result>,
): Promise<StepOutcome> {
  const { store } = services;
  const found = await store.steps.atSerial(runId, state.serial);
  const earlier = found?.execution === execution ? found : undefined;
  if (earlier?.outcome) return earlier.outcome;
  signal.throwIfAborted();

  const { attempt, afterCrash } = await store.change(runId, async (change) => {
    const { run } = change;
    const { workspace } = run;
    if (!workspace) throw new Error(`The run ${runId} has no base to work from.`);
    const plan = await change.blobs.get<Plan>(run.plan);
    const afterCrash = takeLease(change);
    const step = {
      lease: run.lease,
      execution,
      state,
      name: nameOf(plan, state),
      startedAt: Date.now(),
      endedAt: null,
    };
    await change.steps.begin(runId, step);
    markRunning(change, describe(step));
    if (state.turn > run.turn) change.emit('loop.turn.started', { turn: state.turn });
    run.turn = state.turn;
    if (state.next.kind !== 'gate' || state.blocked === null) run.detail = undefined;
    return { attempt: new Attempt(services, { ...run, workspace }, plan, step, earlier, signal), afterCrash };
  });

  const { journal, step } = attempt;
  const clock = setInterval(() => attempt.countTime(), CLOCK_MS);
  let outcome: StepOutcome | undefined;
  try {
    if (afterCrash) await clearLeftovers(services, runId, attempt.workspace);
    const result = await body(attempt);
    attempt.countTime();
    journal.write(async ({ run, steps }) => {
      outcome = { ...result, spent: { workedMs: run.workedMs } };
      await steps.save(runId, { ...step, outcome, endedAt: Date.now() });
      run.busy = false;
    });
  } catch (error) {
    attempt.countTime();
    throw error;
  } finally {
    clearInterval(clock);
    await journal.flush();
  }
  return outcome as StepOutcome;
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
  const ended = await endMarked(ownerPrefix(ownerOf(home, runId)));
  if (ended > 0) log.warn({ runId, ended }, 'ended processes that an earlier attempt left behind');
  workspace?.clearLocks();
}

/** Also for a run that had ended, which a Reset in Temporal brings back. */
export function markRunning(change: RunChange, doing: string): void {
  const { run } = change;
  if (run.endedAt !== null) {
    const message =
      "The run was reset in Temporal. It carries on with the worker's environment, not its shell's.";
    change.emit('loop.notice', { level: 'warning', message });
    change.emit('run.state', { state: 'running' });
  }
  Object.assign(run, { state: 'running', reason: doing, endedAt: null });
}

function indexOf({ next }: RunState): number {
  return 'index' in next ? next.index : 0;
}

function nameOf(plan: Plan, state: RunState): string {
  const { kind } = state.next;
  return (kind === 'step' ? plan.steps : kind === 'gate' ? plan.gates : [])[indexOf(state)]?.name ?? kind;
}

function describe({ state, name }: StepRecord): string {
  if (state.next.kind === 'setup') return 'Setting up the worktree';
  return `${state.turn === 0 ? 'Baseline' : `Turn ${state.turn}`}: ${state.next.kind} ${name}`;
}
