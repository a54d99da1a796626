/** One attempt at setup, a step or a gate: its scopes, and what it has spent. */

import { dirname } from 'node:path';
import type { Environment } from '../../protocol/home.ts';
import { type Failure, sumUsage, type Usage } from '../../protocol/outcomes.ts';
import type { SecretMask } from '../../protocol/secrets.ts';
import { cutEnd, oneLine, plainText } from '../../protocol/text.ts';
import type { Budget, Position, Result, RunState } from '../../protocol/workflow.ts';
import type { StartedRun } from '../../run/record.ts';
import { specEnvironment } from '../../spec/environment.ts';
import { inputVariable } from '../../spec/inputs.ts';
import type { Plan } from '../../spec/plan.ts';
import type { SessionRecord } from '../../store/sessions.ts';
import type { StepRecord } from '../../store/steps.ts';
import { maskOfRun, unsealInputs } from '../../system/run-secrets.ts';
import { type Child, type Launch, supervise } from '../../system/supervisor.ts';
import { firstTry } from '../../workflows/state.ts';
import { redirected } from '../redirect/variables.ts';
import { envFilesOf, reservedVariables } from '../sandbox/logins.ts';
import { confinerOf } from '../sandbox/machine.ts';
import { Sandbox, type Standing } from '../sandbox/sandbox.ts';
import { ownerOf, type Services } from '../services.ts';
import { type Workdir, Workspace } from '../workspace/workspace.ts';
import { Budgets } from './budgets.ts';
import { baseEnvironment } from './environment.ts';
import { Journal, type Write, type Writer } from './journal.ts';
import type { CommandScope } from './scope.ts';
import { Clock, Stopper } from './stopper.ts';

const MAX_LANE_WORDS = 4000;

export interface AttemptOptions {
  run: StartedRun;
  plan: Plan;
  step: StepRecord;
  signal: AbortSignal;
  writer: Writer;
  /** In place of the environment that the run was started with. */
  shellEnv?: Environment;
  /** Work in a throwaway worktree of this name, on no branch, and leave the run's own alone. */
  aside?: string;
}

export class Attempt implements CommandScope {
  readonly run: StartedRun;
  readonly plan: Plan;
  readonly step: StepRecord;
  readonly journal: Journal;
  readonly workspace: Workspace;
  readonly env: Environment;
  readonly shellEnv: Environment;
  readonly mask: SecretMask;
  readonly clock = new Clock();
  readonly signal: AbortSignal;
  /** The run's, this attempt's included. */
  usage: Usage;
  readonly budgets: Budgets;
  /** The conversations that it has held. */
  readonly sessions: SessionRecord[] = [];
  /** Written in one transaction with the attempt's result. */
  readonly finishing: Write[] = [];
  /** Work beside the attempt's own, which it waits for before it ends. None may reject. */
  readonly background: Promise<unknown>[] = [];
  /** Called when `usage` has changed, before the store is told. */
  onSpend?: () => void;
  /** One for each agent at work, with its lane. Called when what is left of the budgets has changed. */
  readonly keepers = new Map<() => void, Attempt>();
  private readonly specDir: string;
  private countedMs = 0;
  private executions = 0;
  private found?: Sandbox;

  constructor(
    readonly services: Services,
    { run, plan, step, signal, writer, shellEnv, aside }: AttemptOptions,
  ) {
    this.run = { ...run, inputs: unsealInputs(services.home, run.id, run.inputs) };
    this.mask = maskOfRun(services, run, plan, shellEnv);
    this.plan = plan;
    this.step = step;
    this.usage = run.usage;
    this.budgets = new Budgets(run, plan);
    const unrecordable = new AbortController();
    this.signal = AbortSignal.any([signal, unrecordable.signal]);
    this.journal = new Journal(writer, (error) => unrecordable.abort(error), this.mask);
    const base = baseEnvironment(services, run, shellEnv);
    this.shellEnv = base;
    this.workspace = new Workspace(services, run, plan, base, this.journal, aside);
    this.specDir = services.hosting.specDir(services.home.runDir(aside ?? run.id), plan);
    this.env = { ...base, ...specEnvironment(plan), ...this.variables() };
    // With it, the agent's code could read and change the memory of every repository.
    if (plan.memory.tokenEnv) delete this.env[plan.memory.tokenEnv];
    // These are Pawl's own business, and would let an agent start runs or speak for it.
    for (const name of [plan.trigger?.webhook?.secretEnv, ...plan.notify.map(({ webhookEnv }) => webhookEnv)])
      if (name) delete this.env[name];
  }

  get state(): RunState {
    return this.step.state;
  }

  get index(): number {
    return indexOf(this.state);
  }

  stopper<Reason extends string>(outer = this.signal): Stopper<Reason | 'maxDuration'> {
    const left = this.plan.stop.maxDurationMs - this.run.workedMs - this.clock.ms;
    return new Stopper<Reason | 'maxDuration'>(outer, this.clock).after(left, 'maxDuration');
  }

  /** Call before anything is spawned. Throws if the run is to be confined, and cannot be. */
  async findSandbox(): Promise<void> {
    const { services, workspace, shellEnv, specDir } = this;
    const confiner = await confinerOf(this.plan, services.home, shellEnv);
    const reserved = await reservedVariables(services.store, this.plan, this.run.parent);
    const envFiles = await envFilesOf(services.store, this.plan);
    this.found = new Sandbox(confiner, { services, workspace, shellEnv, specDir, reserved, envFiles });
    if (this.run.confinedBy !== confiner.said) this.journal.note({ confinedBy: confiner.said });
  }

