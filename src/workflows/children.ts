/**
 * Child runs: the loops among a turn's steps, and the items of a worklist. A child outlives its
 * parent's continue-as-new, which no handle does, so its last activity signals that it has ended
 * and the parent reads the rest from the store. The parent's last activity cancels those still going.
 */
import {
  ChildWorkflowCancellationType,
  condition,
  defineSignal,
  ParentClosePolicy,
  setHandler,
  startChild,
  WorkflowIdReusePolicy,
} from '@temporalio/workflow';
import type { ChildStart, MessageName } from '../protocol/workflow.ts';

/** For a signal that was lost. */
const LOOK_AGAIN = '15 minutes';

export class Children {
  /** At first true, since a signal may have reached the execution before this one. */
  private news: boolean;

  constructor(continued: boolean) {
    this.news = continued;
    setHandler(
      defineSignal('childEnded' satisfies MessageName),
      () => {
        this.news = true;
      },
      { description: 'A child run tells its parent that it has ended.' },
    );
  }

  async startAndWait(children: ChildStart[], summary: string): Promise<void> {
    await Promise.all(children.map(start));
    await condition(() => this.news, LOOK_AGAIN, { summary });
    this.news = false;
  }
}

async function start({ id, type, summary, start }: ChildStart): Promise<void> {
  try {
    await startChild(type, {
      workflowId: id,
      args: [start],
      staticSummary: summary,
      workflowIdReusePolicy: WorkflowIdReusePolicy.REJECT_DUPLICATE,
      parentClosePolicy: ParentClosePolicy.ABANDON,
      cancellationType: ChildWorkflowCancellationType.ABANDON,
    });
  } catch (error) {
    // A child is asked for until it has a record.
    if (!(error instanceof Error && error.name === 'WorkflowExecutionAlreadyStartedError')) throw error;
  }
}
