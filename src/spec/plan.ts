/**
 * A plan is a spec after compilation: plain JSON with every default filled in, every duration in
 * milliseconds, and the contents of the spec's own files included. It is stored by digest, and a
 * run takes its commands from the stored copy only.
 */
import type { Script } from './script.ts';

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
  /** A template. */
  goal: string;
  baseline: 'stop' | 'work';
  workspace: WorkspacePlan;
  /** What one turn does. */
  steps: StepPlan[];
  /** In the order they run. Names are unique. */
  gates: GatePlan[];
  stop: StopPlan;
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
}

export interface StepPlan {
  kind: 'agent';
  name: string;
  agent: AgentPlan;
  retry: RetryPlan;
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
  | { url: string; headers: Record<string, string> };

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

export interface RunGatePlan {
  kind: 'run';
  name: string;
  level: 1 | 2;
  run: string;
  timeoutMs: number;
}

export type GatePlan = RunGatePlan;

export interface StopPlan {
  maxTurns: number;
  maxDurationMs: number;
  /** How long a run waits for a usage limit to lift. */
  maxWaitMs: number;
  /** Input and output together. */
  maxTokens?: number;
  maxCostUsd?: number;
  stallAfter: number;
}
