/** Small moves on a run's state, which the rules are written in. */
import type { FinalState } from '../protocol/outcomes.ts';
import type {
  Budget,
  Ground,
  Policy,
  Position,
  RunState,
  Sessions,
  Spent,
  Tries,
  Work,
} from '../protocol/workflow.ts';

export function initialState(position: Position, sessions: Sessions = {}): RunState {
  return {
    serial: 0,
    next: { kind: 'setup' },
    turn: 0,
    position,
    turnStart: position,
    tries: firstTry(position),
    sessions,
    resumeFailures: {},
    verdicts: [],
    treeSeen: true,
    rolledBack: false,
    stalledTurns: 0,
    sameEvidence: { digest: '', turns: 0 },
    best: null,
    settling: null,
    blocked: null,
    spent: { workedMs: 0, tokens: 0, costUsd: 0 },
    now: 0,
  };
}

export function begin(state: RunState, next: Work): RunState {
  return { ...state, next, tries: firstTry(state.position) };
}

/** Under a ratchet or `until` the branch ends on the best checkpoint, however the run ends. */
export function end(state: RunState, final: FinalState, reason: string): RunState {
  return {
    ...state,
    position: bestPosition(state) ?? state.position,
    next: { kind: 'end', state: final, reason },
  };
}

/** The `.pawl-run` files survive a rollback. */
export function backTo(state: RunState, { commit, tree }: Position): RunState {
  return { ...state, position: { commit, tree, files: state.position.files } };
}

/** Where a run that is stopped leaves its branch. Null: wherever the work has got to. */
export function bestPosition(state: RunState | undefined): Position | null {
  if (state?.ground && state.takeOver) return state.takeOver.position;
  return state?.best && !state.best.external
    ? backTo(state, state.best.floor ?? state.best.position).position
    : null;
}

/** Where the baseline is taken. */
export function baselineOf({ base, baseTree, given }: Ground): Position {
  return { commit: given?.commit ?? base, tree: given?.tree ?? baseTree, files: null };
}

export function spentBudget(
  { stop }: Policy,
  { workedMs, tokens, costUsd, shared }: Spent,
): Budget | undefined {
  if (costUsd >= (stop.maxCostUsd ?? Number.POSITIVE_INFINITY)) return 'maxCostUsd';
  if (tokens >= (stop.maxTokens ?? Number.POSITIVE_INFINITY)) return 'maxTokens';
  if (shared) return 'shared';
  return workedMs >= stop.maxDurationMs ? 'maxDuration' : undefined;
}

/** The step, gate, confirmation, worklist or delivery that the outcome in hand belongs to. */
export function current({ next }: RunState): Exclude<Work, { kind: 'setup' | 'race' }> {
  if ('index' in next || next.kind === 'confirm' || next.kind === 'items') return next;
  throw new Error(`An outcome came for ${next.kind}, which is no step or gate`);
}

export function currentIndex({ next }: RunState): number {
  if ('index' in next) return next.index;
  throw new Error(`An outcome came for ${next.kind}, which is in no list`);
}

export function at<T>(items: T[], index: number): T {
  const item = items[index];
  if (item === undefined) throw new Error(`The policy has no item ${index}`);
  return item;
}

export function firstTry(from: Position): Tries {
  return { attempt: 1, retries: 0, from, lastFailure: null, limit: { waits: 0, ms: 0 } };
}

/** Whether the conversation cannot go on, so that the next attempt needs a new one. */
export function isConversationLost({ kind }: { kind: string }): boolean {
  return kind === 'resume' || kind === 'context' || kind === 'rejected';
}
