/** The parts of a plan that say who takes a step, and how often it is tried. */

import type { ReplayAction } from '../protocol/bundle.ts';
import type { RetryPolicy } from '../protocol/workflow.ts';
import type { PermissionMode, RuntimeName } from './capabilities.ts';
import type { AgentSpec } from './schema/agent.ts';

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
  /** For the first of a list: the others, in order. */
  fallbacks?: AgentPlan[];
}

/** Each agent of its list, or itself alone. */
export function choicesOf({ fallbacks = [], ...first }: AgentPlan): AgentPlan[] {
  return [first, ...fallbacks];
}

export function listOf([first, ...fallbacks]: AgentPlan[]): AgentPlan {
  if (!first) throw new Error('An empty list of agents was not reported.');
  return fallbacks.length > 0 ? { ...first, fallbacks } : first;
}

/** The same change to each agent of its list. */
export function withEachChoice(agent: AgentPlan, change: (choice: AgentPlan) => AgentPlan): AgentPlan {
  return listOf(choicesOf(agent).map(change));
}

export function labelOf({ runtime, model }: { runtime: string; model?: string | null }): string {
  return model ? `${runtime} ${model}` : runtime;
}

/** What each agent of its list is called. Those that would be called alike get their place in it. */
export function labelsOf(agent: AgentPlan): string[] {
  const labels = choicesOf(agent).map(labelOf);
  const isShared = (label: string) => labels.indexOf(label) !== labels.lastIndexOf(label);
  return labels.map((label, at) => (isShared(label) ? `${label} (${at + 1})` : label));
}

export type ApprovalsPlan = Omit<NonNullable<AgentSpec['approvals']>, 'timeout'> & { timeoutMs: number };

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
export type PricePlan = Required<NonNullable<AgentSpec['price']>>;

export type RetryPlan = RetryPolicy;

/** The file that the `scripted` runtime plays in place of a model. */
export interface Script {
  /** Turn N plays entry N. Later turns play the last entry again. */
  turns: ScriptAction[][];
  /** Of a replay: what is played before the first turn. */
  baseline?: ScriptAction[];
}

/** Paths are from the repository's root. With `times`, only that many attempts of the turn fail at an `error`. */
export type ScriptAction = ReplayAction | { kind: 'run'; command: string } | { kind: 'delay'; ms: number };
