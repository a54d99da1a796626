/**
 * Server-sent events. Nothing is queued for a reader: it holds a cursor, and takes the next page from
 * the store only when its socket has room. The readers of one topic share one watch on the store and
 * the pages that were read for any of them.
 */

import { EventEmitter } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Context } from 'hono';
import * as z from 'zod';
import type { EngineContext } from '../engine/context.ts';
import { PawlError } from '../protocol/errors.ts';
import { isFinal } from '../protocol/outcomes.ts';
import { check, wholeNumber } from './route.ts';
import { oneATurn } from './turns.ts';

export const EVENT_STREAM = 'text/event-stream';

const HEARTBEAT_MS = 10_000;
const MAX_READERS = 1000;

const resumeSchema = z.object({ 'Last-Event-ID': wholeNumber.optional() });
const feedsOf = new WeakMap<EngineContext, Feeds>();

export function eventStream(engine: EngineContext, c: Context, topic: Topic, sinceId: number): Response {
  const feeds = feedsOf.get(engine) ?? new Feeds(engine.store);
  feedsOf.set(engine, feeds);
  if (feeds.readers >= MAX_READERS)
    throw new PawlError(
      'unavailable',
      `${MAX_READERS} streams are open. Close one, or page through the events.`,
    );
  // A client that reconnects sends its first URL again, with the header beside it.
  const resumed = check(resumeSchema, { 'Last-Event-ID': c.req.header('last-event-id') || undefined });
  let cursor = resumed['Last-Event-ID'] ?? sinceId;

  const left = new AbortController();
  const pages = feeds.read(topic, cursor, HEARTBEAT_MS, left.signal);
  const body = new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const { done, value: page } = await pages.next();
        if (left.signal.aborted) return;
        if (done) return controller.close();
        cursor = page?.last ?? cursor;
        controller.enqueue(page?.bytes ?? heartbeat(topic, cursor));
      },
      async cancel() {
        left.abort();
        await pages.return(undefined);
      },
    },
    { highWaterMark: 0 },
  );
  // The last header stops nginx from holding events back.
  return c.body(body, 200, {
    'content-type': EVENT_STREAM,
    'transfer-encoding': 'chunked',
    'x-accel-buffering': 'no',
  });
}

/** Under a name of its own and with no id, so that no reader takes it for a stored event. */
function heartbeat({ runId, sessionId = runId }: Topic, seq: number): Uint8Array {
  const event = { v: 1, seq, ts: Date.now(), sessionId, runId, type: 'heartbeat', data: {} };
  return Buffer.from(`event: heartbeat\ndata: ${JSON.stringify(event)}\n\n`);
}

type Store = EngineContext['store'];
type Topic = Parameters<Store['events']['page']>[0];

/** Events as they go on the wire, and the cursor after them. */
interface Page {
  bytes: Uint8Array;
  last: number;
}

const PAGE_EVENTS = 250;
const PAGE_BYTES = 128 * 1024;
/** Over all topics. A small page counts for more than its bytes, since its entry costs memory too. */
const CACHE = { bytes: 32 * 2 ** 20, leastPerPage: 4096 };

class Feeds {
  readers = 0;
  private readonly feeds = new Map<string, { feed: Feed; readers: number }>();
  private readonly pages = new Map<string, { topic: string; page: Promise<Page>; bytes: number }>();
  private cachedBytes = 0;
  /** For readers that are far behind, so that runs and live readers go first. */
  private readonly queueUp = oneATurn();

  constructor(private readonly store: Store) {}

  /** Ends once the run has ended and all was read. Gives undefined after each `quietMs` with nothing new. */
  async *read(
    topic: Topic,
    after: number,
    quietMs: number,
    signal: AbortSignal,
  ): AsyncGenerator<Page | undefined> {
    const key = JSON.stringify(topic);
    const feed = this.join(key, topic);
    try {
      for (let cursor = after; !signal.aborted; ) {
        if (feed.failure) throw feed.failure;
        if (feed.head > cursor) {
          await (feed.head - cursor > PAGE_EVENTS ? this.queueUp() : nextTurn());
          const page = await this.page(key, topic, cursor, feed.head);
          cursor = page.last;
          yield page;
        } else if (feed.ended) return;
        else if (!(await feed.moved(quietMs, signal))) yield undefined;
      }
    } finally {
      this.leave(key);
    }
  }

