/**
 * A plan is a spec after compilation: plain JSON with every default filled in, every duration in
 * milliseconds, and the contents of the spec's own files included. It is stored by digest, and a
 * run takes its commands from the stored copy only.
 */

import type { FinalState } from '../protocol/outcomes.ts';
import type { StopPolicy } from '../protocol/workflow.ts';
import { type AgentPlan, choicesOf, listOf, type RetryPlan } from './agent-plan.ts';
import { canBeMetered, canBeReadOnly } from './capabilities.ts';
import type { Diagnostic } from './diagnostics.ts';
import { type GatePlan, readsOf } from './gates.ts';
import type { InputPlan, Inputs } from './inputs.ts';
import type { Schedule } from './schedule/cron.ts';
import type { Spec } from './schema/spec.ts';

export * from './agent-plan.ts';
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
  passEnv?: string[];
  /** Absent: runs are started by hand only. */
  trigger?: TriggerPlan;
  /** A template. */
  goal: string;
  /** For a run that continues another. */
  request?: Request;
  baseline: 'stop' | 'work';
  workspace: WorkspacePlan;
  /** The labels that a fleet's worker must have. */
  runsOn?: string[];
  /** Set for a fleet, whose workers lack the spec's folder. `specDir` is its path in the repository, if a command uses it. */
  portable?: { specDir?: string };
  /** What one turn does. */
  steps: StepPlan[];
  forEach?: ForEachPlan;
  /** For a race. `steps` are the first one's, until one has won. */
  candidates?: CandidatePlan[];
  /** In the order they run: by level, and as written within one, but the dear ones of `until` last. Names are unique. */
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

/**
 * `repo` and `base` are templates. When the spec names no repository, `repo` is the folder that the
 * spec was compiled in. An empty `allow` protects everything.
 */
export type WorkspacePlan = Omit<Spec['workspace'], 'sandbox'> & {
  repo: string;
  /** The user's own program and its arguments, in place of Pawl's sandbox. */
  sandbox: string[];
  /** For Pawl's sandbox. Absent: on, as it is. Paths are absolute, or start with `~`. */
  confine?: 'off' | { write: string[]; read: string[]; hide: string[]; network: boolean };
};

/** `agent` is for a replay, and plays the second opinions that the run had. */
export type ConfirmPlan = Extract<Spec['confirm'], object> & { agent?: AgentPlan };

interface StepBase {
  /** Unique, also apart from case, `_` and `-`. */
  name: string;
  /** A command. The step is skipped when it exits 1. */
  if?: string;
  /** The same for the steps of one `parallel`, which follow one another. */
  group?: number;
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
  credentials?: true;
}

export interface LoopStepPlan extends StepBase {
  kind: 'loop';
  plan: Plan;
  /** Strings are templates. Rendered, they go through `resolveInputs`, which gives them their types. */
  inputs: Inputs;
}

export interface AskStepPlan extends StepBase {
  kind: 'ask';
  /** A template. */
  question: string;
  timeoutMs: number;
}

export type StepPlan = AgentStepPlan | RunStepPlan | LoopStepPlan | AskStepPlan;

export interface CandidatePlan {
  label: string;
  steps: StepPlan[];
}

export interface ForEachPlan {
  /** `file` is from the repository's root, and `prompt` is a template. */
  source:
    | { run: string; sections?: string[] }
    | { file: string; sections?: string[] }
    | { prompt: string; schema?: object | boolean; agent: AgentPlan };
  concurrency: number;
  separate: boolean;
}

/** Its `dir` is absolute. */
export type MemoryPlan = Extract<Spec['memory'], object>;

export type Cap = 'maxCostUsd' | 'maxTokens';

/** Its caps are as the spec wrote them. See limits.ts for those that hold. */
export type StopPlan = Omit<StopPolicy, Cap> &
  Pick<Spec['stop'], Cap | 'perDay' | 'pauseAfterFailures'> & {
    /** Those that a rerun gave in place of a default. As that did, they let an agent work that cannot be measured. */
    lenient?: Cap[];
  };

/** It may have several sources, or none. */
export interface TriggerPlan
  extends Omit<NonNullable<Spec['trigger']>, 'schedule' | 'every' | 'catchUp' | 'poll'> {
  schedule?: Schedule;
  /** Absent: the latest missed tick runs, however old. */
  catchUpMs?: number;
  /** `key` names a field of each item. */
  poll?: { run: string; everyMs: number; key?: string };
}

/** `base`, `title`, `branch` and `into` are templates. An absent `base` or `into` is the run's base branch. */
export type DeliveryPlan = { name: string } & (
  | {
      kind: 'pullRequest';
      base?: string;
      remote: string;
      forge?: 'github' | 'gitlab' | 'gitea';
      draft: boolean;
      title?: string;
      labels: string[];
      maxOpen?: number;
      follow?: FollowPlan;
    }
  | { kind: 'push'; remote: string; branch?: string }
  | { kind: 'merge'; into?: string }
  | { kind: 'run'; run: string; timeoutMs: number }
);

/** For `merge` without `follow`, nothing starts a round. */
export interface FollowPlan {
  checks: boolean;
  reviews: boolean;
  conflicts: boolean;
  maxRounds: number;
  everyMs: number;
  forMs: number;
  merge?: 'squash' | 'merge' | 'rebase';
}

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

/** Every agent that may take a step, in the order they run. Judges are not among them. */
export function agentsOf(plan: Plan): AgentPlan[] {
  return stepListsOf(plan).flatMap(choicesOf);
}

