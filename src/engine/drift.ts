/** Finds where the store and Temporal disagree. A terminated workflow runs no clean-up, and a reset one may run no step. */

import { WorkflowFailedError } from '@temporalio/client';
import { FOLLOW_WORKFLOW } from '../protocol/names.ts';
import type { Ending, Standing } from '../protocol/workflow.ts';
import { MESSAGES } from '../workflows/messages.ts';
import type { EngineContext } from './context.ts';
import { describeWorkflow } from './workflow-status.ts';

export type Drift = { runId: string; execution: string } & (
  | { kind: 'ended'; ending: Ending }
  | { kind: 'reset'; lease: number; standing: Standing }
);

const RUNNING = "ExecutionStatus = 'Running'";
/** For Temporal's clock, and for the lag of its lists. */
const MARGIN_MS = 60_000;

export class DriftWatch {
  /** How many workflows the last look had to list. */
  listed = 0;
  /** The running executions that the store is known to have heard from. */
  private heard = new Set<string>();
  /** Set while the two agree. Listing costs far more than counting, so it waits until a count changes. */
  private agreed?: { since: Date; counts: string };

  constructor(private readonly context: EngineContext) {}

  async *look(): AsyncGenerator<Drift> {
    this.listed = 0;
    if (this.agreed && this.agreed.counts === (await this.counts(this.agreed.since))) return;
    this.agreed = undefined;
    const since = new Date(Date.now() - MARGIN_MS);
    const counts = await this.counts(since);
    const doubtful = await this.doubtful();
    if (doubtful.size === 0) this.agreed = { since, counts };
    const errors: unknown[] = [];
    // The list lags behind, so only the workflow's own answer counts.
    for (const runId of doubtful) {
      const drift = await this.examine(runId).catch((error) => void errors.push(error));
      if (drift) yield drift;
    }
    // Only now, or one run that cannot answer would hide those after it at every look.
    if (errors.length > 0) throw errors[0];
  }

  /** Whatever ends or resets a workflow changes one of these. */
  private async counts(since: Date): Promise<string> {
    const { store, temporal } = this.context;
    const closed = `ExecutionStatus != 'Running' AND CloseTime >= '${since.toISOString()}'`;
    const answers = await Promise.all(
      [RUNNING, closed].map((which) => temporal.workflow.count(this.query(which))),
    );
    return [...answers.map(({ count }) => count), (await store.runs.liveIds()).length].join();
  }

  private query(which: string): string {
    return `TaskQueue = '${this.context.hosting.taskQueue}' AND WorkflowType != '${FOLLOW_WORKFLOW}' AND ${which}`;
  }

  private async doubtful(): Promise<Set<string>> {
    const { store, temporal } = this.context;
    const doubtful = new Set(await store.runs.liveIds());
    const heard = new Set<string>();
    for await (const { workflowId, runId: execution } of temporal.workflow.list({
      query: this.query(RUNNING),
    })) {
      const known =
        this.heard.has(execution) ||
        [execution, undefined].includes((await store.runs.get(workflowId))?.execution);
      if (known) heard.add(execution);
      if (known) doubtful.delete(workflowId);
      else doubtful.add(workflowId);
    }
    this.heard = heard;
    this.listed = heard.size;
    return doubtful;
  }

  private async examine(runId: string): Promise<Drift | undefined> {
    const { store, temporal } = this.context;
    const before = await store.runs.get(runId);
    const found = await describeWorkflow(this.context, runId);
    if (!before) return undefined;
    const execution = found?.runId ?? '';
    if (found?.status.name === 'RUNNING') {
      if (before.execution === execution) return undefined;
      const standing = await temporal.workflow.getHandle(runId, execution).query(MESSAGES.standing);
      return { kind: 'reset', runId, execution, lease: before.lease, standing };
    }
    if (found?.status.name === 'CONTINUED_AS_NEW' || (await store.runs.get(runId))?.endedAt !== null)
      return undefined;
    return {
      kind: 'ended',
      runId,
      execution,
      ending: await this.endingOf(runId, execution, found?.status.name),
    };
  }

  private async endingOf(runId: string, execution: string, status: string | undefined): Promise<Ending> {
    if (status === 'TERMINATED' || status === 'CANCELLED')
      return { kind: 'end', state: 'cancelled', reason: `The run was ${status.toLowerCase()} in Temporal.` };
    if (!status) return { kind: 'end', state: 'failed', reason: 'Temporal no longer has this run.' };
    const error = await this.context.temporal.workflow
      .getHandle(runId, execution)
      .result()
      .catch((thrown: unknown) => thrown);
    const cause = error instanceof WorkflowFailedError ? (error.cause?.cause ?? error.cause) : undefined;
    const reason =
      cause instanceof Error ? cause.message : 'The workflow ended before Pawl could record a result.';
    return { kind: 'end', state: 'failed', reason };
  }
}
