/** Server-sent events. The socket pulls each page, so a reader that stops reading costs one page and nothing more. */
import type { Context } from 'hono';
import * as z from 'zod';
import type { EngineContext } from '../engine/context.ts';
import { PawlError } from '../protocol/errors.ts';
import { Feeds, type Topic } from './feeds.ts';
import { check, wholeNumber } from './requests.ts';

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
