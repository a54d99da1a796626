/**
 * A plan is a spec after compilation: plain JSON with every default filled in, every duration in
 * milliseconds, and the contents of the spec's own files included. It is stored by digest, and a
 * run takes its commands from the stored copy only.
 */

import type { FinalState } from '../protocol/outcomes.ts';
import type { AgentPlan, RetryPlan } from './agent-plan.ts';
import { canBeReadOnly } from './capabilities.ts';
import type { Diagnostic } from './diagnostics.ts';
import { type GatePlan, readsOf } from './gates.ts';
import type { InputPlan, Inputs } from './inputs.ts';

export type * from './agent-plan.ts';
export type { PermissionMode, RuntimeName } from './capabilities.ts';
export type { GatePlan } from './gates.ts';
export type { InputPlan, Inputs, InputValue } from './inputs.ts';

export type Compiled =
  | { ok: true; plan: Plan; warnings: Diagnostic[] }
  | { ok: false; errors: Diagnostic[]; warnings: Diagnostic[] };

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

/** It may have several sources, or none. */
export interface TriggerPlan {
  schedule?: { cron: string } | { everyMs: number };
  timezone: string;
  /** Among ticks, or among events of one key. */
  overlap: 'skip' | 'queue' | 'replace' | 'allow';
  catchUpMs: number;
  /** `when`, `key` and the values of `inputs` are CEL. */
  webhook?: { secretEnv: string; when?: string; key?: string; inputs: Record<string, string> };
  /** `key` names a field of each item. */
  poll?: { run: string; everyMs: number; key?: string };
  after?: { loop: string; states: FinalState[] };
  /** A command. The run is a no-op when it exits 1. */
  if?: string;
}

/** `base`, `title`, `branch` and `into` are templates. An absent `base` or `into` is the run's base branch. */
export type DeliveryPlan = { name: string } & (
  | {
      kind: 'pullRequest';
      base?: string;
      remote: string;
      draft: boolean;
      title?: string;
      labels: string[];
      maxOpen?: number;
    }
  | { kind: 'push'; remote: string; branch?: string }
  | { kind: 'merge'; into?: string }
  | { kind: 'run'; run: string; timeoutMs: number }
);

/** It has exactly one of `webhookEnv` and `run`. */
export interface NotifyPlan {
  on: (FinalState | 'approval')[];
  webhookEnv?: string;
  run?: string;
}

/** The plan itself, then its children at any depth. */
export function plansOf(plan: Plan): Plan[] {
  return [plan, ...plan.steps.flatMap((step) => (step.kind === 'loop' ? plansOf(step.plan) : []))];
}

/** The agent of every agent step, in the order they run. Judges are not among them. */
export function agentsOf(plan: Plan): AgentPlan[] {
  return plan.steps.flatMap((step) => {
    if (step.kind === 'loop') return agentsOf(step.plan);
    return step.kind === 'agent' ? [step.agent] : [];
  });
}

export function judgesOf(plan: Plan): AgentPlan[] {
  return plansOf(plan).flatMap(({ gates }) => gates.flatMap((gate) => ('agent' in gate ? [gate.agent] : [])));
}

/** Undefined unless that step is an agent's. */
export function agentAt({ steps }: Plan, index: number): AgentPlan | undefined {
  const step = steps[index];
  return step?.kind === 'agent' ? step.agent : undefined;
}

/** The commands of the level 1 and 2 gates among these. */
export function commandsOf(gates: GatePlan[]): string[] {
  return gates.flatMap((gate) => (gate.level <= 2 && readsOf(gate).command) || []);
}

/** The gate by whose number turns are kept or rolled back. */
export function leadMetricOf({ gates }: Pick<Plan, 'gates'>): GatePlan<'metric'> | undefined {
  return gates.find((gate) => gate.kind === 'metric');
}

export function confirmOf({ confirm }: Plan): ConfirmPlan {
  return typeof confirm === 'object' ? confirm : { checks: [], mayChange: [] };
}

/** Who judges the doubts about a pass: the spec's judge, or else the loop's own agent if it can be kept read-only. */
export function secondOpinionOf(plan: Plan): AgentPlan | undefined {
  const given = confirmOf(plan).agent ?? plan.gates.find((gate) => gate.kind === 'judge')?.agent;
  if (given) return given;
  const maker = agentsOf(plan).findLast(({ runtime }) => canBeReadOnly(runtime));
  if (!maker) return undefined;
  // Only which model it is. The maker's other keys say what it may do.
  const { runtime, model, bin, price, timeoutMs, idleTimeoutMs } = maker;
  const reader = { args: [], mcpServers: {}, session: 'fresh' as const, permissions: 'read-only' as const };
  return { runtime, model, bin, price, timeoutMs, idleTimeoutMs, ...reader };
}
