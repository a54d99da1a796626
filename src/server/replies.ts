/** The two shapes of a reply: `{ data }` and `{ error }`. */
import type { Context } from 'hono';
import { stream } from 'hono/streaming';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import type { EngineContext } from '../engine/context.ts';
import type { ErrorCode, PawlError } from '../protocol/errors.ts';
import { failureOf } from './failure.ts';

const STATUS: Record<ErrorCode, ContentfulStatusCode> = {
  'bad-request': 400,
  unauthorized: 401,
  forbidden: 403,
  'not-found': 404,
  conflict: 409,
  internal: 500,
  unavailable: 503,
};

const KEEP_ALIVE_MS = 20_000;

export async function reply(c: Context, data: unknown): Promise<Response> {
  return c.json({ data: await data });
}

export function refuse(c: Context, error: PawlError, status = STATUS[error.code]): Response {
  return c.json(refusal(error), status);
}

function refusal({ code, message }: PawlError) {
  return { error: { code, message } };
}

/** For work that can outlast a client's timeouts. The status is 200 either way, and white space keeps the line open. */
export function slowReply(
  engine: EngineContext,
  c: Context,
  work: (signal: AbortSignal) => Promise<unknown>,
): Response {
  c.header('content-type', 'application/json');
  return stream(c, async (body) => {
    const left = new AbortController();
    body.onAbort(() => left.abort());
    const timer = setInterval(() => body.write(' '), KEEP_ALIVE_MS);
    const answer = await work(left.signal).then(
      (data) => ({ data }),
      (error) => refusal(failureOf(engine, error, c.req.path)),
    );
    clearInterval(timer);
    await body.write(JSON.stringify(answer));
  });
}
