/**
 * A run has two accounts of itself. The workflow's `RunState` is what decisions need, and lives in
 * Temporal. This record is what people and later runs need, and lives in the store: where the run
 * stands, which checkpoint it reports, and what it has spent.
 *
 * Nothing assigns to a record. Activities and the engine name what has happened, as a `Change`, and
 * `applyChange` in apply.ts gives the next record and the events that tell of it, or refuses.
 * The store does that inside one transaction for each run, so a record and its events never
 * disagree, and any rule about a run's life can be tested without a database.
 *
 *   newRun ─► opened ─► attemptBegan ─► … ─► attemptEnded ─► finishing ─► ended
 *                            ▲                     │                        │
 *                            └── waited · paused ◄─┘        a Reset in Temporal revives it
 *
 * Each attempt, and the finish, takes a higher `lease`. The store refuses the writes of an older
 * one, which is how a worker that was given up for dead is kept from doing harm.
 */

import type { Acceptance, Approval, Cause, Delivery, GateStatus, Run } from '../protocol/api.ts';
import type { Confirmation, Opinion } from '../protocol/confirmation.ts';
import type { Limit } from '../protocol/limits.ts';
import { type FinalState, type LiveState, NO_USAGE, type Usage } from '../protocol/outcomes.ts';
import type { Answer, ChildStart, Continuing, Ground, Position, RunOrder } from '../protocol/workflow.ts';
import { limitsOf } from '../spec/limits.ts';
import { agentsOf, type Inputs, type Plan } from '../spec/plan.ts';

export type RunRecord = Readonly<Origin & Life & Work & Notes & Spend & InFleet>;

/** Fixed when the record is made, or when a rerun inherits. */
interface Origin {
  id: string;
  /** The plan's digest, which changes only to take on the agent of a race's winner. The next four repeat the plan, so that a list of runs loads none. */
  plan: string;
  loop: string;
  spec: string;
  scripted: boolean;
  maxTurns: number;
  /** On cost and tokens. A run from before there were defaults lacks them. */
  limits?: Limit[];
  inputs: Inputs;
  trigger: Cause;
  /** `pawl loops trigger` started it. */
  onDemand?: boolean;
  /** A person follows it on a terminal. */
  attended?: boolean;
  /** The folder below the repository's root that it was started in, when its commands run at the root. */
  calledIn?: string;
  /** For a run that no shell started: the PATH of the one that applied its loop. */
  searchPath?: string;
  parent: string | null;
  /** Set for a child whose parent takes its work over. */
  absorbed?: boolean;
  /** Set for one of a race. */
  candidate?: NonNullable<RunOrder['parent']>['candidate'];
  item?: unknown;
  box?: RunOrder['box'];
  untrusted?: RunOrder['untrusted'];
  lineage: Run['lineage'];
  /** Set for a run that goes on from a finished one, and for its reruns. */
  continues?: Continuing & {
    of: string;
    /** That run's local branch. */
    branch: string;
    /** The runs that its work comes from, oldest first. */
    kin: string[];
    /** When the first of them started. */
    since: number;
    /** The first of them, if it is a worklist. This run goes on as its last item, and must keep the others passing. */
    worklist?: string;
  };
  /** For a rerun: the digest of the record that it started from. */
  restart?: string;
  lastSuccess?: { at: string; commit: string };
  startedAt: number;
}

