/** What the store knows of a run. */
import type { Cause, Delivery, GateStatus, Run } from '../protocol/api.ts';
import { type FinalState, type LiveState, NO_USAGE, type Usage } from '../protocol/outcomes.ts';
import type { Position, RunOrder } from '../protocol/workflow.ts';
import { agentsOf, type Inputs, type Plan } from '../spec/plan.ts';
import type { ApprovalRecord } from './approvals.ts';
import type { ConfirmationRecord, DoubtLedger } from './confirmations.ts';
import type { SessionRecord } from './sessions.ts';
import type { Host } from './workers.ts';

export interface RunRecord {
  id: string;
  loop: string;
  /** The plan's digest. */
  plan: string;
  spec: string;
  inputs: Inputs;
  scripted: boolean;
  state: LiveState | FinalState;
  reason: string;
  /** What the last step had to say beyond the one line that went into Temporal's history. */
  detail?: string;
  /** A likely cause of failure, added to the reason if the run ends badly. */
  advice?: string;
  turn: number;
  maxTurns: number;
  /** Null until the base is known. */
  workspace: WorkspaceRecord | null;
  /** The checkpoint that the run reports. */
  position: Position | null;
  /** Each with the step that holds its evidence. */
  gates: (GateStatus & { lease?: number })[];
  /** The tests that each gate with a report had at the baseline. */
  baselineTests?: { gate: string; digest: string }[];
  /** Of the checkpoint that the run reports. */
  confirmation?: ConfirmationRecord;
  doubts?: DoubtLedger;
  /** A person follows it on a terminal. */
  attended?: boolean;
  /** The paths, not ignored, that `workspace.setup` wrote at the base. */
  setupWrote?: string[];
  /** The spec has no setup, and the install that Pawl detected failed at the base. */
  installFailed?: boolean;
  /** The checkpoint that each `wait` gate last ran its `start` for. */
  started: { gate: string; commit: string }[];
  approval: ApprovalRecord | null;
  denials: { running: number; total: number };
  health: SessionRecord['health'];
  /** What people have said that no finished step has heard yet. */
  steering: Steering[];
  pausing: boolean;
  lineage: Run['lineage'];
  trigger: Cause;
  /** `pawl loops trigger` started it. */
  onDemand?: boolean;
  parent: string | null;
  items: Run['items'];
  /** A worklist's work so far, and the child whose gates passed on it. */
  tip?: { commit: string; tree: string; child: string };
  /** Set for a child whose parent takes its work over. */
  absorbed?: boolean;
  item?: unknown;
  untrusted?: RunOrder['untrusted'];
  lastSuccess?: { at: string; commit: string };
  /** A brake stopped it before it began. */
  refused?: boolean;
  /** `commit` is what was delivered. */
  deliveries: (Delivery & { commit?: string })[];
  /** The branch that it pushes, where that is the branch of a run that it continues. */
  pushesAs?: string;
  /** For a rerun: the digest of the record that it started from. */
  restart?: string;
  reruns: string[];
  /** Includes `inherited`. */
  usage: Usage;
  /** What earlier runs of its lineage spent. */
  inherited: Usage;
  workedMs: number;
  startedAt: number;
  endedAt: number | null;
  /** Rises with each attempt. Only the holder of the newest may write for a step. */
  lease: number;
  /** An attempt began and has not ended, so it may have left processes behind. */
  busy: boolean;
  /** The Temporal execution that last wrote here. */
  execution?: string;
  /** It ended with work in its worktree that could not be committed. */
  uncommitted?: boolean;
  memory?: MemoryRecord;
  /** When `pawl accept` first took its changes. */
  acceptedAt?: number;
  /** In a fleet. */
  host?: Host;
  /** Set while it waits for a worker that fits. */
  unplacedSince?: number;
  /** In a fleet: the working tree that `pawl run` was called in, and the id of that machine's home. */
  startedFrom?: { home: string; checkout: string };
  /** What housekeeping has removed. */
  removed: { worktree?: boolean; branch?: boolean; output?: boolean };
  lastEventId: number;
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
  branch: string;
  base: string;
  baseTree: string;
  /** The branch that the base is the tip of, if any, and the remote that it was fetched from. */
  baseBranch?: { name: string; remote?: string };
  /** The digest of the repository's settings that say where a push goes, from before any agent ran. */
  pushSettings?: string;
  /** The base holds work that the user has not committed. */
  uncommitted: boolean;
  identity: { name: string; email: string };
}

export type StartedRun = RunRecord & { workspace: WorkspaceRecord };

export function isStarted(run: RunRecord): run is StartedRun {
  return run.workspace !== null;
}

/** It started as a registered loop's runs do, and not from a person's shell and working tree. */
export function isTriggered({ trigger, onDemand }: RunRecord): boolean {
  return trigger.kind !== 'manual' || onDemand === true;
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
