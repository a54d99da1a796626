/**
 * A plan is a spec after compilation: plain JSON with every default filled in, every duration in
 * milliseconds, and the contents of the spec's own files included. It is stored by digest, and a
 * run takes its commands from the stored copy only.
 */
import type { AgentPlan, RetryPlan } from './plan/agent.ts';
import type { GatePlan } from './plan/gate.ts';
import type { DeliveryPlan, NotifyPlan, TriggerPlan } from './plan/trigger.ts';

export type * from './plan/agent.ts';
export type * from './plan/gate.ts';
export * from './plan/parts.ts';
export type * from './plan/trigger.ts';

export interface Plan {
  format: 1;
  name: string;
  description?: string;
  /** Absolute path of the spec. Its folder is `PAWL_SPEC_DIR`. */
  specPath: string;
  inputs: Record<string, InputPlan>;
  env: Record<string, string>;
  /** Absolute. Only the path is here: the file holds secrets, and is read when a step starts. */
  envFile?: string;
  /** Absent: runs are started by hand only. */
  trigger?: TriggerPlan;
  /** A template. */
  goal: string;
  baseline: 'stop' | 'work';
  workspace: WorkspacePlan;
  /** The labels that a fleet's worker must have. */
  runsOn?: string[];
  /** Set for a fleet, whose workers lack the spec's folder. `specDir` is its path in the repository, if a command uses it. */
  portable?: { specDir?: string };
  /** What one turn does. */
  steps: StepPlan[];
  forEach?: ForEachPlan;
  /** In the order they run: by level, and as written within one. Names are unique. */
  gates: GatePlan[];
  /** Absent: on, with nothing added. */
  confirm?: ConfirmPlan | 'off';
  /**
   * Absolute paths that give hidden gates away: the spec itself and each `files` folder, and those
   * of its children. Empty without hidden gates.
   */
  heldOut: string[];
  stop: StopPlan;
  memory: MemoryPlan;
  /** After success, in order. Names are unique. */
  deliver: DeliveryPlan[];
  notify: NotifyPlan[];
}

export type InputValue = string | number | boolean;
export type Inputs = Record<string, InputValue>;

export interface InputPlan {
  type: 'string' | 'number' | 'boolean';
  /** An input without a default is required. */
  default?: InputValue;
  description?: string;
}

export interface WorkspacePlan {
  /**
   * A template that gives a URL, `none`, or a path (absolute, or relative to the spec). When the
   * spec names no repository, this is the folder that the spec was compiled in.
   */
  repo: string;
  /** A template that gives a ref. Absent: the working tree as it is. */
  base?: string;
  /** Normalised and inside the repository; `.` is its root. */
  dir: string;
  setup?: string;
  /** Paths or globs, inside the repository. */
  copy: string[];
  /** Globs, as `globMatcher` reads them, of paths that stay as they are in the base. */
  protect: string[];
  /** As `protect`, but new files may be added. */
  protectExisting: string[];
  /** When present, all else is protected. Empty protects everything. */
  allow?: string[];
  /** A program and its arguments, put before setup, steps and gates. Empty for none. */
  sandbox: string[];
}

export interface ConfirmPlan {
  /** Globs of more paths that count as checks. */
  checks: string[];
  /** Globs of checks that it is the goal to change. */
  mayChange: string[];
  /** In a replay: plays the second opinions that the run had. */
  agent?: AgentPlan;
}

interface StepBase {
  /** Unique, also apart from case, `_` and `-`. */
  name: string;
  /** A command. The step is skipped when it exits 1. */
  if?: string;
  retry: RetryPlan;
}

export interface AgentStepPlan extends StepBase {
  kind: 'agent';
  /** A template. */
  prompt?: string;
  agent: AgentPlan;
}

export interface RunStepPlan extends StepBase {
  kind: 'run';
  run: string;
  timeoutMs: number;
}

export interface LoopStepPlan extends StepBase {
  kind: 'loop';
  plan: Plan;
  /** Strings are templates. Rendered, they go through `resolveInputs`, which gives them their types. */
  inputs: Inputs;
}

export type StepPlan = AgentStepPlan | RunStepPlan | LoopStepPlan;

export interface ForEachPlan {
  /** `file` is from the repository's root. */
  source: { run: string } | { file: string };
  concurrency: number;
  separate: boolean;
}

export interface MemoryPlan {
  backend: 'off' | 'markdown' | 'sqlite' | 'hindsight';
  scope: 'loop' | 'repo';
  /** From the repository's root. */
  instructions: string[];
  maxChars: number;
  /** Absolute. Only for `markdown`. */
  dir?: string;
  /** These two only for `hindsight`. */
  url?: string;
  tokenEnv?: string;
}

export interface StopPlan {
  maxTurns: number;
  maxDurationMs: number;
  /** How long a run waits for a usage limit to lift. */
  maxWaitMs: number;
  /** Input and output together. */
  maxTokens?: number;
  maxCostUsd?: number;
  stallAfter: number;
  /** Turns running with the same evidence, whatever changed. At least 2. */
  sameFailureAfter?: number;
  /** Over all runs of the loop. */
  perDay?: { maxRuns?: number; maxCostUsd?: number };
  /** Triggered runs in a row that end failed, blocked, stalled or exhausted. */
  pauseAfterFailures: number;
}
