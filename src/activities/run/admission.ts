/**
 * Whether a step that Temporal asks for may begin. It must be the one that the run's course leads
 * to. It then waits for whatever only a person can give: an answer, or leave to go on.
 */
import { PawlError } from '../../protocol/errors.ts';
import { oneLine } from '../../protocol/text.ts';
import type { Policy, RunState, StepOutcome, Work } from '../../protocol/workflow.ts';
import type { RunRecord } from '../../run/record.ts';
import type { StepRecord } from '../../store/steps.ts';
import type { RunTransaction } from '../../store/store.ts';
import type { Call, Services } from '../services.ts';
import { type Course, courseOf, isSameStep, NOT_BORNE_OUT } from './course.ts';

/** A step of this `kind`, from this `state`, as Temporal has it. */
export interface Claim {
  kind: Work['kind'];
  state: RunState;
}

type Admission<T> = { begun: T } | { refusal: StepOutcome };
/** Look again when the run has an event after that one or another answer, or at that time. */
type Waiting = { after: number; given?: string; until?: number };

const JUDGE = 4;
/** Or one sweep of Resets could spend what is left of the budget of every run in Temporal. */
const RECENT_MS = 3_600_000;
const LONGEST_WAIT_MS = 3_600_000;
const NOT_AN_ANSWER =
  'An answer came through Temporal, and counts for nothing. Answer with `pawl approve` or `pawl reject`.';

/** `begin` gets the store's own state, in the transaction that admits it. */
export async function admitStep<T>(
  { store }: Services,
  { runId, execution, signal }: Call,
  claim: Claim,
  begin: (tx: RunTransaction, state: RunState) => Promise<T>,
): Promise<Admission<T>> {
  for (let warned = false; ; ) {
    signal.throwIfAborted();
    const result = await store.change(runId, async (tx): Promise<Admission<T> | Waiting> => {
      const course = await courseOf(tx, tx.run, claim.state.serial);
      if (course?.state.next.kind !== claim.kind || !isSameStep(course.state, claim.state))
        throw new PawlError('forbidden', NOT_BORNE_OUT);
      const { state, question } = course;
      const waiting = (until?: number) => ({
        after: tx.run.lastEventId + tx.emitted.length,
        given: tx.run.approval?.given?.decision,
        until,
      });

      if (tx.run.cancelled && endOf(tx.run) === null) {
        const reason = 'A person cancelled the run.';
        return { refusal: { kind: 'over', state: 'cancelled', reason, spent: state.spent, now: Date.now() } };
      }
      if (question?.decision === null && !question.given && Date.now() < question.expiresAt) {
        const answered = claim.state.tries.answer?.decision !== 'expired';
        if (answered && !warned) tx.emit('loop.notice', { level: 'warning', message: NOT_AN_ANSWER });
        warned = true;
        return waiting(question.expiresAt);
      }
      const undone = await undoneBy(tx, course);
      const at = `${tx.run.lease}/${state.serial}`;
      const why = tx.run.allowed === at ? undefined : objectionTo(tx.run, course, undone);
      if (why || tx.run.held) {
        tx.apply({ kind: 'paused', execution, objection: why ? { at, why } : undefined });
        return waiting();
      }
      if (undone && tx.run.allowed !== at) tx.apply({ kind: 'redone', turns: turnsIn(undone) });
      return { begun: await begin(tx, state) };
    });
    if (!('after' in result)) return result;

    const { after, given, until = Number.POSITIVE_INFINITY } = result;
    const moved = async () => {
      const run = await store.runs.get(runId);
      return run?.lastEventId === after && run.approval?.given?.decision === given ? undefined : true;
    };
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), Math.min(until - Date.now(), LONGEST_WAIT_MS));
    await store
      .until(runId, moved, AbortSignal.any([signal, patience.signal]))
      .finally(() => clearTimeout(timer));
  }
}

/** When the run ended, unless it has begun a step since. */
function endOf({ revivedFrom, endedAt }: RunRecord): number | null {
  return revivedFrom ?? endedAt;
}

/** The steps that beginning here would discard. Undefined unless the run has gone back, as by a Reset. */
async function undoneBy({ run, steps }: RunTransaction, { state, question }: Course) {
  const latest = await steps.latest(run.id);
  const behind = latest && latest.state.serial + (latest.outcome ? 1 : 0) > state.serial;
  if (!behind && endOf(run) === null) return undefined;
  const undone = (await steps.since(run.id, state.turn)).filter((step) => step.state.serial >= state.serial);
  // The question was put again, and a person's new answer is their leave.
  const isAllowed = question?.given && undone.every(({ startedAt }) => startedAt < question.requestedAt);
  return isAllowed ? undefined : undone;
}

/** Why the run may not go on from here unless a person says so. */
function objectionTo(run: RunRecord, { policy, state }: Course, undone: StepRecord[] | undefined) {
  if (run.cancelled || run.state === 'cancelled') return 'it had been cancelled';
  const endedAt = endOf(run);
  if (endedAt !== null && run.successor) return `the rerun ${run.successor.id} has taken its work over`;
  if (endedAt !== null && Date.now() - endedAt > RECENT_MS) return 'it had ended over an hour ago';
  for (const step of undone ?? []) {
    const what = finalIn(run, policy, step);
    if (what) return `that would undo ${what} in turn ${step.state.turn}`;
  }
  const redone = (run.redone ?? 0) + (undone ? turnsIn(undone) : 0);
  const turns = redone + (state.next.kind === 'step' ? state.turn : 0);
  return redone > 0 && turns > policy.stop.maxTurns
    ? 'with those that were discarded, its turns would pass stop.maxTurns'
    : undefined;
}

/** What this step holds that must not be tried until it comes out otherwise. */
function finalIn({ rejection }: RunRecord, { gates }: Policy, step: StepRecord) {
  const {
    state: { next, tries },
    outcome,
    steering,
    name,
  } = step;
  // No step may hold it yet.
  if (rejection?.lease === step.lease) return `a rejection by ${oneLine(rejection.by, 200)}`;
  const failed = outcome?.kind === 'checked' && outcome.verdict.status === 'failed';
  if (tries.answer?.decision === 'rejected') return `a rejection by ${oneLine(tries.answer.by, 200)}`;
  if (steering?.length) return 'what a person told the agent';
  if (next.kind === 'deliver') return `the delivery ${name}`;
  if (next.kind === 'confirm' && (failed || outcome?.kind === 'over')) return 'a refusal to confirm the pass';
  if (next.kind === 'gate' && failed && gates[next.index]?.level === JUDGE) return `the verdict of ${name}`;
  return undefined;
}

/** Going back costs one at least, so that it cannot be done for ever. */
function turnsIn(undone: StepRecord[]): number {
  const worked = undone.filter(({ state }) => state.next.kind === 'step');
  return Math.max(1, new Set(worked.map(({ state }) => state.turn)).size);
}