interface Life {
  state: LiveState | FinalState;
  reason: string;
  turn: number;
  /** Rises with each attempt. Only the holder of the newest may write for a step. */
  lease: number;
  /** An attempt began and has not ended, so it may have left processes behind. */
  busy: boolean;
  /** Temporal's id for the execution of the workflow that last wrote here. */
  execution?: string;
  /** The question that is open. */
  approval: ApprovalRecord | null;
  /** What people have said that no finished step has heard yet. A worklist keeps all, for its later items. */
  steering: readonly Steering[];
  pausing: boolean;
  /** A person cut an attempt short, and none has ended since. */
  interrupted?: boolean;
  /** A person has paused it, and has not resumed it. */
  held?: boolean;
  /** It was cancelled, and nobody has resumed it or answered it since. */
  cancelled?: boolean;
  /** When it had ended, if it is live again and has begun no step since. */
  revivedFrom?: number;
  /** The latest question that a person said no to: who did, and the lease of the step that asked. */
  rejection?: { by: string; lease: number };
  /** After a Reset: the place where it waits for a person's leave, and the last where it was given. */
  objected?: string;
  allowed?: string;
  /** How many turns Resets have discarded since then. */
  redone?: number;
  /** A brake stopped it before it spent anything. */
  refused?: boolean;
  /** `stop.perDay` let it begin. */
  admitted?: boolean;
  endedAt: number | null;
  /** When its work first became the user's own. Until then its branch may be the only copy. */
  acceptedAt?: number;
  /** Absent in older records, where it was `accept`. */
  acceptedHow?: Acceptance['how'];
  reruns: string[];
  /** The latest run that goes on from it, unless that is a fork. It is noted before it starts, so that two cannot. */
  successor?: { id: string; at: number };
  /** What housekeeping has removed. */
  removed: Readonly<{ worktree?: boolean; branch?: boolean; output?: boolean }>;
  lastEventId: number;
}

interface Work {
  /** Null until the base is known. */
  workspace: WorkspaceRecord | null;
  /** The checkpoint that the run reports. `gates` and `confirmation` speak of it. */
  position: Position | null;
  gates: readonly GateRecord[];
  confirmation?: ConfirmationRecord;
  doubts?: DoubtLedger;
  items: Run['items'];
  /** A worklist's work so far, and the child whose gates passed on it. */
  tip?: { commit: string; tree: string; child: string };
  /** Once its race has begun. */
  candidates?: readonly CandidateRecord[];
  deliveries: readonly DeliveryRecord[];
  /** The branch that it pushes, where that is the branch of a run that it continues. */
  pushesAs?: string;
  /** The checkpoint that each `wait` gate last ran its `start` for. */
  started: readonly { gate: string; commit: string }[];
}

/** What one attempt leaves for a later one. No rule ties these to the rest. */
export interface Notes {
  /** What the last step had to say beyond the one line that went into Temporal's history. */
  detail?: string;
  /** A likely cause of failure, added to the reason if the run ends badly. */
  advice?: string;
  /** What the sandbox kept from the last command that failed on it. It takes the place of `advice`. */
  refusal?: string;
  /** What confined its last step, in words. */
  confinedBy?: string;
  /** The paths, not ignored, that `workspace.setup` wrote at the base. */
  setupWrote?: string[];
  /** The spec has no setup, and the install that Pawl detected failed at the base. */
  installFailed?: boolean;
  /** An item is blocked with no run of its own, since those that it depends on conflict. */
  itemConflict?: boolean;
  /** It ended with work in its worktree that could not be committed. */
  uncommitted?: boolean;
  /** Its branch on the remote, and what it or a run before it last pushed there. */
  pushed?: { remote: string; name: string; commit: string };
  /** The most that it has spent at once, and how many times that much its rivals in a race leave it. */
  reserve?: { stride: Usage; held: number };
  /** The answers of steps and judges that ran beside an earlier one, until their own step takes them. They are in blobs. */
  ahead?: Record<string, { digest: string; failed: boolean; name?: string }>;
  denials: { running: number; total: number };
  health: Run['health'];
  memory?: MemoryRecord;
}

interface Spend {
  /** Includes `inherited`, and what its children spent. */
  usage: Usage;
  /** What earlier runs of its lineage spent. */
  inherited: Usage;
  workedMs: number;
  /** That of the runs of a worklist's items, once it has seen them end. No budget counts it. */
  itemsWorkedMs?: number;
}

