/**
 * A plan is a spec after compilation: plain JSON with every default filled in, every duration in
 * milliseconds, and the contents of the spec's own files included. It is stored by digest, and a
 * run takes its commands from the stored copy only.
 */
import type { Script } from './script.ts';
import type { DeliveryPlan, NotifyPlan, TriggerPlan } from './trigger-plan.ts';

export { agentAt, agentsOf, judgesOf, plansOf } from './plan-parts.ts';
export type { DeliveryPlan, NotifyPlan, TriggerPlan };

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

export type RuntimeName = 'claude' | 'codex' | 'pi' | 'opencode' | 'acp' | 'command' | 'scripted';

export type PermissionMode = 'read-only' | 'workspace' | 'auto' | 'full';

export interface AgentPlan {
  runtime: RuntimeName;
  model?: string;
  /** As written: a program's name, an absolute path, or a path from the repository's root. */
  bin?: string;
  args: string[];
  /** For `command` and `acp`. */
  run?: string;
  /** For `scripted`: the script file, parsed. */
  script?: Script;
  session: 'resume' | 'fresh';
  permissions: PermissionMode;
  /** Never under `auto`. Under `read-only` and `full`, only `deny` counts. */
  approvals?: ApprovalsPlan;
  mcpServers: Record<string, McpServerPlan>;
  price?: PricePlan;
  timeoutMs: number;
  idleTimeoutMs: number;
}

export interface ApprovalsPlan {
  /** Rules as written. Each of them parses. */
  allow: string[];
  deny: string[];
  otherwise: 'deny' | 'ask' | 'classify';
  /** How long `ask` waits for a person. */
  timeoutMs: number;
}

/** In a stored plan, the values of `env` and `headers` still hold their `${VAR}`. An adapter gets them expanded. */
export type McpServerPlan =
  | { command: string; args: string[]; env: Record<string, string> }
  | {
      url: string;
      headers: Record<string, string>;
      /** For Pawl's own tools: the step goes on without them if the agent cannot take or reach them. */
      optional?: true;
    };

/** USD for a million tokens. */
export interface PricePlan {
  input: number;
  cachedInput: number;
  output: number;
}

export interface RetryPlan {
  maxRetriesPerStep: number;
  maxResumeFailuresPerStep: number;
  sessionRiskWindowMs: number;
  backoffMs: number;
}

interface GateBase {
  name: string;
  /** A command. The gate is skipped when it exits 1. */
  if?: string;
  timeoutMs: number;
}

/** Where a gate's command runs, and what the agent learns of it. */
export interface Isolation {
  /** In a clean checkout of the checkpoint. Always true for a hidden gate. */
  fresh: boolean;
  /** The agent learns only whether it passed. */
  hidden: boolean;
  /** Only when hidden: laid over the clean checkout, by path from the repository's root. */
  files?: Record<string, { base64: string; executable: boolean }>;
}

export interface RunGatePlan extends GateBase, Isolation {
  kind: 'run';
  level: 1 | 2;
  run: string;
  /** It must pass this many times running. */
  repeat: number;
  /** The JUnit or TAP file that the command writes, from the repository's root. */
  report?: string;
  onFail: 'feedback' | 'revert';
}

/** The first of these in a plan is the one that is improved. */
export interface MetricGatePlan extends GateBase, Isolation {
  kind: 'metric';
  level: 1;
  run: string;
  direction: 'min' | 'max';
  target?: number;
  /** `5%` is an amount of 5. */
  minGain: { amount: number; percent: boolean };
  samples: number;
}

export interface DiffGatePlan extends GateBase {
  kind: 'diff';
  level: 2;
  /** Globs. Each must match a change. */
  touches: string[];
  maxFiles?: number;
  maxLines?: number;
}

export interface FileGatePlan extends GateBase {
  kind: 'file';
  level: 2;
  /** From the repository's root. */
  file: string;
  /** A JSON Schema that `compileJsonSchema` accepts. */
  schema?: object | boolean;
}

export interface WaitGatePlan extends GateBase {
  kind: 'wait';
  level: 3;
  run: string;
  /** A command that runs once for each checkpoint, before the first poll. */
  start?: string;
  pendingExit: number[];
  everyMs: number;
}

/** Its `timeoutMs` is always its agent's. */
export interface JudgeGatePlan extends GateBase {
  kind: 'judge';
  level: 4;
  /** A template. */
  rubric: string;
  /** Always `fresh` and `read-only`. `command` and `scripted` cannot enforce the latter. */
  agent: AgentPlan;
  retry: RetryPlan;
}

export interface ApprovalGatePlan extends GateBase {
  kind: 'approval';
  level: 5;
  /** A template. */
  question: string;
}

export type GatePlan =
  | RunGatePlan
  | MetricGatePlan
  | DiffGatePlan
  | FileGatePlan
  | WaitGatePlan
  | JudgeGatePlan
  | ApprovalGatePlan;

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
