/**
 * Child runs: the loops among a turn's steps, and the items of a worklist. A child outlives its
 * parent's continue-as-new, which no handle does, so it signals that it has ended and the parent
 * reads the rest from the store. The parent's last activity cancels those still going.
 */
import {
  ChildWorkflowCancellationType,
  condition,
  getExternalWorkflowHandle,
  ParentClosePolicy,
  patched,
  startChild,
  WorkflowIdReusePolicy,
  workflowInfo,
} from '@temporalio/workflow';
import type { ChildStart } from '../protocol/workflow.ts';
import { type Mailbox, MESSAGES } from './messages.ts';

/** For a child that was terminated, if the service's word of that is lost. */
const LOOK_AGAIN = '15 minutes';
/** Under 0.1 a child's last activity sent the signal, and could lose it. */
const FROM_WORKFLOW = 'children-tell-from-workflow';

export async function startAndWait(mailbox: Mailbox, children: ChildStart[], summary: string): Promise<void> {
  await Promise.all(children.map((child) => start(mailbox, child)));
  await condition(() => mailbox.childEnded, LOOK_AGAIN, { summary });
  mailbox.childEnded = false;
}

async function start(mailbox: Mailbox, { id, type, summary, start }: ChildStart): Promise<void> {
  try {
    const child = await startChild(type, {
      workflowId: id,
      args: [start],
      staticSummary: summary,
      workflowIdReusePolicy: WorkflowIdReusePolicy.REJECT_DUPLICATE,
      parentClosePolicy: ParentClosePolicy.ABANDON,
      cancellationType: ChildWorkflowCancellationType.ABANDON,
    });
    // One that could make no record is known to have ended only once its workflow has closed.
    if (patched(FROM_WORKFLOW)) child.result().catch(() => Object.assign(mailbox, { childEnded: true }));
  } catch (error) {
    // A child is asked for until it has a record.
    if (!(error instanceof Error && error.name === 'WorkflowExecutionAlreadyStartedError')) throw error;
  }
}

/** Temporal delivers it through any outage. It fails only if the parent has ended, and then nobody waits. */
export async function tellParent(): Promise<void> {
  const { parent } = workflowInfo();
  if (parent && patched(FROM_WORKFLOW))
    await getExternalWorkflowHandle(parent.workflowId)
      .signal(MESSAGES.childEnded)
      .catch(() => {});
}
