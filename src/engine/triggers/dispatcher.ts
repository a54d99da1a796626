/**
 * Starts the runs of queued events, a few at a time, so that a burst makes no thousand worktrees at
 * once. An event's run has a fixed id, so starting it again after a crash, or from two hosts, is harmless.
 */

import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { messageOf } from '../../protocol/errors.ts';
import { workflowType } from '../../protocol/names.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import { oneLine, plural, shortList } from '../../protocol/text.ts';
import type { RunOrder, RunStart } from '../../protocol/workflow.ts';
import { limitsOf } from '../../spec/limits.ts';
import type { Plan } from '../../spec/plan.ts';
import type { Arrival } from '../../store/arrivals.ts';
import { dayTotals, limitReached } from '../../store/history.ts';
import type { LoopRecord } from '../../store/loops.ts';
import type { Store } from '../../store/store.ts';
import type { EngineContext } from '../context.ts';
import { cancelRun } from '../control.ts';
import { summaryOf } from '../start.ts';
import { workflowStatus } from '../workflow-status.ts';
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
    for (const name of (await store.arrivals.loopsWithQueue()).sort()) {
      const loop = await store.loops.get(name);
      if (loop && (await pauseOf(context, loop)) === null)
        queues.push({ loop, plan: await store.blobs.plan(loop.plan) });
    }
    if (queues.length === 0) return;

    const atWork = await AtWork.count(context);
    for (const queue of queues) await this.applyOverlap(context, queue);
    const served = queues.filter(({ loop }) => loop.name <= this.lastServed);
    const line = [...queues.slice(served.length), ...served];
    const hosts = Math.max(1, (await context.hosting.workers()).filter(({ state }) => state === 'up').length);
    while (atWork.taken < this.room * hosts) {
      const queue = line.shift();
      if (!queue) return;
      const { loop, plan } = queue;
      const event = await store.arrivals.next(loop.name, { alone: plan.trigger?.overlap !== 'allow' });
      // After the event is chosen: another host that is starting it too is not counted twice.
      await atWork.noticeOthers();
      if (atWork.taken >= this.room * hosts) return;
      const hold = event ? await this.holds.of(store, queue, event) : null;
      await store.loops.noteHold(loop.name, hold);
      if (!event || hold) continue;
      await start(context, queue, event);
      await this.applyOverlap(context, queue);
      line.push(queue);
      this.lastServed = loop.name;
      atWork.take(event.run_id);
    }
  }

  /** For events whose key has a run going. Under `queue` they simply wait, and by default the newest does. */
  private async applyOverlap(context: EngineContext, { loop, plan }: Queue): Promise<void> {
    const { arrivals, runs } = context.store;
    const overlap = plan.trigger?.overlap;
    if (overlap === 'queue' || overlap === 'allow') return;
    const events = await arrivals.overlapping(loop.name);
    const newest = new Map(overlap === 'skip' ? [] : events.map((event) => [event.key, event]));
    for (const event of events)
      if (newest.get(event.key) !== event) await arrivals.mark(event.run_id, 'skipped');
    if (overlap !== 'replace' || newest.size === 0) return;
    for (const { loop: name, key, run_id: id } of await arrivals.started()) {
      if (name !== loop.name || !newest.has(key) || this.replaced.has(id) || !(await runs.get(id))) continue;
      await cancelRun(context, id, 'a newer event with its key');
      if (this.replaced.add(id).size > 1000) this.replaced.clear();
    }
  }
}

async function start(
  { store, temporal, hosting }: EngineContext,
  { loop, plan }: Queue,
  event: Arrival,
): Promise<void> {
  const args: [RunStart] = [{ plan: loop.plan, inputs: {}, order: event.run_order }];
  await store.starts.add(event.run_id, ...args);
  await temporal.workflow
    .start(workflowType(loop.name), {
      workflowId: event.run_id,
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      taskQueue: hosting.taskQueue,
      args,
      staticSummary: summaryOf(plan),
    })
    .catch((error) => {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    });
  await store.arrivals.mark(event.run_id, 'started');
}

// Counts the runs from events that are at work, during one look at the queue.

export class AtWork {
  taken = 0;
  private readonly seen = new Set<string>();

  private constructor(private readonly context: EngineContext) {}

