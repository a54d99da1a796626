/** The two shapes of a reply, `{ data }` and `{ error }`, and what a caller is told of an error. */

import { isGrpcServiceError } from '@temporalio/client';
import type { Context } from 'hono';
import { stream } from 'hono/streaming';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import type { EngineContext } from '../engine/context.ts';
import { fullDisk } from '../engine/disk.ts';
import { type ErrorCode, messageOf, PawlError, Unreachable } from '../protocol/errors.ts';
import { createMask } from '../protocol/secrets.ts';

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

/** gRPC's DEADLINE_EXCEEDED and UNAVAILABLE. */
const NO_ANSWER = [4, 14];

export function failureOf({ home, log, workerEnv }: EngineContext, error: unknown, path: string): PawlError {
  if (error instanceof PawlError) return error;
  const mask = createMask(workerEnv);
  if (error instanceof Unreachable) return new PawlError('unavailable', mask(error.message));
  const grpc = [error, error instanceof Error && error.cause].find(isGrpcServiceError);
  if (grpc && NO_ANSWER.includes(grpc.code))
    return new PawlError('unavailable', `Temporal does not answer (${mask(grpc.details)}). Try again.`);
  log.error({ err: error, path }, 'request failed');
  return fullDisk(home) ?? new PawlError('internal', `${mask(messageOf(error))} (more in ${home.logFile})`);
}
