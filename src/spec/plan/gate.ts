/** The gates of a plan. */
import type { AgentPlan, RetryPlan } from './agent.ts';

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
  /** The JUnit or TAP file that the command writes, or a glob, from the repository's root. */
  report?: string;
  /** Tests that were red at the baseline may stay red. */
  knownFailures?: 'allow';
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
