/** Keeps an event in the queue while a brake would only refuse its run, which would spend the event for nothing. */

import { messageOf } from '../../protocol/errors.ts';
import { oneLine, plural, shortList } from '../../protocol/text.ts';
import type { RunOrder } from '../../protocol/workflow.ts';
import type { Plan } from '../../spec/plan.ts';
import { dayTotals, limitReached } from '../../store/history.ts';
import type { InboxEvent } from '../../store/inbox.ts';
import type { LoopRecord } from '../../store/loops.ts';
import type { Store } from '../../store/store.ts';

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
  async of(store: Store, queue: Queue, event: InboxEvent): Promise<string | null> {
    return (await dayHold(store, queue)) ?? this.pullRequestHold(store, queue, event);
  }

  /** A live run keeps a place, or several would be paid for that could not all deliver. */
  private async pullRequestHold(store: Store, { loop, plan }: Queue, event: InboxEvent) {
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

async function dayHold(store: Store, { loop, plan: { stop } }: Queue): Promise<string | null> {
  if (!stop.perDay) return null;
  const started = await startedEvents(store, loop);
  const day = await store.history.ofDay({ loop: loop.name, repository: loop.repository });
  const coming = started.filter((id) => !day.some((run) => run.id === id));
  const { runs, costUsd } = dayTotals(day);
  return limitReached(stop, { runs: runs + coming.length, costUsd })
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
async function startedEvents({ inbox }: Store, { name }: LoopRecord): Promise<string[]> {
  return (await inbox.started()).filter(({ loop }) => loop === name).map((event) => event.run_id);
}