  get sandbox(): Sandbox {
    if (!this.found) throw new Error('The sandbox has not been looked for.');
    return this.found;
  }

  spawn(workdir: Workdir, launch: Launch, signal: AbortSignal, standing: Standing): Child {
    // Were its `.git` deleted, git would go up from the worktree to a repository of the user's.
    const GIT_CEILING_DIRECTORIES = dirname(workdir.root);
    const env = {
      // What acts for the user must find no program of the agent's on its PATH.
      ...(standing.as === 'user' && this.state.turn > 0
        ? launch.env
        : redirected(launch.env, this.workspace.dir, workdir.root)),
      // Pawl may be installed inside the checkout, and is then not to be redirected.
      ...(launch.env.PAWL_BIN && { PAWL_BIN: launch.env.PAWL_BIN }),
      PAWL_WORKTREE: workdir.root,
      PWD: launch.cwd,
      GIT_CEILING_DIRECTORIES,
    };
    const confined = this.sandbox.confine(workdir, { ...launch, env }, standing);
    return supervise(ownerOf(this.services.home, this.run.id), confined, signal);
  }

  /** Stores the step as it now is, for the attempt that follows a crash. */
  saveStep(): Promise<void> {
    this.journal.write(({ run, steps }) => steps.save(run.id, this.step));
    return this.journal.flush();
  }

  /**
   * This attempt, as the step or gate `index` needs it to work at `position` beside others. Spend and the
   * journal are shared. It has its own checkouts and clock, and keeps its words whole. `stop` ends it early.
   */
  async lane(index: number, name: string, position: Position, stop: AbortSignal): Promise<Attempt> {
    const { state } = this;
    const tries = index === this.index ? state.tries : firstTry(position);
    const next = 'index' in state.next ? { ...state.next, index } : state.next;
    const id = `${this.step.lane ?? ''}-${index + 1}`;
    const lane: Attempt = Object.assign(Object.create(this), {
      step: {
        ...this.step,
        name,
        lane: id,
        sessionId: undefined,
        state: { ...state, next, position, tries },
      },
      env: { ...this.env, PAWL_STEP: name, PAWL_ATTEMPT: String(tries.attempt) },
      workspace: this.workspace.lane(id),
      clock: new Clock(),
      signal: AbortSignal.any([this.signal, stop]),
      spend: (more: Usage, by = lane) => this.spend(more, by),
      newExecutionId: () => this.newExecutionId(),
      brief: (text: string) => cutEnd(this.mask(text), MAX_LANE_WORDS),
    });
    await lane.findSandbox();
    return lane;
  }

  actAs({ name }: { name: string }): void {
    this.env.PAWL_STEP = name;
  }

  newExecutionId(): string {
    return `x${this.step.lease}.${++this.executions}`;
  }

  brief(text: string): string {
    const [first = '', ...rest] = this.mask(plainText(text)).trim().split('\n');
    this.journal.note({ detail: cutEnd(rest.join('\n').trim(), 2000) });
    return oneLine(first, 600);
  }

  /** `session` is the conversation that the next attempt can continue, and `resumed` says that this one did. */
  failed(
    failure: Failure,
    { position = this.state.position, session = null as string | null, resumed = false } = {},
  ): Result {
    return {
      kind: 'attempt-failed',
      failure: { ...failure, message: this.brief(failure.message) },
      position,
      session,
      resumed,
    };
  }

  spend(more: Usage, by: Attempt = this): void {
    this.usage = sumUsage([this.usage, more]);
    this.onSpend?.();
    const { reserve } = this.budgets;
    if (reserve.note(more) && !this.run.candidate) this.journal.write((tx) => reserve.save(tx, false));
    this.journal.write((tx) => tx.spend(more));
    this.noteCaps();
    // If a lane must make way, it is the one that has just reported. The others are in the middle of a request.
    for (const [keep, lane] of this.keepers) if (lane === by) keep();
    for (const keep of this.keepers.keys()) keep();
  }

  /** Learns what other runs have left of the budgets that this one shares. */
  async readCaps(): Promise<void> {
    if (this.noteCaps()) await this.journal.flush();
  }

  private noteCaps(): boolean {
    if (!this.budgets.isShared) return false;
    this.journal.write(async (tx) => {
      await this.budgets.read(tx);
      for (const keep of this.keepers.keys()) keep();
    });
    return true;
  }

  /** The budget for models that is spent, if one is, or whose rest the other lanes hold back. */
  overBudget(): Exclude<Budget, 'maxDuration'> | undefined {
    return this.budgets.spent(sumUsage([this.usage, this.budgets.reserve.beside(this)]))?.budget;
  }

  countTime(): void {
    const ms = Math.round(this.clock.ms) - this.countedMs;
    this.countedMs += ms;
    this.journal.write({ kind: 'worked', ms });
    this.noteCaps();
  }

  private variables(): Environment {
    const { item } = this.run;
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
      PAWL_BASE: this.workspace.base,
      PAWL_SPEC_DIR: this.specDir,
      PAWL_LAST_SUCCESS_COMMIT: this.run.lastSuccess?.commit ?? '',
      ...(item !== undefined && { PAWL_ITEM: typeof item === 'string' ? item : JSON.stringify(item) }),
    };
  }
}

export function indexOf({ next }: RunState): number {
  return 'index' in next ? next.index : 0;
}
