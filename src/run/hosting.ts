/**
 * Where runs and their commits are kept. This is all that the rest of Pawl knows of a fleet: on one
 * machine everything is already here, so `oneMachine` has nothing to do, and src/fleet does the rest.
 */
import { dirname } from 'node:path';
import type { FleetWorker } from '../protocol/fleet.ts';
import type { Environment } from '../protocol/home.ts';
import type { Inputs, Plan } from '../spec/plan.ts';
import type { RunRecord, StartedRun, WorkspaceRecord } from './record.ts';

export type PlanUse =
  | { for: 'run'; inputs: Inputs; env: Environment; session?: string }
  | { for: 'loop'; env: Environment }
  | { for: 'rerun'; first: RunRecord };

export interface Prepared {
  plan: Plan;
  warnings: string[];
  startedFrom?: RunRecord['startedFrom'];
}

export interface Hosting {
  /** The workflows'. */
  taskQueue: string;
  /** Other machines take runs too, so a run has its worker's environment and never its shell's. */
  shared: boolean;
  workers(): Promise<FleetWorker[]>;
  /** Throws if nothing would take a run up. */
  checkReady(): Promise<void>;
  /** Makes a plan fit for whichever machine runs it. */
  prepare(plan: Plan, use: PlanUse): Promise<Prepared>;

  /** Whether the run's worktree, if it has one, is on this machine. */
  isHere(run: RunRecord): boolean;
  /** The run, with a git folder on this machine that holds its commits. */
  withCommits<Run extends RunRecord>(run: Run, env: Environment, wanted?: string): Promise<Run>;
  /** The working tree that it started from, if that is on this machine. */
  checkoutHere(run: RunRecord): string | null;
  /** The working tree that `pawl accept` merges into, which then has the run's commits. */
  acceptInto(run: StartedRun, cwd: string | undefined): Promise<string | null>;
  /** These two put the run's refs where any machine can reach them. Call them before the store names a commit. */
  shareBase(runId: string, workspace: WorkspaceRecord, env: Environment): Promise<WorkspaceRecord>;
  shareRef(
    run: StartedRun,
    env: Environment,
    ref: string,
    commit: string,
    mayWrite: () => Promise<void>,
  ): Promise<void>;
  /** Takes them away again, for a run that changed nothing. */
  dropRefs(run: StartedRun, env: Environment): Promise<void>;
  /** Takes all of them away, for a run that is forgotten. */
  forgetRefs(run: StartedRun, env: Environment): Promise<void>;

  /** For `PAWL_SPEC_DIR`. `fillSpecDir` makes it, for a `runDir` other than the run's own. */
  specDir(runDir: string, plan: Plan): string;
  fillSpecDir(runDir: string, run: StartedRun, plan: Plan, env: Environment): Promise<void>;
  /** Where the poll of a loop runs that was applied in `checkout`. */
  pollDirs(
    plan: Plan,
    checkout: string | null,
    env: Environment,
  ): Promise<{ checkout: string | null; specDir: string }>;
}

/** The task queue that only this home's worker polls. */
export function queueOf(homeId: string): string {
  return `pawl-${homeId}`;
}

export function oneMachine(homeId: string): Hosting {
  const nothing = async () => {};
  return {
    taskQueue: queueOf(homeId),
    shared: false,
    workers: async () => [],
    checkReady: nothing,
    prepare: async (plan) => ({ plan, warnings: [] }),
    isHere: ({ host }) => !host,
    withCommits: async (run) => run,
    checkoutHere: ({ workspace, startedFrom }) =>
      workspace?.checkout ?? (startedFrom?.home === homeId ? startedFrom.checkout : null),
    acceptInto: async ({ workspace }) => workspace.checkout,
    shareBase: async (_, workspace) => workspace,
    shareRef: (_run, _env, _ref, _commit, mayWrite) => mayWrite(),
    dropRefs: nothing,
    forgetRefs: nothing,
    specDir: (_, { specPath }) => dirname(specPath),
    fillSpecDir: nothing,
    pollDirs: async ({ specPath }, checkout) => ({ checkout, specDir: dirname(specPath) }),
  };
}
