/** Follows a stream of events, over as many connections as it takes. */
import { createParser } from 'eventsource-parser';
import { PawlError } from '../protocol/errors.ts';
import type { PawlEvent } from '../protocol/events.ts';
import type { Transport } from './transport.ts';

export interface StreamOptions {
  /** Only events after this one. */
  sinceId?: number;
  /** Ends the stream, without an error. */
  signal?: AbortSignal;
}

/** Three heartbeats. A connection that is silent for longer is dead. */
const SILENCE_MS = 30_000;
const RETRY_MS = [0, 250, 1000, 2000, 4000, 8000, 15_000];

/** Each event once and in order, until the run has ended. It throws after half a minute without the service or its store. */
export async function* followStream(
  http: Transport,
  path: string,
  cursor: 'id' | 'seq',
  { sinceId = 0, signal }: StreamOptions,
): AsyncGenerator<PawlEvent> {
  for (let after = sinceId, failures = 0; !signal?.aborted; ) {
    try {
      for await (const events of connect(http, path, after, signal)) {
        failures = 0;
        for (const event of events) {
          if (signal?.aborted) return;
          after = event[cursor];
          yield event;
        }
      }
      return;
    } catch (error) {
      if (signal?.aborted) return;
      const delay = RETRY_MS[failures++];
      if (!(error instanceof PawlError && error.code === 'unavailable') || delay === undefined) throw error;
      await new Promise((resolve) => setTimeout(resolve, delay));
    }
  }
}

/** The events of each piece that arrives. It returns only when the service has ended the stream. */
async function* connect(http: Transport, path: string, sinceId: number, outer?: AbortSignal) {
  const line = new AbortController();
  const hangUp = () => line.abort();
  outer?.addEventListener('abort', hangUp);
  const events: PawlEvent[] = [];
  const parser = createParser({
    onEvent: ({ event, data }) => event === 'session-event' && events.push(JSON.parse(data)),
  });
  const decoder = new TextDecoder();
  const inTime = <T>(work: Promise<T>) => {
    const timer = setTimeout(hangUp, SILENCE_MS);
    return work.finally(() => clearTimeout(timer));
  };
  try {
    const reader = (await inTime(http.open(path, { sinceId }, line.signal))).getReader();
    for (;;) {
      const { done, value } = await inTime(reader.read()).catch(() => {
        throw new PawlError('unavailable', 'The stream of events broke off.');
      });
      if (done) return;
      parser.feed(decoder.decode(value, { stream: true }));
      yield events.splice(0);
    }
  } finally {
    outer?.removeEventListener('abort', hangUp);
    hangUp();
  }
}
