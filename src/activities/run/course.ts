/**
 * A run's course by the store alone. Whoever reaches Temporal can make a workflow say anything, so
 * activities work out its state again: the same `decide`, over the plan's policy and the outcomes
 * and answers that Pawl itself has stored.
 */
import type { Answer, Finish, Ground, Opening, Policy, RunState } from '../../protocol/workflow.ts';
import { type ApprovalRecord, isStarted, limitsOfRun, type RunRecord } from '../../run/record.ts';
import type { Records } from '../../store/store.ts';
import { decide } from '../../workflows/decide.ts';
import { firstState } from '../../workflows/restart.ts';
import { bestPosition } from '../../workflows/state.ts';
import { policyOf } from './policy.ts';

export interface Course {
  policy: Policy;
  state: RunState;
  /** The question that was asked just before `state`. */
  question?: ApprovalRecord;
}

/** Where the run stands after `serial` outcomes, or as far towards that as the stored ones lead. */
export async function courseOf(
  records: Records,
  run: RunRecord,
  serial?: number,
): Promise<Course | undefined> {
  const opening = await openingOf(records, run);
  if (!opening) return undefined;
  const { policy } = opening;
  let state = firstState(opening);
  const last = await records.steps.latest(run.id, serial);
  // Those before it are a rerun's, from the run that it continues.
  if (last && last.state.serial >= state.serial)
    state = last.outcome ? decide(policy, last.state, last.outcome) : last.state;

  const { next } = state;
  if (state.serial === serial) return { policy, state };
  if (next.kind === 'wait' || next.kind === 'delegate')
    return { policy, state: decide(policy, state, { kind: 'waited' }) };
  if (next.kind !== 'ask') return { policy, state };
  const question = (await records.approvals.ofRun(run.id)).find(({ id }) => id === next.approvalId);
  return { policy, question, state: decide(policy, state, { kind: 'answered', answer: answerTo(question) }) };
}

/** Whether the workflow speaks of the same step. The words in two states may be those of two versions. */
export function isSameStep(own: RunState, claimed: RunState): boolean {
  const gist = ({ serial, turn, position, next }: RunState) =>
    JSON.stringify([serial, turn, position.commit, next.kind, 'index' in next && next.index]);
  return gist(own) === gist(claimed);
}

export const NOT_BORNE_OUT =
  "What Temporal holds of this run is not what Pawl's own record says, so Pawl did not act on it. " +
  'Something else may have written to Temporal. `pawl rerun` goes on from the record.';

export type Finishing = Finish & { ground?: Ground };

/** How the run ends. Temporal's word is enough to stop a run, and for nothing else. */
export async function finishOf(records: Records, run: RunRecord, { ending }: Finish): Promise<Finishing> {
  const state = (await courseOf(records, run))?.state;
  const isGood = ending.state === 'success' || ending.state === 'no-op';
  const stopped = (final: Finish['ending']['state'], reason: string): Finishing => ({
    ending: { kind: 'end', state: final, reason },
    position: bestPosition(state),
    ground: state?.ground,
  });
  if (isGood && (run.cancelled || run.state === 'cancelled'))
    return stopped('cancelled', 'A person cancelled the run.');
  if (state?.next.kind === 'end' && state.next.state === ending.state)
    return { ending: state.next, position: state.position, verdicts: state.verdicts, ground: state.ground };
  return ['cancelled', 'blocked', 'failed'].includes(ending.state)
    ? stopped(ending.state, String(ending.reason))
    : stopped('failed', NOT_BORNE_OUT);
}

/** What `openRun` told the workflow. Undefined until it has. */
export async function openingOf(records: Records, run: RunRecord): Promise<Opening | undefined> {
  const { starts, blobs, sessions } = records;
  const stored = await starts.opening(run.id);
  if (stored || !isStarted(run) || (await starts.get(run.id))) return stored;
  // It was opened by 0.1, which kept no opening and confirmed no pass.
  const plan = await blobs.plan(run.plan);
  const adopted = await sessions.get(`${run.id}.0`);
  return {
    policy: { ...policyOf(plan, limitsOfRun(run, plan)), confirm: undefined },
    position: { commit: run.workspace.base, tree: run.workspace.baseTree, files: null },
    sessions: adopted ? { 0: adopted.id } : {},
    restart: run.restart === undefined ? undefined : await blobs.get(run.restart),
    refusal: run.refused ? { kind: 'end', state: 'no-op', reason: 'A brake stopped the run.' } : undefined,
  };
}

/** Only the API gives an answer. Null if it has given none. */
function answerTo(question: ApprovalRecord | undefined): Answer | null {
  if (!question) return null;
  const { decision, by = '', message } = question.given ?? question;
  if (decision !== 'approved' && decision !== 'rejected') return null;
  return { approvalId: question.id, checkpoint: question.checkpoint, decision, by, message };
}
