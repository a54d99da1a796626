/**
 * The interface between Pawl and an agent program. An adapter plays one attempt at one step: it
 * starts the program, translates its wire format into {@link RuntimeEvent}s, and says how the
 * attempt ended. Timeouts, budgets, retries and checkpoints are the caller's business.
 */
import type { Failure, Usage } from '../protocol/outcomes.ts';
import type { AgentPlan } from '../spec/plan.ts';
import type { Child, Launch } from '../system/supervisor.ts';

export interface Runtime {
  /** Expected failures are returned, never thrown. No process of the attempt is left on return. */
  run(request: AttemptRequest, host: RuntimeHost): Promise<AttemptResult>;
  /** How to install the runtime's program, for when it is missing. */
  install?: string;
}

export interface AttemptRequest {
  agent: AgentPlan;
  /** Absolute path of the runtime's program; empty for a runtime that has none. */
  program: string;
  prompt: string;
  /** The worktree's root. */
  root: string;
  /** Where commands run: `root`, or `workspace.dir` below it. */
  cwd: string;
  /** The whole environment. An adapter never reads `process.env`. */
  env: Record<string, string>;
  /** A private folder for the adapter's own files, removed after the attempt. */
  scratchDir: string;
  /** Pawl's sandbox holds the program to `permissions`, and its commands may have the network. */
  confined?: boolean;
  turn: number;
  /** Counts from 1 within the step, and rises with every try, whatever ended the last one. */
  attempt: number;
  /** The conversation to continue. Absent: start a new one. */
  thread?: Thread;
  /** What is left of the run's money, for a program that takes a cap of its own. */
  maxCostUsd?: number;
}

export interface Thread {
  id: string;
  /** The last `memo` event of this conversation. */
  memo?: Memo;
  /** Continue in a copy, under a new id, and leave the conversation itself as it is. */
  fork?: boolean;
}

/** An adapter's own note about a conversation, such as the cumulative usage last reported. */
export type Memo = Record<string, string | number>;

export interface RuntimeHost {
  /** Report at once, as the program reports. Never throws. */
  emit(event: RuntimeEvent): void;
  /** Starts a process that ends, with all that it started, when it exits or `signal` aborts. */
  spawn(launch: Launch): Child;
  /** Whether the agent may do this. It can take as long as a person does. Never rejects. */
  permit(action: Action): Promise<Permission>;
  /** Aborts on cancellation, a timeout or a spent budget. The caller then knows why, and ignores the result's failure. */
  signal: AbortSignal;
}

/** Something that an agent asks leave to do. */
export interface Action {
  /** The runtime's own name for the tool. */
  tool: string;
  kind: 'read' | 'edit' | 'execute' | 'fetch' | 'other';
  /** For `execute`: the whole shell command. */
  command?: string;
  /** Absolute paths that it reads or changes. */
  paths?: string[];
  url?: string;
  /** The tool's input, without anything in it that is only the agent's prose, such as a description. */
  args: unknown;
}

export interface Permission {
  allowed: boolean;
  /** The agent is told this when it is denied. */
  reason: string;
  /** `permissions` refused it, and no rule or person did. That never ends a run. */
  byMode?: true;
}

/** A `messageId` or `callId` is unique only within its attempt. */
export type RuntimeEvent =
  /** The conversation's id is known, and a resumed one accepted. It may come again, to add the model. */
  | { type: 'thread'; id: string; model?: string }
  | { type: 'memo'; memo: Memo }
  /** Prose meant for the user, never the model's reasoning. One message may come in many pieces. */
  | { type: 'text'; messageId: string; text: string }
  | { type: 'text-end'; messageId: string }
  /** `summary` is one line for a person: the shell command, or the file's path. */
  | { type: 'tool-call'; callId: string; tool: string; args: unknown; summary: string }
  | { type: 'tool-result'; callId: string; ok: boolean; exitCode?: number; output: string }
  /** All that this attempt alone has used so far. It replaces the attempt's earlier figure. */
  | { type: 'usage'; usage: Usage }
  /** How full the conversation is, after a request. */
  | { type: 'context'; usedTokens: number; windowTokens?: number }
  | { type: 'compaction' }
  /** The program's own permission mode refused an action, without asking the host. That never ends a run. */
  | { type: 'denied'; tool: string; summary: string }
  /** Any other sign of life, which keeps the idle timeout away. */
  | { type: 'alive' };

export type AttemptResult = { kind: 'completed'; output: string } | { kind: 'failed'; failure: Failure };
