/**
 * What passes between the workflow and its activities, and so what Temporal's history holds:
 * decisions and references. Commands, prompts, output and secrets never appear here.
 */

import type { Cause } from './api.ts';
import type { Opinion } from './confirmation.ts';
import type { Limit } from './limits.ts';
import type { Failure, FinalState } from './outcomes.ts';

/** The workflow's argument. It is there to be read: `openRun` goes by the copy in the store. */
export interface RunStart {
  /** The digest of a stored plan. */
  plan: string;
  inputs: Record<string, string | number | boolean>;
  /** A conversation begun in the agent's own CLI, which the first step forks. */
  thread?: string;
  /** The digest of a stored {@link RerunOrder}. */
  rerun?: string;
  /** The digest of a stored {@link RunOrder}. Absent when a person starts it. */
  order?: string;
  /** A person follows it on a terminal, and can be asked. */
  attended?: boolean;
  /** The folder below the repository's root that it was started in, when its commands run at the root. */
  calledIn?: string;
  /** Set by continue-as-new. */
  carried?: { opened: OpenedRun; state: RunState; paused: boolean };
}

/** Where an item stands in its checklist. */
export interface BoxPlace {
  /** From the repository's root. Absent if a command printed the list. */
  file?: string;
  /** Its first line, and how many boxes before it have the same. Together they find it again. */
  title: string;
  twin: number;
  /** Outermost first. */
  headings: string[];
  parents: string[];
  /** Other boxes are nested in it. */
  hasParts?: true;
}

/** What a trigger or a parent asks of a run. It is stored, so that a stranger's text stays out of the history. */
export interface RunOrder {
  trigger: Cause;
  inputs?: RunStart['inputs'];
  item?: unknown;
  box?: BoxPlace;
  /** Which of those came from outside. */
  untrusted?: { inputs: readonly string[]; item: boolean };
  /** The branch that was current when the loop was applied. */
  branch?: string;
  parent?: {
    id: string;
    base: { commit: string; tree: string };
    /** The parent takes the work over, so a child that ends well needs no branch or worktree. */
    absorbs: boolean;
    /** Set for one of a race. `onUsersOwn`: the base is the user's own code, which no agent has been in. */
    candidate?: { onUsersOwn: boolean };
    steering: readonly { text: string; by: string }[];
  };
}

export interface ChildStart {
  id: string;
  type: string;
  summary: string;
  start: RunStart;
}

/** Which run a rerun continues, and from where. */
export interface RerunOrder {
  of: string;
  /** The stored step. Null when that run ended before its first. */
  lease: number | null;
  /** Do that step anew, with all as it was before it. Otherwise go on from wherever it got to. */
  fork: boolean;
  /** For the next prompt. */
  steering?: { text: string; by: string; wholeTurn?: boolean };
  /** The doubts that a person vouches for, by their ids. */
  vouched?: Record<string, Opinion>;
  /** The work, merged onto a newer base. A conflict is the agent's to settle; otherwise the gates come next. */
  merged?: { position: Position; conflict: boolean };
  /** Set for a run that begins anew on the finished work of `of`. */
  continues?: Continuing;
}

export interface Continuing {
  /** Whether the base branch is merged first. Absent: only that of a pull request, and if it conflicts. */
  mergeBase?: boolean;
  /** Pawl started it, and no person. */
  unasked?: boolean;
  /** In place of the spec's for one run. */
  limits?: Limit[];
  /** The digest that the repository's settings for a push must still have. */
  pushSettings?: string;
}

/** What a run stands on once it has taken in the work of others. */
export interface Ground {
  /** The newest commit of the base branch that the work has. */
  base: string;
  baseTree: string;
  /** The base with what people committed to the run's branch, where that differs. The work is judged against it. */
  given?: { commit: string; tree: string };
  /** The last of those commits. */
  head?: string;
  /** The digest of the last merge, if it had conflicts. */
  conflict?: string;
  catchUps?: number;
}

/** Where a rerun takes up the work. */
export interface Restart {
  state: RunState;
  /** Set if the step that `state` names had finished. */
  outcome?: StepOutcome;
  /** The gates or the workspace are not the first run's, so its verdicts say nothing. */
  recheck: boolean;
}

export interface OpenedRun {
  policy: Policy;
  /** Where the run's other activities go. */
  taskQueue: string;
  /** Whether the namespace has Pawl's search attributes. */
  searchable: boolean;
}