  /** Also stops counting a workflow that ended before it had a record. */
  static async count(context: EngineContext): Promise<AtWork> {
    const { store } = context;
    const atWork = new AtWork(context);
    for (const { loop, run_id: id } of await store.arrivals.started()) {
      const run = await store.runs.get(id);
      const over = run
        ? isFinal(run.state)
        : ['closed', 'missing'].includes(await workflowStatus(context, id));
      if (over) await store.arrivals.mark(id, 'done');
      else if (!run || run.state === 'running') atWork.taken++;
      if (over && !(await store.runs.get(id)))
        await store.loops.noteProblem(loop, `The run ${id} could not begin. Temporal has the cause.`);
      atWork.seen.add(id);
    }
    return atWork;
  }

  take(runId: string): void {
    if (!this.seen.has(runId)) this.taken++;
    this.seen.add(runId);
  }

  /** Adds what other hosts have started since the count. */
  async noticeOthers(): Promise<void> {
    if (this.context.hosting.shared)
      for (const { run_id } of await this.context.store.arrivals.started()) this.take(run_id);
  }
}

// Keeps an event in the queue while a brake would only refuse its run, which would spend the event for nothing.

/** While events wait, GitHub is asked again after a rest that doubles from the first of these to the last. */
const FIRST_REST_MS = 1000;
const LAST_REST_MS = 60_000;

export interface Queue {
  loop: LoopRecord;
  plan: Plan;
}

/** Links to the loop's open pull requests, in the repository that the run would have. Rejects if GitHub is away. */
export type OpenPullRequests = (plan: Plan, order: RunOrder) => Promise<string[]>;

export class Holds {
  /** By loop, the last answer from GitHub that held an event. It is good for holding others, never for starting one. */
  private readonly answers = new Map<string, { open: number; hold: string; restMs: number; at: number }>();

  constructor(private readonly openPullRequests: OpenPullRequests) {}

  /** Why the event must wait, or null. */
  async of(store: Store, queue: Queue, event: Arrival): Promise<string | null> {
    return (await dayHold(store, queue)) ?? this.pullRequestHold(store, queue, event);
  }

  /** A live run keeps a place, or several would be paid for that could not all deliver. */
  private async pullRequestHold(store: Store, { loop, plan }: Queue, event: Arrival) {
    const { maxOpen } = plan.deliver.find((each) => each.kind === 'pullRequest') ?? {};
    if (maxOpen === undefined) return null;
    // Counted before GitHub is asked, so that a run which delivers and ends meanwhile is not missed by both.
    const live = await liveRuns(store, loop);
    if (live >= maxOpen)
      return `Its events wait for ${plural(live, 'live run')} that may open a pull request (pullRequest.maxOpen).`;
    const last = this.answers.get(loop.name);
    if (last && Date.now() < last.at + last.restMs && last.open + live >= maxOpen) return last.hold;

    const answer = await this.openPullRequests(plan, await store.blobs.get(event.run_order)).then(
      (links) => ({
        open: links.length,
        hold: `Its events wait until a pull request is closed (pullRequest.maxOpen): ${shortList(links)}.`,
      }),
      (error) => ({
        open: maxOpen,
        hold: `Its events wait until its pull requests can be counted. ${oneLine(messageOf(error), 300)}`,
      }),
    );
    this.answers.delete(loop.name);
    if (answer.open + live < maxOpen) return null;
    const restMs = last ? Math.min(2 * last.restMs, LAST_REST_MS) : FIRST_REST_MS;
    this.answers.set(loop.name, { ...answer, restMs, at: Date.now() });
    return answer.hold;
  }
}

async function dayHold(store: Store, { loop, plan }: Queue): Promise<string | null> {
  const started = await startedEvents(store, loop);
  const day = await store.history.ofDay({ loop: loop.name, repository: loop.repository });
  const coming = started.filter((id) => !day.some((run) => run.id === id));
  const { runs, usage } = dayTotals(day);
  const limits = limitsOf(plan, { run: true, day: true });
  return limitReached(limits, plan.stop.perDay?.maxRuns, { runs: runs + coming.length, usage })
    ? 'Its events wait until stop.perDay allows another run.'
    : null;
}

async function liveRuns(store: Store, loop: LoopRecord): Promise<number> {
  const started = await startedEvents(store, loop);
  const live = await store.runs.list({
    loop: loop.name,
    repository: loop.repository,
    parent: null,
    live: true,
  });
  return new Set([...started, ...live.map(({ id }) => id)]).size;
}

/** The ids of their runs, which may have no record yet. Read anew, since another host may just have started one. */
async function startedEvents({ arrivals }: Store, { name }: LoopRecord): Promise<string[]> {
  return (await arrivals.started()).filter(({ loop }) => loop === name).map((event) => event.run_id);
}
