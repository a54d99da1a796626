/** The HTTP API: each route reads its request, calls one operation of the engine, and wraps the answer. */
import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { Logger } from 'pino';
import * as z from 'zod';
import { answerApproval } from '../engine/approvals.ts';
import { acceptRun, diffRun } from '../engine/changes.ts';
import type { EngineContext } from '../engine/context.ts';
import { cancelRun, interruptRun, pauseRun, resumeRun, steerRun } from '../engine/control.ts';
import { evidenceOf, verifiedEvidenceOf } from '../engine/evidence.ts';
import { rerunRun } from '../engine/rerun.ts';
import { recurringRisks } from '../engine/risks.ts';
import { getRun, listRuns, runEvents, runLog } from '../engine/runs.ts';
import { startRun } from '../engine/start.ts';
import {
  actorSchema,
  answerRequestSchema,
  gcRequestSchema,
  type Health,
  rerunRequestSchema,
  startRequestSchema,
  steerRequestSchema,
} from '../protocol/api.ts';
import { PawlError } from '../protocol/errors.ts';
import type { Build } from '../protocol/home.ts';
import { requireToken, type Tokens } from './access.ts';
import { refuse, reply, slowReply } from './replies.ts';
import { bodyOf, pageSchema, queryOf, wholeNumber } from './requests.ts';

const MAX_BODY_BYTES = 4 * 2 ** 20;
const MAX_WAIT_MS = 60_000;

const listSchema = z.object({ loop: z.string().optional(), limit: wholeNumber.optional() });
const logSchema = pageSchema.extend({ waitMs: wholeNumber.default(0) });
const risksSchema = z.object({ days: wholeNumber.default(30), minRuns: wholeNumber.default(2) });

export function createApp(engine: EngineContext, options: Tokens & { build: Build; log: Logger }): Hono {
  const { log, build } = options;
  const tooLarge = (c: Context) => refuse(c, new PawlError('bad-request', 'The body is over 4 MB.'), 413);
  return new Hono()
    .use('/api/*', requireToken(options, log), bodyLimit({ maxSize: MAX_BODY_BYTES, onError: tooLarge }))
    .get('/api/health', (c) => reply(c, { build } satisfies Health))
    .get('/api/risks', (c) => reply(c, recurringRisks(engine, queryOf(c, risksSchema))))
    .get('/api/runs', (c) => reply(c, listRuns(engine, queryOf(c, listSchema))))
    .post('/api/runs', async (c) => reply(c, startRun(engine, await bodyOf(c, startRequestSchema))))
    .post('/api/gc', async (c) => {
      const request = await bodyOf(c, gcRequestSchema);
      return slowReply(c, () => engine.collectGarbage(request));
    })
    .route('/api/runs/:run', runRoutes(engine))
    .notFound((c) =>
      refuse(c, new PawlError('not-found', `There is no route ${c.req.method} ${c.req.path}.`)),
    )
    .onError((error, c) => {
      if (error instanceof PawlError) return refuse(c, error);
      log.error({ err: error, path: c.req.path }, 'request failed');
      return refuse(c, new PawlError('internal', `${error.message} (more in ${engine.home.logFile})`));
    });
}

function runRoutes(engine: EngineContext): Hono {
  const run = (c: Context) => c.req.param('run') ?? '';
  const act = (operation: typeof cancelRun) => async (c: Context) =>
    reply(c, operation(engine, run(c), (await bodyOf(c, actorSchema)).by));
  return new Hono()
    .get('/', (c) => reply(c, getRun(engine, run(c))))
    .get('/events', (c) => reply(c, runEvents(engine, run(c), queryOf(c, pageSchema))))
    .get('/log', (c) => {
      const { waitMs, ...page } = queryOf(c, logSchema);
      return reply(c, runLog(engine, run(c), page, AbortSignal.timeout(Math.min(waitMs, MAX_WAIT_MS))));
    })
    .get('/diff', (c) => reply(c, diffRun(engine, run(c))))
    .get('/evidence', (c) => reply(c, evidenceOf(engine, run(c))))
    .post('/verify', async (c) => {
      const { env } = await bodyOf(c, startRequestSchema.pick({ env: true }));
      return slowReply(c, (signal) => verifiedEvidenceOf(engine, run(c), env, signal));
    })
    .post('/accept', (c) => reply(c, acceptRun(engine, run(c))))
    .post('/cancel', act(cancelRun))
    .post('/pause', act(pauseRun))
    .post('/resume', act(resumeRun))
    .post('/interrupt', act(interruptRun))
    .post('/steer', async (c) => reply(c, steerRun(engine, run(c), await bodyOf(c, steerRequestSchema))))
    .post('/rerun', async (c) => reply(c, rerunRun(engine, run(c), await bodyOf(c, rerunRequestSchema))))
    .post('/approve', async (c) =>
      reply(c, answerApproval(engine, run(c), 'approved', await bodyOf(c, answerRequestSchema))),
    )
    .post('/reject', async (c) =>
      reply(c, answerApproval(engine, run(c), 'rejected', await bodyOf(c, answerRequestSchema))),
    );
}