/** All that a run's first state is made from. */
export interface Opening {
  policy: Policy;
  position: Position;
  sessions: Sessions;
  restart?: Restart;
  refusal?: Ending;
}

export type OpenOutcome = ({ kind: 'opened' } & Opening & OpenedRun) | Broken;

/** The part of a plan that decisions depend on. */
export interface Policy {
  loop: string;
  baseline: 'stop' | 'work';
  steps: StepPolicy[];
  /** In the order they run, which is by level, with the dear ones of `until` last. */
  gates: GatePolicy[];
  /** Set when the loop improves a metric: that gate's index, and whether it has a target. */
  ratchet?: { gate: number; target: boolean };
  /** Set when a pass is confirmed before the dearer gates are asked. `retry` is for the second opinion. */
  confirm?: { retry?: RetryPolicy; agents?: string[] };
  stop: StopPolicy;
  /** The work is outside git, so the files say nothing of it, and no turn can be undone. */
  external?: boolean;
  /** It works through a list of child runs, and takes no turn of its own. */
  worklist?: boolean;
  /** The labels of the agents that may make that list, if there are several. */
  listers?: string[];
  /** After the baseline it races child runs, and takes the winner's work over. */
  race?: boolean;
  deliveries?: { name: string; retry: RetryPolicy }[];
}

export interface StopPolicy {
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
}

export interface RetryPolicy {
  maxRetriesPerStep: number;
  maxResumeFailuresPerStep: number;
  sessionRiskWindowMs: number;
  backoffMs: number;
}

export interface StepPolicy {
  name: string;
  session: 'resume' | 'fresh';
  /** It waits for a person's yes. */
  asks?: boolean;
  /** The labels of its agents, if there are several. */
  agents?: string[];
  /** It runs at once with the step before it. */
  beside?: boolean;
  retry: RetryPolicy;
}

export interface GatePolicy {
  name: string;
  /** 1 and 2: commands and facts. 3: a wait. 4: a judge. 5: a person. */
  level: number;
  /** It says whether the work is done, and not whether a turn is sound. */
  until?: boolean;
  /** Its failure rolls the turn back. */
  revert?: boolean;
  /** It is asked at once with the gate before it, so its answer counts whatever that one says. */
  beside?: boolean;
  /** For a judge. */
  retry?: RetryPolicy;
  agents?: string[];
}

/** All that a worktree holds. */
export interface Position {
  commit: string;
  tree: string;
  /** The digest of the `.pawl-run` files; null when there are none. */
  files: string | null;
}

/** The conversation that each step continues, by the step's index. For a later agent of a list, its place follows. */
export type Sessions = Record<number | `${number}/${number}`, string>;

/** Where a list of agents stands. Agents are named by their place in it. */
export interface Roster {
  /** Their labels. */
  agents: string[];
  /** The one that has the work. */
  at: number;
  /** The one that finished the last turn. Absent: the first. */
  last?: number;
  out: Partial<Record<number, Absence>>;
  /** Set from a change of agent until the new one has had an attempt. */
  change?: { from: number; cause: string; detail?: string };
}

/** Why an agent stopped, and in which turn. */
export interface Absence {
  why: 'limit' | 'failure' | 'stall';
  turn: number;
  reason: string;
  /** For a limit: when to try again, and when it lifts, if the runtime said. */
  until?: number;
  resetAt?: number;
  needsPerson?: boolean;
}