/** The `agent` of each agent step, with its fallbacks. */
export function stepListsOf(plan: Plan): AgentPlan[] {
  return plan.steps.flatMap((step) => {
    if (step.kind === 'loop') return stepListsOf(step.plan);
    return step.kind === 'agent' ? [step.agent] : [];
  });
}

export function followOf({ deliver }: Plan): FollowPlan | undefined {
  return deliver.find((each) => each.kind === 'pullRequest')?.follow;
}

/** The agents that only read: judges, and any that makes a worklist. */
export function judgesOf(plan: Plan): AgentPlan[] {
  return judgeListsOf(plan).flatMap(choicesOf);
}

export function judgeListsOf(plan: Plan): AgentPlan[] {
  return plansOf(plan).flatMap(({ gates, forEach }) =>
    [...gates, ...(forEach ? [forEach.source] : [])].flatMap((each) => ('agent' in each ? [each.agent] : [])),
  );
}

/** It may call a model, and nothing that it spends can be counted. */
export function hasUnmeteredAgent(plan: Plan): boolean {
  return agentsOf(plan).some(({ runtime }) => !canBeMetered(runtime));
}

/** Undefined unless that step is an agent's. */
export function agentAt({ steps }: Plan, index: number): AgentPlan | undefined {
  const step = steps[index];
  return step?.kind === 'agent' ? step.agent : undefined;
}

/** The steps that run at once with that one, itself included. */
export function groupOf({ steps }: Pick<Plan, 'steps'>, index: number): { index: number; plan: StepPlan }[] {
  const group = steps[index]?.group;
  return steps.flatMap((plan, index) => (group !== undefined && plan.group === group ? { index, plan } : []));
}

/** The judges after that gate that are asked at once with it. */
export function judgesAfter(
  { gates }: Pick<Plan, 'gates'>,
  index: number,
): { index: number; plan: GatePlan }[] {
  const plan = gates[index + 1];
  if (gates[index]?.kind !== 'judge' || plan?.kind !== 'judge' || plan.until !== gates[index]?.until)
    return [];
  return [{ index: index + 1, plan }, ...judgesAfter({ gates }, index + 1)];
}

/** The commands of the level 1 and 2 gates among these. */
export function commandsOf(gates: GatePlan[]): string[] {
  return gates.flatMap((gate) => (gate.level <= 2 && readsOf(gate).command) || []);
}

/** The gate by whose number turns are kept or rolled back. */
export function leadMetricOf({ gates }: Pick<Plan, 'gates'>): GatePlan | undefined {
  const own = gates.filter(({ until }) => !until);
  return own.find((gate) => gate.kind === 'metric') ?? own.find(scaleOf);
}

/** For a gate that gives a number: which way is better, and what passes. */
export function scaleOf(
  gate: GatePlan | undefined,
): Pick<GatePlan<'metric'>, 'direction' | 'target'> | undefined {
  if (gate?.kind === 'metric') return gate;
  return gate?.kind === 'judge' ? gate.score : undefined;
}

export function confirmOf({ confirm }: Plan): ConfirmPlan {
  return typeof confirm === 'object' ? confirm : { checks: [], mayChange: [] };
}

/** Who judges the doubts about a pass: the spec's judge, or else the loop's own agent if it can be kept read-only. */
export function secondOpinionOf(plan: Plan): AgentPlan | undefined {
  const given = confirmOf(plan).agent ?? plan.gates.find((gate) => gate.kind === 'judge')?.agent;
  if (given) return given;
  const makers = stepListsOf(plan)
    .map((list) => choicesOf(list).filter(({ runtime }) => canBeReadOnly(runtime)))
    .findLast((able) => able.length > 0);
  return makers && listOf(makers.map(asJudge));
}

/** Only which model it is. The maker's other keys say what it may do. */
function asJudge({ runtime, model, bin, price, timeoutMs, idleTimeoutMs }: AgentPlan): AgentPlan {
  const reader = { args: [], mcpServers: {}, session: 'fresh' as const, permissions: 'read-only' as const };
  return { runtime, model, bin, price, timeoutMs, idleTimeoutMs, ...reader };
}

/** Its work is outside git, so the same files do not mean the same work. */
export function isExternal({ workspace }: Pick<Plan, 'workspace'>): boolean {
  return workspace.state === 'external';
}

/** Whether it leaves confining to Pawl's own sandbox. */
export function wantsSandbox({ workspace }: Plan): boolean {
  return workspace.sandbox.length === 0 && workspace.confine !== 'off';
}

/** What is asked beyond the goal. */
export interface Request {
  message: string;
  /** The messages of the runs before, oldest first. */
  earlier: string[];
  /** From outside. */
  evidence: { title: string; text: string }[];
}

/** Its child loops are asked the same. */
export function withRequest(plan: Plan, request: Request | undefined): Plan {
  if (!request) return plan;
  const steps = plan.steps.map((step) =>
    step.kind === 'loop' ? { ...step, plan: withRequest(step.plan, request) } : step,
  );
  return { ...plan, steps, request };
}

/** It has a prompt, or starts a run that has. */
export function canHear({ kind }: StepPlan): boolean {
  return kind === 'agent' || kind === 'loop';
}

export function hasChildren({ forEach, candidates, steps }: Plan): boolean {
  return Boolean(forEach ?? candidates) || steps.some(({ kind }) => kind === 'loop');
}
