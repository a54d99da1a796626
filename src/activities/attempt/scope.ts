/**
 * What code inside an attempt is given, from least to most. Take the first that will do. Only what
 * spends on a model, or ends a step, needs the whole `Attempt`.
 */

import type { Environment } from '../../protocol/home.ts';
import type { SecretMask } from '../../protocol/secrets.ts';
import type { RunState } from '../../protocol/workflow.ts';
import type { StartedRun } from '../../run/record.ts';
import type { Plan } from '../../spec/plan.ts';
import type { StepRecord } from '../../store/steps.ts';
import type { Child, Launch } from '../../system/supervisor.ts';
import type { Sandbox, Standing } from '../sandbox/sandbox.ts';
import type { Services } from '../services.ts';
import type { Workdir, Workspace } from '../workspace/workspace.ts';
import type { Journal } from './journal.ts';
import type { Clock, Stopper } from './stopper.ts';

/** Enough to look things up. */
export interface RunScope {
  readonly services: Services;
  /** As it was when the attempt began. */
  readonly run: StartedRun;
  readonly plan: Plan;
}

/** Enough to work on the step's files, and to record what happens. */
export interface StepScope extends RunScope {
  readonly step: StepRecord;
  readonly state: RunState;
  /** Of the step, gate or delivery, in the plan. */
  readonly index: number;
  readonly journal: Journal;
  readonly workspace: Workspace;
  /** For the spec's commands. */
  readonly env: Environment;
  /** That of the shell that started the run, or else the worker's. */
  readonly shellEnv: Environment;
  readonly mask: SecretMask;
  readonly sandbox: Sandbox;
  /** Aborts when the attempt must end without a result. */
  readonly signal: AbortSignal;
}

/** Enough to run commands, within the run's working time. */
export interface CommandScope extends StepScope {
  readonly clock: Clock;
  /** Stops with the attempt, and with `maxDuration` when the run's working time ends. Dispose of it. */
  stopper<Reason extends string>(outer?: AbortSignal): Stopper<Reason | 'maxDuration'>;
  /** Inside the sandbox. */
  spawn(workdir: Workdir, launch: Launch, signal: AbortSignal, standing: Standing): Child;
  newExecutionId(): string;
  /** The commands that follow are this gate's, although the attempt is not. */
  actAs(gate: { name: string }): void;
  /** The first line of `text`, for Temporal's history. The rest stays in the store, for the run's reason. */
  brief(text: string): string;
}
