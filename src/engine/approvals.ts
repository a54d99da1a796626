/** A person's answer to an approval gate, or to an agent that asks leave to act. */

import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError, WorkflowUpdateFailedError } from '@temporalio/client';
import type * as z from 'zod';
import type { Approval, answerRequestSchema, OpenApproval } from '../protocol/api.ts';
import { PawlError } from '../protocol/errors.ts';
import type { Answer } from '../protocol/workflow.ts';
import { describeClosure } from '../view/question.ts';
import { MESSAGES } from '../workflows/messages.ts';
import type { EngineContext } from './context.ts';
import { approvalOf, findRun, maskFor } from './runs.ts';

type Request = z.output<typeof answerRequestSchema>;

/** The store shows a question a moment before the workflow knows of it, or longer if the worker died just then. */
const PATIENCE_MS = 20_000;

export async function openApprovals({ store }: EngineContext): Promise<OpenApproval[]> {
  return (await store.runs.list({ live: true }))
    .flatMap(({ id, loop, approval }) => (approval ? { ...approvalOf(approval), runId: id, loop } : []))
    .sort((a, b) => a.requestedAt - b.requestedAt);
}

export async function approvalsOf(context: EngineContext, ref: string): Promise<Approval[]> {
  return (await context.store.approvals.ofRun((await findRun(context, ref)).id)).map(approvalOf);
}

export async function answerApproval(
  context: EngineContext,
  ref: string,
  decision: Answer['decision'],
  request: Request,
): Promise<Approval> {
  const { store } = context;
  const run = await findRun(context, ref);
  const runId = run.id;
  const { id, kind, checkpoint } = openApproval(runId, await store.approvals.ofRun(runId), request);
  const { by } = request;
  const message = request.message && (await maskFor(context, run))(request.message);
  const stillOpen = (approvals: Approval[]) => openApproval(runId, approvals, { id });

  const given = { decision, by, message };
  await store.change(runId, async (tx) => {
    stillOpen(await tx.approvals.ofRun(runId));
    const earlier = tx.run.approval?.given;
    if (earlier && earlier.decision !== decision)
      throw new PawlError(
        'conflict',
        `The approval ${id} was already ${earlier.decision} by ${earlier.by}. Nothing was changed.`,
      );
    tx.apply(kind === 'action' ? { kind: 'answered', ...given } : { kind: 'answerGiven', id, given });
  });
  if (kind === 'gate') {
    try {
      await wake(context, runId, { approvalId: id, checkpoint, ...given });
    } catch (error) {
      await store.apply(runId, { kind: 'answerGiven', id });
      throw error;
    }
  }
  const recorded = async () =>
    (await store.approvals.ofRun(runId)).find((each) => each.id === id && each.decision);
  const approval = await store.until(runId, recorded, AbortSignal.timeout(PATIENCE_MS));
  if (!approval)
    throw new PawlError('unavailable', `${runId} has taken the answer, but has not recorded it yet.`);
  return approvalOf(approval);
}

/** The answer in the store is the one that counts, so a run that was woken already needs no update. */
async function wake(context: EngineContext, runId: string, answer: Answer): Promise<void> {
  const { approvalId: id, decision } = answer;
  for (const deadline = Date.now() + PATIENCE_MS; !(await update(context, runId, answer)); await sleep(100)) {
    const approvals = await context.store.approvals.ofRun(runId);
    if (approvals.some((each) => each.id === id && each.decision === decision)) return;
    openApproval(runId, approvals, { id });
    if ((await context.store.runs.get(runId))?.state === 'paused') return;
    if (Date.now() > deadline)
      throw new PawlError('unavailable', `${runId} did not take the answer. Try again.`);
  }
}

/** False if the workflow refused it, or has ended. */
async function update({ temporal }: EngineContext, runId: string, answer: Answer): Promise<boolean> {
  try {
    await temporal.workflow.getHandle(runId).executeUpdate(MESSAGES.answer, { args: [answer] });
    return true;
  } catch (error) {
    if (error instanceof WorkflowUpdateFailedError || error instanceof WorkflowNotFoundError) return false;
    throw error;
  }
}

/** The approval that the request means, if it can still be answered. Otherwise throws with the reason. */
function openApproval(
  runId: string,
  approvals: Approval[],
  { id, checkpoint }: Pick<Request, 'id' | 'checkpoint'>,
): Approval {
  const refuse = (why: string) => new PawlError('conflict', `${why} Nothing was changed.`);
  const latest = approvals.at(-1);
  if (!latest) throw refuse(`${runId} has asked for no approval.`);
  const meant = approvals.findLast(
    (each) => (!id || each.id === id) && (!checkpoint || each.checkpoint.startsWith(checkpoint)),
  );
  const nowAsks =
    latest.decision === null
      ? ` The run now asks about checkpoint ${latest.checkpoint.slice(0, 10)}, as ${latest.id}.`
      : '';
  if (!meant)
    throw refuse(
      `${runId} has asked nothing about ${[id, checkpoint].filter(Boolean).join(' at ')}.${nowAsks}`,
    );
  if (meant.checkpoint !== latest.checkpoint)
    throw refuse(`That answer is for an earlier checkpoint, ${meant.checkpoint.slice(0, 10)}.${nowAsks}`);
  if (meant.decision === 'expired' || (meant.decision === null && Date.now() >= meant.expiresAt)) {
    const fate = describeClosure({ ...meant, decision: 'expired' });
    throw refuse(`The approval ${meant.id} ${fate}.${meant === latest ? '' : nowAsks}`);
  }
  if (meant.decision !== null)
    throw refuse(`The approval ${meant.id} was already ${meant.decision} by ${meant.by}.${nowAsks}`);
  return meant;
}
