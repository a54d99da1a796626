/** Finds where the store and Temporal disagree. A terminated workflow runs no clean-up, and a reset one may run no step. */
import { WorkflowFailedError, WorkflowNotFoundError } from '@temporalio/client';
import type { Ending, MessageName, Standing } from '../protocol/workflow.ts';
import type { EngineContext } from './context.ts';

export type Drift = { runId: string; execution: string } & (
  | { kind: 'ended'; ending: Ending }
  | { kind: 'reset'; lease: number; standing: Standing }
);

export class DriftWatch {
  /** The running executions that the store is known to have heard from. */
  private heard = new Set<string>();

  constructor(private readonly context: EngineContext) {}

  /** How many runs were live at the last look. */
  get size(): number {
    return this.heard.size;
  }

  async *look(): AsyncGenerator<Drift> {
    const { store, temporal, taskQueue } = this.context;
    const doubtful = new Set(await store.runs.liveIds());
    const heard = new Set<string>();
    const query = `TaskQueue = '${taskQueue}' AND ExecutionStatus = 'Running'`;
    for await (const { workflowId, runId: execution } of temporal.workflow.list({ query })) {
      const known =
        this.heard.has(execution) ||
        [execution, undefined].includes((await store.runs.get(workflowId))?.execution);
      if (known) heard.add(execution);
      if (known) doubtful.delete(workflowId);
      else doubtful.add(workflowId);
    }
    this.heard = heard;
    // The list lags behind, so only the workflow's own answer counts.
    for (const runId of doubtful) {
      const drift = await this.examine(runId);
      if (drift) yield drift;
    }
  }

  private async examine(runId: string): Promise<Drift | undefined> {
    const { store, temporal } = this.context;
    const before = await store.runs.get(runId);
    const found = await temporal.workflow
      .getHandle(runId)
      .describe()
      .catch((error) => {
        if (!(error instanceof WorkflowNotFoundError)) throw error;
      });
    if (!before) return undefined;
    const execution = found?.runId ?? '';
    if (found?.status.name === 'RUNNING') {
      if (before.execution === execution) return undefined;
      const standing = await temporal.workflow
        .getHandle(runId, execution)
        .query<Standing>('standing' satisfies MessageName);
      return { kind: 'reset', runId, execution, lease: before.lease, standing };
    }
    if (found?.status.name === 'CONTINUED_AS_NEW' || (await store.runs.get(runId))?.endedAt !== null)
      return undefined;
    return { kind: 'ended', runId, execution, ending: await this.endingOf(runId, found?.status.name) };
  }

  private async endingOf(runId: string, status: string | undefined): Promise<Ending> {
    if (status === 'TERMINATED' || status === 'CANCELLED')
      return { kind: 'end', state: 'cancelled', reason: `The run was ${status.toLowerCase()} in Temporal.` };
    if (!status) return { kind: 'end', state: 'failed', reason: 'Temporal no longer has this run.' };
    const error = await this.context.temporal.workflow
      .getHandle(runId)
      .result()
      .catch((thrown: unknown) => thrown);
    const cause = error instanceof WorkflowFailedError ? (error.cause?.cause ?? error.cause) : undefined;
    const reason =
      cause instanceof Error ? cause.message : 'The workflow ended before Pawl could record a result.';
    return { kind: 'end', state: 'failed', reason };
  }
}
