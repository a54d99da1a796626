/** The HTTP API: each route reads its request, calls one operation of the engine, and wraps the answer. */
import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import type { Logger } from 'pino';
import { z } from 'zod';
import { acceptRun, diffRun } from '../engine/changes.ts';
import type { EngineContext } from '../engine/context.ts';
import { cancelRun } from '../engine/control.ts';
import { getRun, listRuns, runEvents, runLog } from '../engine/runs.ts';
import { startRun } from '../engine/start.ts';
import { type Health, startRequestSchema } from '../protocol/api.ts';
import { type ErrorCode, PawlError } from '../protocol/errors.ts';
import type { Build } from '../protocol/home.ts';
import { requireToken, type Tokens } from './access.ts';
import { bodyOf, pageSchema, queryOf, wholeNumber } from './requests.ts';

const STATUS: Record<ErrorCode, ContentfulStatusCode> = {
  'bad-request': 400,
  unauthorized: 401,
  forbidden: 403,
  'not-found': 404,
  conflict: 409,
  internal: 500,
  unavailable: 503,
};

const MAX_BODY_BYTES = 4 * 2 ** 20;
const MAX_WAIT_MS = 60_000;

const listSchema = z.object({ loop: z.string().optional(), limit: wholeNumber.optional() });
const logSchema = pageSchema.extend({ waitMs: wholeNumber.default(0) });
const actorSchema = z.object({ by: z.string().max(200).default('the API') });

export function createApp(engine: EngineContext, options: Tokens & { build: Build; log: Logger }): Hono {
  const { log, build } = options;
  const reply = async (c: Context, data: unknown) => c.json({ data: await data });
  const refuse = (c: Context, { code, message }: PawlError) =>
    c.json({ error: { code, message } }, STATUS[code]);
  const tooLarge = (c: Context) =>
    c.json({ error: { code: 'bad-request', message: 'The body is over 4 MB.' } }, 413);

  return new Hono()
    .use('/api/*', requireToken(options, log), bodyLimit({ maxSize: MAX_BODY_BYTES, onError: tooLarge }))
    .get('/api/health', (c) => reply(c, { build } satisfies Health))
    .get('/api/runs', (c) => reply(c, listRuns(engine, queryOf(c, listSchema))))
    .post('/api/runs', async (c) => reply(c, startRun(engine, await bodyOf(c, startRequestSchema))))
    .get('/api/runs/:run', (c) => reply(c, getRun(engine, c.req.param('run'))))
    .get('/api/runs/:run/events', (c) =>
      reply(c, runEvents(engine, c.req.param('run'), queryOf(c, pageSchema))),
    )
    .get('/api/runs/:run/log', (c) => {
      const { waitMs, ...page } = queryOf(c, logSchema);
      return reply(
        c,
        runLog(engine, c.req.param('run'), page, AbortSignal.timeout(Math.min(waitMs, MAX_WAIT_MS))),
      );
    })
    .get('/api/runs/:run/diff', (c) => reply(c, diffRun(engine, c.req.param('run'))))
    .post('/api/runs/:run/accept', (c) => reply(c, acceptRun(engine, c.req.param('run'))))
    .post('/api/runs/:run/cancel', async (c) =>
      reply(c, cancelRun(engine, c.req.param('run'), (await bodyOf(c, actorSchema)).by)),
    )
    .notFound((c) =>
      refuse(c, new PawlError('not-found', `There is no route ${c.req.method} ${c.req.path}.`)),
    )
    .onError((error, c) => {
      if (error instanceof PawlError) return refuse(c, error);
      log.error({ err: error, path: c.req.path }, 'request failed');
      return refuse(c, new PawlError('internal', `${error.message} (more in ${engine.home.logFile})`));
    });
}