  private join(key: string, topic: Topic): Feed {
    const shared = this.feeds.get(key) ?? { feed: new Feed(this.store, topic), readers: 0 };
    this.feeds.set(key, shared);
    shared.readers += 1;
    this.readers += 1;
    return shared.feed;
  }

  private leave(topic: string): void {
    this.readers -= 1;
    const shared = this.feeds.get(topic);
    if (!shared || --shared.readers > 0) return;
    shared.feed.close();
    this.feeds.delete(topic);
    for (const [key, entry] of this.pages) if (entry.topic === topic) this.forget(key);
  }

  private async page(topicKey: string, topic: Topic, after: number, head: number): Promise<Page> {
    const key = `${topicKey}${after}`;
    const cached = this.pages.get(key);
    if (cached) return cached.page;
    const entry = { topic: topicKey, page: loadPage(this.store, topic, after, head), bytes: 0 };
    this.pages.set(key, entry);
    try {
      const page = await entry.page;
      if (this.pages.get(key) !== entry) return page;
      entry.bytes = Math.max(page.bytes.length, CACHE.leastPerPage);
      this.cachedBytes += entry.bytes;
      for (const oldest of this.pages.keys()) {
        if (this.cachedBytes <= CACHE.bytes) break;
        this.forget(oldest);
      }
      return page;
    } catch (error) {
      this.forget(key);
      throw error;
    }
  }

  private forget(key: string): void {
    this.cachedBytes -= this.pages.get(key)?.bytes ?? 0;
    this.pages.delete(key);
  }
}

/** Pages end on round numbers, so that readers who began at different events soon ask for the same ones. */
async function loadPage(store: Store, topic: Topic, after: number, head: number): Promise<Page> {
  const events = await store.events.page(topic, after, PAGE_EVENTS - (after % PAGE_EVENTS), PAGE_BYTES);
  const cursor = topic.sessionId === undefined ? 'id' : 'seq';
  const frames = events.map(
    (event) => `event: session-event\nid: ${event[cursor]}\ndata: ${JSON.stringify(event)}\n\n`,
  );
  // `pawl gc` may have removed what the head counts.
  return { bytes: Buffer.from(frames.join('')), last: events.at(-1)?.[cursor] ?? head };
}

/** How far one topic has got. */
class Feed {
  head = 0;
  ended = false;
  failure?: unknown;
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private readonly closed = new AbortController();

  constructor(store: Store, { runId, sessionId }: Topic) {
    const look = async () => {
      // The run is read first: if it had ended by then, the head is the last.
      const run = await store.runs.get(runId);
      this.head = sessionId === undefined ? (run?.lastEventId ?? 0) : await store.events.lastSeq(sessionId);
      this.ended = !run || isFinal(run.state);
    };
    const watch = async () => {
      const { head, ended } = this;
      await look();
      if (head !== this.head || ended !== this.ended) this.changes.emit('moved');
      return undefined;
    };
    store.until(runId, watch, this.closed.signal).catch((error) => {
      this.failure = error;
      this.changes.emit('moved');
    });
  }

  /** False if `ms` pass first. */
  moved(ms: number, signal: AbortSignal): Promise<boolean> {
    return new Promise((resolve) => {
      const finish = (moved: boolean) => {
        clearTimeout(timer);
        this.changes.off('moved', wake);
        signal.removeEventListener('abort', wake);
        resolve(moved);
      };
      const wake = () => finish(true);
      const timer = setTimeout(finish, ms, false);
      this.changes.on('moved', wake);
      signal.addEventListener('abort', wake);
    });
  }

  close(): void {
    this.closed.abort();
  }
}
