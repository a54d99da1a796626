/** Requests to the service: their two kinds of reply, and streams of events over as many connections as it takes. */

import { createParser } from 'eventsource-parser';
import { type ErrorCode, PawlError } from '../protocol/errors.ts';
import type { PawlEvent } from '../protocol/events.ts';
import { mapValues, withoutUndefined } from '../protocol/records.ts';

export interface Endpoint {
  url: string;
  token: string;
}

/** What the client needs of `fetch`. */
export type Fetch = (url: string, init: Init & { headers: Record<string, string> }) => Promise<Answer>;
type Init = { method?: string; body?: string; signal?: AbortSignal };
type Answer = { ok: boolean; body: ReadableStream<Uint8Array> | null; json(): Promise<unknown> };

export interface ClientOptions extends Endpoint {
  /** Called when the service does not answer a read, or no longer takes the token. The read is then made again, at the endpoint returned. */
  reconnect?: () => Promise<Endpoint>;
  /** Default: the global one. */
  fetch?: Fetch;
}

type Query = Record<string, string | number | undefined>;
type Reply<T> = { data?: T; error?: { code?: ErrorCode; message: string } };

const MAX_RECONNECTS = 5;

export class Transport {
  private endpoint: Endpoint;

  constructor(private readonly options: ClientOptions) {
    this.endpoint = options;
  }

  get<T>(path: string, query: Query = {}, signal?: AbortSignal): Promise<T> {
    return this.reconnecting(() => this.send<T>(target(path, query), { signal }), signal);
  }

  /** The body of a reply that is a stream. */
  open(path: string, query: Query, signal: AbortSignal): Promise<ReadableStream<Uint8Array>> {
    return this.reconnecting(async () => {
      const response = await this.fetch(target(path, query), { signal });
      return (response.ok && response.body) || this.read<never>(response);
    }, signal);
  }

  /** Never repeated: the service may have acted on a request whose answer was lost. */
  post<T>(path: string, body: unknown): Promise<T> {
    return this.send(path, { method: 'POST', body: JSON.stringify(body) });
  }

  private async reconnecting<T>(ask: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    for (let tries = 0; ; tries++) {
      try {
        return await ask();
      } catch (error) {
        const { reconnect } = this.options;
        const mayHaveMoved =
          error instanceof NoAnswer || (error instanceof PawlError && error.code === 'unauthorized');
        if (!mayHaveMoved || signal?.aborted || !reconnect || tries === MAX_RECONNECTS) throw error;
        this.endpoint = await reconnect();
      }
    }
  }

  private async send<T>(path: string, init: Init): Promise<T> {
    return this.read(await this.fetch(path, init));
  }

  private fetch(path: string, init: Init): Promise<Answer> {
    const { url, token } = this.endpoint;
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    const send: Fetch = this.options.fetch ?? fetch;
    return send(url.replace(/\/+$/, '') + path, { ...init, headers }).catch((error) =>
      this.unreachable(error),
    );
  }

  private async read<T>(response: Answer): Promise<T> {
    const reply = (await response.json().catch((error) => this.unreachable(error))) as Reply<T> | null;
    if (reply?.error?.code) throw new PawlError(reply.error.code, reply.error.message);
    if (reply?.data === undefined) this.unreachable(new Error("The reply is not one of Pawl's."));
    return reply.data;
  }

  private unreachable(cause: unknown): never {
    const error = new NoAnswer(
      'unavailable',
      `The service at ${this.endpoint.url} did not answer. \`pawl list\` shows what it has done.`,
    );
    throw Object.assign(error, { cause });
  }
}

class NoAnswer extends PawlError {}

/** A name as a part of a path. One that a URL would swallow is refused with `advice`. */
export function segment(name: string, advice: string): string {
  if (/^\.{0,2}$/.test(name)) throw new PawlError('bad-request', advice);
  return encodeURIComponent(name);
}

export function runPath(run: string, ...rest: string[]): string {
  return ['/api/runs', segment(run, 'Name a run by its id, the start of its id, or `last`.'), ...rest].join(
    '/',
  );
}

function target(path: string, query: Query): string {
  return `${path}?${new URLSearchParams(mapValues(withoutUndefined(query), String))}`;
}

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
