/**
 * Starts the runs of queued events, a few at a time, so that a burst makes no thousand worktrees at
 * once. An event's run has a fixed id, so starting it again after a crash, or from two hosts, is harmless.
 */

import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { workflowType } from '../../protocol/names.ts';
import type { RunStart } from '../../protocol/workflow.ts';
import type { InboxEvent } from '../../store/inbox.ts';
import type { EngineContext } from '../context.ts';
import { cancelRun } from '../control.ts';
import { listWorkers } from '../fleet.ts';
import { summaryOf } from '../start.ts';
import { Holds, type OpenPullRequests, type Queue } from './holds.ts';
import { Places } from './places.ts';
import { pauseOf } from './schedules.ts';

const IDLE_MS = 2000;
/** So that a burst of deliveries is not a burst of looks. */
const REST_MS = 50;

export class Dispatcher {
  private nap = new AbortController();
  private readonly holds: Holds;
  private readonly replaced = new Set<string>();
  /** Loops take turns, so that one loop's burst holds up no other. */
  private lastServed = '';

  /** `room` is how many runs from events may be at work at once, for each worker. Those that wait or are paused do not count. */
  constructor(
    private readonly room: number,
    openPullRequests: OpenPullRequests,
  ) {
    this.holds = new Holds(openPullRequests);
  }

  wake(): void {
    this.nap.abort();
  }

  async run(context: EngineContext, signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', () => this.wake());
    while (!signal.aborted) {
      this.nap = new AbortController();
      await this.look(context).catch((err) => context.log.warn({ err }, 'could not start the queued events'));
      await sleep(REST_MS);
      await sleep(IDLE_MS, undefined, { signal: this.nap.signal }).catch(() => {});
    }
  }

  private async look(context: EngineContext): Promise<void> {
    const { store } = context;
    const queues: Queue[] = [];
    for (const name of (await store.inbox.loopsWithQueue()).sort()) {
      const loop = await store.loops.get(name);
      if (loop && (await pauseOf(context, loop)) === null)
        queues.push({ loop, plan: await store.blobs.plan(loop.plan) });
    }
    if (queues.length === 0) return;

    const places = await Places.count(context);
    for (const queue of queues) await this.settleOverlap(context, queue);
    const served = queues.filter(({ loop }) => loop.name <= this.lastServed);
    const line = [...queues.slice(served.length), ...served];
    const hosts = Math.max(1, (await listWorkers(context)).filter(({ state }) => state === 'up').length);
    while (places.taken < this.room * hosts) {
      const queue = line.shift();
      if (!queue) return;
      const { loop, plan } = queue;
      const event = await store.inbox.next(loop.name, { alone: plan.trigger?.overlap !== 'allow' });
      // After the event is chosen: another host that is starting it too takes no second place.
      await places.noticeOthers();
      if (places.taken >= this.room * hosts) return;
      const hold = event ? await this.holds.of(store, queue, event) : null;
      await store.loops.noteHold(loop.name, hold);
      if (!event || hold) continue;
      await start(context, queue, event);
      await this.settleOverlap(context, queue);
      line.push(queue);
      this.lastServed = loop.name;
      places.take(event.run_id);
    }
  }

  /** For events whose key has a run going. Under `queue` they simply wait. */
  private async settleOverlap(context: EngineContext, { loop, plan }: Queue): Promise<void> {
    const { inbox, runs } = context.store;
    const overlap = plan.trigger?.overlap;
    if (overlap !== 'skip' && overlap !== 'replace') return;
    const events = await inbox.overlapping(loop.name);
    const newest = new Map(overlap === 'replace' ? events.map((event) => [event.key, event]) : []);
    for (const event of events)
      if (newest.get(event.key) !== event) await inbox.mark(event.run_id, 'skipped');
    if (newest.size === 0) return;
    for (const { loop: name, key, run_id: id } of await inbox.started()) {
      if (name !== loop.name || !newest.has(key) || this.replaced.has(id) || !(await runs.get(id))) continue;
      await cancelRun(context, id, 'a newer event with its key');
      if (this.replaced.add(id).size > 1000) this.replaced.clear();
    }
  }
}

async function start(
  { store, temporal, taskQueue }: EngineContext,
  { loop, plan }: Queue,
  event: InboxEvent,
): Promise<void> {
  const args: [RunStart] = [{ plan: loop.plan, inputs: {}, order: event.run_order }];
  await temporal.workflow
    .start(workflowType(loop.name), {
      workflowId: event.run_id,
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      taskQueue,
      args,
      staticSummary: summaryOf(plan),
    })
    .catch((error) => {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    });
  await store.inbox.mark(event.run_id, 'started');
}
