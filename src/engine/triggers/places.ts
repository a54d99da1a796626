/** Counts the runs from events that are at work, during one look at the queue. */
import { isFinal } from '../../protocol/outcomes.ts';
import { workflowStatus } from '../calls.ts';
import type { EngineContext } from '../context.ts';

export class Places {
  taken = 0;
  private readonly seen = new Set<string>();

  private constructor(private readonly context: EngineContext) {}

  /** Also frees the place of a workflow that ended before it had a record. */
  static async count(context: EngineContext): Promise<Places> {
    const { store } = context;
    const places = new Places(context);
    for (const { loop, run_id: id } of await store.inbox.started()) {
      const run = await store.runs.get(id);
      const over = run
        ? isFinal(run.state)
        : ['closed', 'missing'].includes(await workflowStatus(context, id));
      if (over) await store.inbox.mark(id, 'done');
      else if (!run || run.state === 'running') places.taken++;
      if (over && !(await store.runs.get(id)))
        await store.loops.noteProblem(loop, `The run ${id} could not begin. Temporal has the cause.`);
      places.seen.add(id);
    }
    return places;
  }

  take(runId: string): void {
    if (!this.seen.has(runId)) this.taken++;
    this.seen.add(runId);
  }

  /** Adds what other hosts have started since the count. */
  async noticeOthers(): Promise<void> {
    if (this.context.fleet)
      for (const { run_id } of await this.context.store.inbox.started()) this.take(run_id);
  }
}
