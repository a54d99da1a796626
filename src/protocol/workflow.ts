/**
 * What passes between the workflow and its activities, and so what Temporal's history holds:
 * decisions and references. Commands, prompts, output and secrets never appear here.
 */
import type { Failure, FinalState, LiveState } from './outcomes.ts';

/** The workflow's argument. A schedule could give the same. */
export interface RunStart {
  /** The digest of a stored plan. */
  plan: string;
  inputs: Record<string, string | number | boolean>;
  /** Set by continue-as-new. */
  carried?: { opened: OpenedRun; state: RunState };
}

export interface OpenedRun {
  policy: Policy;
  /** Where the run's other activities go. */
  taskQueue: string;
  /** Whether the namespace has Pawl's search attributes. */
  searchable: boolean;
}

export type OpenOutcome = ({ kind: 'opened'; position: Position } & OpenedRun) | Broken;

/** The part of a plan that decisions depend on. */
export interface Policy {
  loop: string;
  baseline: 'stop' | 'work';
  steps: StepPolicy[];
  gates: GatePolicy[];
  stop: { maxTurns: number; maxDurationMs: number; stallAfter: number };
}

export interface StepPolicy {
  name: string;
  session: 'resume' | 'fresh';
  retry: { maxRetriesPerStep: number; backoffMs: number };
}

export interface GatePolicy {
  name: string;
  level: number;
}

/** All that a worktree holds. */
export interface Position {
  commit: string;
  tree: string;
  /** The digest of the `.pawl-run` files; null when there are none. */
  files: string | null;
}

/** The record that a step starts from. It is stored with the step, and its size does not grow with the run. */
export interface RunState {
  /** How many outcomes came before. It names the step, so that a repeat finds the stored result. */
  serial: number;
  next: Action;
  /** 0 at the baseline. */
  turn: number;
  position: Position;
  tries: Tries;
  /** The conversation that each step continues, by the step's index. */
  sessions: Record<number, string>;
  /** The gates' answers: this turn's once its gates have begun, and the last turn's until then. */
  verdicts: Verdict[];
  /** Whether this turn's tree was seen before in the run. */
  treeSeen: boolean;
  /** Turns running without progress. */
  stalledTurns: number;
  /** What the agent said that it needs, if it wrote BLOCKED.md this turn. */
  blocked: string | null;
  spent: Spent;
}

/** The attempts at the current step. */
export interface Tries {
  /** Counts from 1, and rises whatever ended the last attempt. */
  attempt: number;
  /** How many attempts have spent a retry. */
  retries: number;
  /** Where the first attempt started. */
  from: Position;
  lastFailure: Failure | null;
}

export interface Spent {
  workedMs: number;
}

export type Work = { kind: 'setup' } | { kind: 'step'; index: number } | { kind: 'gate'; index: number };
export type Wait = { kind: 'wait'; ms: number; reason: string; state: LiveState; resume: Work };
export type Ending = { kind: 'end'; state: FinalState; reason: string };
export type Action = Work | Wait | Ending;

export interface Verdict {
  gate: number;
  passed: boolean;
  /** The commit that was checked. */
  commit: string;
  /** Whether this gate gave the same evidence in an earlier turn. */
  seen: boolean;
  /** The stored step that holds the evidence. */
  lease: number;
}

/** Setup or a gate cannot work as written. */
export type Broken = { kind: 'broken'; reason: string };

export type Result =
  | { kind: 'ready' }
  | { kind: 'worked'; position: Position; treeSeen: boolean; session: string | null; blocked: string | null }
  /** `session` is set when the next attempt can continue the conversation. */
  | { kind: 'attempt-failed'; failure: Failure; position: Position; session: string | null; resumed: boolean }
  | { kind: 'checked'; verdict: Verdict; position: Position }
  /** The run's working time ended in the middle of this step. */
  | { kind: 'out-of-time'; position: Position }
  | Broken;

/** What an activity returns: its result, and the run's totals from the store. */
export type StepOutcome = Result & { spent: Spent };
export type Outcome = StepOutcome | { kind: 'waited' };

export interface Finish {
  ending: Ending;
  /** Where to leave the branch. Null keeps whatever the worktree holds, unfinished work included. */
  position: Position | null;
}

export interface Activities {
  openRun(start: Pick<RunStart, 'plan' | 'inputs'>): Promise<OpenOutcome>;
  setUpWorkspace(state: RunState): Promise<StepOutcome>;
  runAgent(state: RunState): Promise<StepOutcome>;
  runGate(state: RunState): Promise<StepOutcome>;
  recordWait(wait: { state: LiveState; reason: string; until: number }): Promise<void>;
  finishRun(finish: Finish): Promise<void>;
}

/**
 * The types of an activity's failure after which it is simply called again. `Interrupted`: the
 * service stopped it on purpose, which costs nothing. `Lost`: it counts as a lost worker.
 */
export type Setback = 'Interrupted' | 'Lost';
export type SearchAttribute = 'PawlLoop' | 'PawlState';
