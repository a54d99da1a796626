/** One attempt's own `opencode serve`: on loopback, and behind a password made for it. */
import { randomUUID } from 'node:crypto';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { parseJson } from '../../protocol/errors.ts';
import { readLines } from '../../system/lines.ts';
import type { Child } from '../../system/supervisor.ts';
import { type Ending, EVENT_CHARS, ending } from '../process.ts';
import type { AttemptRequest, RuntimeHost } from '../runtime.ts';
import { failureOfError, Stop } from './errors.ts';
import { namedError } from './wire.ts';

const LISTENING = /listening on (http:\/\/127\.0\.0\.1:\d+)/;
const USER = 'pawl';

type Method = 'GET' | 'POST' | 'PATCH';

/** The server cannot be reached any more. How its process ended says why. */
export class Gone extends Error {}

export class Server {
  readonly ended: Promise<Ending>;
  private readonly child: Child;
  private readonly url: Promise<string | undefined>;
  private readonly password = randomUUID();

  constructor({ program, cwd, env }: AttemptRequest, args: string[], host: RuntimeHost) {
    this.child = host.spawn({
      argv: [program, 'serve', ...args, '--hostname', '127.0.0.1', '--port', '0'],
      cwd,
      env: {
        ...env,
        OPENCODE_CONFIG_CONTENT: withOwnConfig(env.OPENCODE_CONFIG_CONTENT),
        OPENCODE_SERVER_USERNAME: USER,
        OPENCODE_SERVER_PASSWORD: this.password,
      },
    });
    this.ended = ending(this.child, host);
    this.url = new Promise((resolve) => {
      void readLines(this.child.stdout, EVENT_CHARS, (line) => {
        const url = LISTENING.exec(line)?.[1];
        if (url) resolve(url);
      }).then(() => resolve(undefined));
    });
  }

  async started(): Promise<boolean> {
    return (await this.url) !== undefined;
  }

  /** Throws {@link Stop} if the server refuses, or answers in another shape. */
  async call<Reply>(method: Method, path: string, reply: z.ZodType<Reply>, body?: unknown): Promise<Reply> {
    const response = await this.send(method, path, body);
    const answer = parseJson(await text(response).catch(gone));
    const status = response.statusCode ?? 0;
    if (status >= 400) {
      const error = namedError.safeParse(answer).data;
      const broken = status < 500 || (error && failureOfError(error).kind === 'broken');
      const report = `${method} ${path} gave ${status}: ${JSON.stringify(answer)}`;
      throw new Stop(broken ? 'broken' : 'transient', report);
    }
    const parsed = reply.safeParse(answer);
    if (parsed.success) return parsed.data;
    throw new Stop('broken', `Pawl does not understand this release's answer to ${method} ${path}.`);
  }

  /** As `call`, for a request whose answer says nothing. */
  async tell(method: Method, path: string, body: unknown): Promise<void> {
    await this.call(method, path, z.unknown(), body);
  }

  /** Passes on every event, and throws {@link Gone} when there are no more. */
  async listen(onEvent: (event: unknown) => void): Promise<never> {
    await readLines(await this.send('GET', '/event'), EVENT_CHARS, (line) => {
      if (line.startsWith('data:')) onEvent(parseJson(line.slice('data:'.length)));
    }).catch(gone);
    throw new Gone();
  }

  async stop(): Promise<Ending> {
    await this.child.stop();
    return this.ended;
  }

  /** Not `fetch`, which has time limits of its own, and may send the request to a proxy. */
  private async send(method: Method, path: string, body?: unknown): Promise<IncomingMessage> {
    const url = await this.url;
    if (!url) throw new Gone();
    const headers = { 'content-type': 'application/json' };
    const options = { method, headers, auth: `${USER}:${this.password}`, agent: false };
    return new Promise<IncomingMessage>((resolve, reject) => {
      httpRequest(url + path, options, resolve)
        .on('error', reject)
        .end(JSON.stringify(body));
    }).catch(gone);
  }
}

function gone(cause: unknown): never {
  throw new Gone(undefined, { cause });
}

const config = z.looseObject({ experimental: z.looseObject({}).optional() });

/**
 * OpenCode lays this variable over the user's config files. One denial also rejects the calls
 * that wait beside it, and without this setting that would end the turn.
 */
function withOwnConfig(content: string | undefined): string {
  const own = config.safeParse(parseJson(content || '{}')).data;
  if (!own) return content ?? '';
  return JSON.stringify({ ...own, experimental: { continue_loop_on_deny: true, ...own.experimental } });
}
