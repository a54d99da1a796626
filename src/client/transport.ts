/** Requests to the service, and their two kinds of reply. */
import { type ErrorCode, PawlError } from '../protocol/errors.ts';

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

const MAX_RECONNECTS = 5;

export class Transport {
  private endpoint: Endpoint;

  constructor(private readonly options: ClientOptions) {
    this.endpoint = options;
  }

  async get<T>(path: string, query: Query = {}, signal?: AbortSignal): Promise<T> {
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
  post<T>(path: string, body: unknown): Promise<T> {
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