interface InFleet {
  host?: Host;
  /** Set while it waits for a worker that fits. */
  unplacedSince?: number;
  /** The working tree that `pawl run` was called in, and the id of that machine's home. */
  startedFrom?: { home: string; checkout: string };
}

export interface Host {
  id: string;
  name: string;
  /** Set once the worker has the run's commits. */
  worktree?: string;
  /** Another worker had the run before. */
  tookOver: boolean;
}

/** `lease` names the step that holds its evidence. */
export type GateRecord = GateStatus & { lease?: number };

export type CandidateRecord = NonNullable<Run['candidates']>[number] & { start?: ChildStart };

export function winnerOf({ candidates }: Pick<RunRecord, 'candidates'>): CandidateRecord | undefined {
  return candidates?.find(({ won }) => won);
}

/** For a run that goes on from `earlier`: the winner of its race keeps the work, if `plan` still has that candidate. */
export function withWinnerOf(earlier: RunRecord | undefined, plan: Plan): Plan {
  const won = earlier && winnerOf(earlier);
  return { ...plan, steps: (plan.candidates?.find(({ label }) => label === won?.label) ?? plan).steps };
}

/** `commit` is what was delivered. */
export type DeliveryRecord = Delivery & { commit?: string };

export interface ApprovalRecord extends Approval {
  /** The session whose events tell of it. */
  sessionId: string;
  /** The answer that the API has taken to a gate's question, until the run's next attempt records it. */
  given?: GivenAnswer;
}

export type GivenAnswer = Pick<Answer, 'decision' | 'by' | 'message'>;

export interface ConfirmationRecord extends Confirmation {
  tree: string;
  /** What must be the same, beside the tree, for it to hold again. */
  occasion?: string;
  /** The digest of each doubt's lines and output, by its id. */
  details?: string;
  /** The `approval` gate that was answered along with the doubts. */
  approved?: { gate: string; by: string; message?: string };
}

/** What has become of a run's doubts, by their ids. Reruns inherit it, and children what was accepted. */
export interface DoubtLedger {
  told: string[];
  accepted: Record<string, Opinion>;
}

export function acceptAll({ doubts }: Pick<Confirmation, 'doubts'>, by: Opinion): DoubtLedger['accepted'] {
  return Object.fromEntries(doubts.map(({ id, acceptedBy = by }) => [id, acceptedBy]));
}

/** A run's dealings with memory so far. Texts are in blobs, and named here by digest. */
export interface MemoryRecord {
  instructions?: string;
  /** What was last recalled, and for which evidence. */
  recall?: { evidence: string; lines: string | null };
  /** All that the agent has been shown, which must not be retained again. */
  shown?: string;
  /** The last step whose turn is retained. */
  retained?: { turn: number; lease: number };
  warned?: boolean;
  /** The backend gave no answer in time, and is left alone until then. */
  restUntil?: number;
}

export interface Steering {
  text: string;
  by: string;
  /** For each agent of the turn, and not only the next. */
  wholeTurn?: boolean;
  /** `new`: no turn has begun since it was said, so it is owed one. `carried`: a prompt has had it, here or in a child. */
  stage?: 'new' | 'carried';
}

export function isAmong(messages: readonly Steering[], { text, by }: Steering): boolean {
  return messages.some((each) => each.text === text && each.by === by);
}

/** For a child, whose agent is another. */
export function toldAgain({ stage, ...message }: Steering): Steering {
  return stage === 'new' ? { ...message, stage } : message;
}

