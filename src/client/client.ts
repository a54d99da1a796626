/** The typed client of the HTTP API. Every surface goes through it. */

import type {
  Accepted,
  AnswerRequest,
  Approval,
  Collected,
  Diff,
  GcRequest,
  Health,
  LogPage,
  RecurringRisk,
  RerunRequest,
  Run,
  StartRequest,
  SteerRequest,
} from '../protocol/api.ts';
import { type ErrorCode, PawlError } from '../protocol/errors.ts';
import type { PawlEvent } from '../protocol/events.ts';
import type { Evidence } from '../protocol/evidence.ts';
import { isFinal } from '../protocol/outcomes.ts';

export interface Endpoint {
  url: string;
  token: string;
}

export interface ClientOptions extends Endpoint {
  /** Called when the service does not answer a read. The read is then made again, at the endpoint returned. */
  reconnect?: () => Promise<Endpoint>;
}

type Query = Record<string, string | number | undefined>;
type Reply<T> = { data: T; error?: undefined } | { error: { code: ErrorCode; message: string } };

const PAGE = 500;
const LONG_POLL_MS = 25_000;
const MAX_RECONNECTS = 5;

/** Wherever a method takes `run`, it is an id, a unique prefix, or `last`. */
export class PawlClient {
  private endpoint: Endpoint;

  constructor(private readonly options: ClientOptions) {
    this.endpoint = options;
  }

  health(signal?: AbortSignal): Promise<Health> {
    return this.get('/api/health', {}, signal);
  }

  start(request: StartRequest): Promise<Run> {
    return this.post('/api/runs', request);
  }

  /** Newest first. */
  list(filter: { loop?: string; limit?: number } = {}): Promise<Run[]> {
    return this.get('/api/runs', filter);
  }

  status(run: string): Promise<Run> {
    return this.get(pathOf(run));
  }

  /** The events so far, in order. */
  async *events(run: string, afterId = 0): AsyncGenerator<PawlEvent> {
    const { id } = await this.status(run);
    for (let after = afterId; ; ) {
      const page = await this.get<PawlEvent[]>(pathOf(id, 'events'), { afterId: after, limit: PAGE });
      yield* page;
      const last = page.at(-1);
      if (!last || page.length < PAGE) return;
      after = last.id;
    }
  }

  /** Each event once and in order, with its receipt. With `follow` it goes on until the run has ended. */
  async *log(run: string, { follow = false, afterId = 0 } = {}): AsyncGenerator<LogPage> {
    for (let ref = run, after = afterId; ; ) {
      const query = { afterId: after, limit: PAGE, waitMs: follow ? LONG_POLL_MS : 0 };
      const page = await this.get<LogPage>(pathOf(ref, 'log'), query);
      yield page;
      if (page.entries.length < PAGE && (!follow || isFinal(page.run.state))) return;
      ref = page.run.id;
      after = page.entries.at(-1)?.event.id ?? after;
    }
  }

  /** The run, once it has ended. */
  async wait(run: string): Promise<Run> {
    let last = await this.status(run);
    for await (const page of this.log(last.id, { follow: true, afterId: Number.MAX_SAFE_INTEGER }))
      last = page.run;
    return last;
  }

  diff(run: string): Promise<Diff> {
    return this.get(pathOf(run, 'diff'));
  }

  evidence(run: string): Promise<Evidence> {
    return this.get(pathOf(run, 'evidence'));
  }

  /** The evidence, after running the level 1 and 2 gates again under `env`. */
  verify(run: string, env?: Record<string, string>): Promise<Evidence> {
    return this.post(pathOf(run, 'verify'), { env });
  }

  risks(filter: { days?: number; minRuns?: number } = {}): Promise<RecurringRisk[]> {
    return this.get('/api/risks', filter);
  }

  approve(run: string, answer: AnswerRequest = {}): Promise<Approval> {
    return this.post(pathOf(run, 'approve'), answer);
  }

  reject(run: string, answer: AnswerRequest): Promise<Approval> {
    return this.post(pathOf(run, 'reject'), answer);
  }

  accept(run: string): Promise<Accepted> {
    return this.post(pathOf(run, 'accept'), {});
  }

  /** Asks, and returns at once. */
  cancel(run: string, by?: string): Promise<Run> {
    return this.post(pathOf(run, 'cancel'), { by });
  }

  /** Takes effect after the current step. */
  pause(run: string, by?: string): Promise<Run> {
    return this.post(pathOf(run, 'pause'), { by });
  }

  /** Stops the current step now, and pauses. */
  interrupt(run: string, by?: string): Promise<Run> {
    return this.post(pathOf(run, 'interrupt'), { by });
  }

  resume(run: string, by?: string): Promise<Run> {
    return this.post(pathOf(run, 'resume'), { by });
  }

  steer(run: string, request: SteerRequest): Promise<Run> {
    return this.post(pathOf(run, 'steer'), request);
  }

  /** Gives the new run. */
  rerun(run: string, request: RerunRequest = {}): Promise<Run> {
    return this.post(pathOf(run, 'rerun'), request);
  }

  gc(request: GcRequest = {}): Promise<Collected> {
    return this.post('/api/gc', request);
  }

  private async get<T>(path: string, query: Query = {}, signal?: AbortSignal): Promise<T> {
    const pairs = Object.entries(query).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, `${value}`]],
    );
    const target = `${path}?${new URLSearchParams(Object.fromEntries(pairs))}`;
    for (let tries = 0; ; tries++) {
      try {
        return await this.send<T>(target, { signal });
      } catch (error) {
        if (!(error instanceof Unreachable) || !this.options.reconnect || tries === MAX_RECONNECTS)
          throw error;
        this.endpoint = await this.options.reconnect();
      }
    }
  }

  /** Never repeated: the service may have acted on a request whose answer was lost. */
  private post<T>(path: string, body: unknown): Promise<T> {
    return this.send(path, { method: 'POST', body: JSON.stringify(body) });
  }

  private async send<T>(path: string, init: RequestInit): Promise<T> {
    const { url, token } = this.endpoint;
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    let reply: Reply<T>;
    try {
      reply = (await (await fetch(url + path, { ...init, headers })).json()) as Reply<T>;
    } catch {
      throw new Unreachable(
        'unavailable',
        `The service at ${url} did not answer. \`pawl list\` shows what it has done.`,
      );
    }
    if (reply.error) throw new PawlError(reply.error.code, reply.error.message);
    return reply.data;
  }
}

class Unreachable extends PawlError {}

function pathOf(run: string, ...rest: string[]): string {
  if (/^\.{0,2}$/.test(run))
    throw new PawlError('bad-request', 'Name a run by its id, the start of its id, or `last`.');
  return ['/api/runs', encodeURIComponent(run), ...rest].join('/');
}