/** The record that a step starts from. It is stored with the step, and its size does not grow with the run. */
export interface RunState {
  /** How many outcomes came before. It names the step, so that a repeat finds the stored result. */
  serial: number;
  next: Action;
  /** 0 at the baseline. */
  turn: number;
  position: Position;
  /** Where a rollback of this turn goes. */
  turnStart: Position;
  tries: Tries;
  sessions: Sessions;
  /** When each step's latest resumes failed. */
  resumeFailures: Record<keyof Sessions, number[]>;
  /** For each list of agents whose first has stopped at some time. */
  rosters?: Record<string, Roster>;
  /** The gates' answers: this turn's once its gates have begun, and the last turn's until then. */
  verdicts: Verdict[];
  /** Whether this turn's tree was seen before in the run. */
  treeSeen: boolean;
  /** Whether the turn that `verdicts` speak of was rolled back. */
  rolledBack: boolean;
  /** Turns running without progress. */
  stalledTurns: number;
  /** The last turn's evidence, and for how many turns running it has been that. */
  sameEvidence: { digest: string; turns: number };
  /** Under a ratchet, once the baseline is in. Under `until`, the last sound turn. */
  best: Best | null;
  /** Set while a ratchet without a target is being settled: how the run ends if a later gate refuses. */
  settling: Ending | null;
  /** What the agent said that it needs, if it cannot go on. */
  blocked: string | null;
  /** Why the agent found nothing to do, in the turn that `verdicts` speak of. That turn changed no file. */
  nothing?: string;
  /** The last turn to end did so without a person's yes to one of its `ask` steps, so no pass counts. */
  unapproved?: boolean;
  /** Work that a rerun takes over once it has a baseline of its own. Without a `step`, its gates come next. A `conflict` is incomplete until an agent has had it. */
  takeOver?: { turn: number; position: Position; step?: number; conflict?: boolean };
  /** At the last outcome, a person had said something in this turn that no prompt has had. */
  unheard?: boolean;
  /** Its work is that of the winner of a race. */
  won?: boolean;
  /** Absent while the run stands on the base that it was opened with. */
  ground?: Ground;
  /** Set once the gates have passed: the reason for the success that the deliveries lead to. */
  passed?: string;
  spent: Spent;
  /** The time of the last outcome. */
  now: number;
}

export interface Best {
  position: Position;
  verdicts: Verdict[];
  /** How many turns have improved the metric. */
  gains: number;
  /** The work is outside git. This is then only the mark to beat, and the run never goes back to it. */
  external?: boolean;
  /** Work that was taken over. Until a turn is kept, the branch goes back there and no further. */
  floor?: Position;
}

/** The attempts at the current step or gate. */
export interface Tries {
  /** Counts from 1, and rises whatever ended the last attempt. */
  attempt: number;
  /** How many attempts have spent a retry. */
  retries: number;
  /** Where the first attempt started. */
  from: Position;
  lastFailure: Failure | null;
  /** How often another agent has taken it over. */
  handOvers?: number;
  /** How often, and for how long in all, it has waited for a usage limit. */
  limit: { waits: number; ms: number };
  /** When a `wait` gate first found itself pending. */
  pendingSince?: number;
  /** The run that a `loop` step last started, and in which attempt. */
  child?: { id: string; attempt: number };
  /** What became of the approval that a gate asked for. */
  answer?: Answer | { approvalId: string; decision: 'expired' };
}

/** The argument of the update that answers an approval gate. */
export interface Answer {
  approvalId: string;
  /** The commit that the person was asked about. */
  checkpoint: string;
  decision: 'approved' | 'rejected';
  by: string;
  message?: string;
}

export interface Spent {
  workedMs: number;
  tokens: number;
  costUsd: number;
  /** Set when a budget that the policy lacks is spent, such as one shared with other runs: which one, as a sentence. */
  shared?: string;
}

export type Work =
  | { kind: 'setup' }
  | { kind: 'items' }
  | { kind: 'race' }
  | { kind: 'step'; index: number }
  | { kind: 'gate'; index: number }
  | { kind: 'confirm' }
  | { kind: 'deliver'; index: number };
export type Wait = {
  kind: 'wait';
  why: 'retry' | 'limit' | 'poll';
  ms: number;
  reason: string;
  resume: Work;
};
export type Ask = { kind: 'ask'; approvalId: string; expiresAt: number; resume: Work };
export type Ending = { kind: 'end'; state: FinalState; reason: string };
/** Why a run may not begin. */
export type Refusal = Omit<Ending, 'kind'>;
/** Start these children, and wait until any child of the run has ended. */
export type Delegate = { kind: 'delegate'; children: ChildStart[]; resume: Work };
export type Action = Work | Wait | Ask | Delegate | Ending;

export type GateStatusName = 'passed' | 'failed' | 'skipped';

export interface Verdict {
  /** The gate's index. Confirmation answers as a gate does, or else takes back the pass of one. */
  gate: number | 'confirm';
  status: GateStatusName;
  /** The commit that was checked. */
  commit: string;
  /** The same for the same evidence. */
  digest: string;
  /** Whether this gate gave that evidence in an earlier turn. */
  seen: boolean;
  /** The stored step that holds the evidence. */
  lease: number;
  /** For the ratchet's metric: it reached its target, or beat the best so far. */
  gain?: boolean;
  /** It fails only because nothing was made, which does not show that there is anything to do. */
  idle?: boolean;
  /** Pawl took a secret out of that commit's files, and no agent has had a turn since, or they have conflict markers. So no pass counts. */
  altered?: boolean;
}