export interface WorkspaceRecord {
  /** The same for every run on this repository, whichever worktree or clone it started from. */
  repository: string;
  /** The git folder that holds the objects and refs. */
  gitDir: string;
  /** In a fleet: where the checkpoints are pushed. `gitDir` is then the host's clone. */
  remote?: string;
  /** The user's checkout; null for a bare, cloned or scratch repository. */
  checkout: string | null;
  /** Set if anything is copied from it. It names only the files of variables and the folders of dependencies. */
  copied?: string[];
  branch: string;
  base: string;
  baseTree: string;
  given?: Ground['given'];
  /** Set once the base has moved: the one that the work began on. */
  original?: Pick<Ground, 'base' | 'baseTree'>;
  /** The branch that the base is the tip of, if any, and the remote that it was fetched from. `local` is the user's branch that it stands in for. */
  baseBranch?: { name: string; remote?: string; local?: string };
  /** For a base from the working tree: the branch that was checked out. */
  startedOn?: string;
  /** For a separate item that began on the work of others: that commit, and the worklist's base below it. */
  stacked?: { commit: string; on: string };
  /** The digest of the repository's settings that say where a push goes, from before any agent ran. */
  pushSettings?: string;
  /** The base holds work that the user has not committed. */
  uncommitted: boolean;
  /** `signing` is set if the run's commits are signed. */
  identity: {
    name: string;
    email: string;
    signing?: { format: string; program: string; key?: string; keyCommand?: string };
  };
}

/** Without `ground`, on the base that the work began on. */
export function standingOn(workspace: WorkspaceRecord, ground: Ground | undefined): WorkspaceRecord {
  const original = workspace.original ?? { base: workspace.base, baseTree: workspace.baseTree };
  if (!ground && !workspace.original) return workspace;
  const { base, baseTree, given }: Ground = ground ?? original;
  return { ...workspace, base, baseTree, given, original };
}

/** For other work in the same repository, which begins at that commit. */
export function basedOn(workspace: WorkspaceRecord, base: { commit: string; tree: string }): WorkspaceRecord {
  return { ...workspace, base: base.commit, baseTree: base.tree, given: undefined, original: undefined };
}

export type StartedRun = RunRecord & { workspace: WorkspaceRecord };

export function isStarted(run: RunRecord): run is StartedRun {
  return run.workspace !== null;
}

/** It started as a registered loop's runs do, and not from a person's shell and working tree. */
export function isTriggered({ trigger, onDemand }: RunRecord): boolean {
  return trigger.kind !== 'manual' || onDemand === true;
}

/** Where a person knows its repository to be. */
export function repoOf({ workspace }: RunRecord): string | null {
  return workspace && (workspace.remote ?? workspace.checkout ?? workspace.gitDir);
}

export function limitsOfRun({ limits }: RunRecord, plan: Plan): Limit[] {
  return limits ?? limitsOf(plan, { run: false, day: false });
}

/** No host of the fleet has its commits, so its `gitDir` is another machine's. */
export function neverArrived({ workspace, host }: RunRecord): boolean {
  return workspace?.remote !== undefined && !host?.worktree;
}

export function newRun(id: string, digest: string, plan: Plan, inputs: Inputs): RunRecord {
  return {
    id,
    loop: plan.name,
    plan: digest,
    spec: plan.specPath,
    inputs,
    scripted: agentsOf(plan).some(({ runtime }) => runtime === 'scripted'),
    state: 'running',
    reason: 'Finding the base',
    turn: 0,
    maxTurns: plan.stop.maxTurns,
    workspace: null,
    position: null,
    gates: plan.gates.map(({ name, level }) => ({ name, level, status: 'pending' })),
    started: [],
    approval: null,
    denials: { running: 0, total: 0 },
    health: 'normal',
    steering: [],
    pausing: false,
    lineage: [],
    trigger: { kind: 'manual' },
    parent: null,
    items: null,
    deliveries: (plan.forEach?.separate ? [] : plan.deliver).map(({ name }) => ({ name, status: 'pending' })),
    reruns: [],
    usage: NO_USAGE,
    inherited: NO_USAGE,
    workedMs: 0,
    startedAt: Date.now(),
    endedAt: null,
    lease: 0,
    busy: false,
    removed: {},
    lastEventId: 0,
  };
}