/** Setup or a gate cannot work as written. */
export type Broken = { kind: 'broken'; reason: string };

export type Result =
  | { kind: 'ready'; position: Position }
  | {
      kind: 'worked';
      position: Position;
      treeSeen: boolean;
      session: string | null;
      blocked: string | null;
      nothing?: string;
      /** A person said no to an `ask` step. */
      rejected?: boolean;
    }
  /** `session` is set when the next attempt can continue the conversation; `resumed`, when this one did. */
  | { kind: 'attempt-failed'; failure: Failure; position: Position; session: string | null; resumed: boolean }
  | { kind: 'checked'; verdict: Verdict; position: Position }
  /** A `wait` gate has no answer yet. */
  | { kind: 'pending'; since: number; pollInMs: number }
  /** `position` is set if the question is about another than the state's. */
  | { kind: 'asking'; approvalId: string; expiresAt: number; position?: Position }
  /** `child` is the one that a `loop` step waits for. */
  | { kind: 'delegated'; children: ChildStart[]; position: Position; child?: string }
  /** A candidate has won the race, with this work. */
  | { kind: 'won'; turn: number; position: Position; sessions: Sessions; rosters?: RunState['rosters'] }
  | { kind: 'delivered' }
  /** The delivery is to be made of this position: the same files, in commits that are now signed. */
  | { kind: 'signed'; position: Position }
  /** The work is now at `position`, with that of others. The run takes a baseline on `ground`, and goes on from there. */
  | { kind: 'caught-up'; ground: Ground; position: Position }
  /** The run can go no further, or need not. */
  | { kind: 'over'; state: Exclude<FinalState, 'success'>; reason: string; position?: Position }
  /** Every item of the worklist has passed its gates. */
  | { kind: 'items-passed'; reason: string; position: Position }
  /** A budget ran out in the middle of this step. */
  | { kind: 'out-of-budget'; budget: Budget; position: Position }
  | Broken;

export type Budget = 'maxDuration' | 'maxTokens' | 'maxCostUsd' | 'shared';

/** What an activity returns: its result, the run's totals from the store, and the time. */
export type StepOutcome = Result & Pick<RunState, 'spent' | 'now' | 'unheard'>;
export type Outcome = StepOutcome | { kind: 'waited' } | { kind: 'answered'; answer: Answer | null };

export interface Finish {
  ending: Ending;
  /** Where to leave the branch. Null keeps whatever the worktree holds, unfinished work included. */
  position: Position | null;
  /** What the ending rests on. */
  verdicts?: Verdict[];
}

export interface Activities {
  openRun(start: Omit<RunStart, 'carried'>): Promise<OpenOutcome>;
  setUpWorkspace(state: RunState): Promise<StepOutcome>;
  runStep(state: RunState): Promise<StepOutcome>;
  runGate(state: RunState): Promise<StepOutcome>;
  confirmPass(state: RunState): Promise<StepOutcome>;
  advanceItems(state: RunState): Promise<StepOutcome>;
  advanceRace(state: RunState): Promise<StepOutcome>;
  deliver(state: RunState): Promise<StepOutcome>;
  recordWait(wait: Pick<Wait, 'why' | 'reason'> & { until: number }): Promise<void>;
  recordPause(): Promise<void>;
  finishRun(finish: Finish): Promise<void>;
  pollLoop(loop: string): Promise<{ items: number; fresh: number }>;
  lookAtPullRequest(): Promise<FollowStep>;
  actOnPullRequest(): Promise<FollowStep>;
}

/** What is next for a pull request. `label` is for Temporal's UI. */
export type FollowStep = { label: string } & ({ kind: 'act' | 'end' } | { kind: 'wait'; ms: number });

/**
 * The types of an activity's failure after which it is simply called again. `Interrupted`: the
 * service stopped it on purpose, which costs nothing. `Lost`: it counts as a lost worker.
 * `Unreachable`: the database or the remote is away, and is waited for. `Blocked`: it needs a person.
 */
export type Setback = 'Interrupted' | 'Lost' | 'Unreachable' | 'Blocked';
/** In the heartbeats of a call that took up the work of the one before, whose worker was therefore not lost. */
export type Heartbeat = 'CarriedOn';
export type SearchAttribute = 'PawlLoop' | 'PawlState';
export type PollWorkflow = 'pawlPoll';
export type FollowWorkflow = 'pawlFollow';

/** The answer to the query `standing`. Null before the run is opened. */
export type Standing = { paused: boolean; state: RunState } | null;
