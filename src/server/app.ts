/** The HTTP API: each route reads its request, calls one operation of the engine, and wraps the answer. */

import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { EngineContext } from '../engine/context.ts';
import { PawlError } from '../protocol/errors.ts';
import { type AccessPolicy, guard } from './access.ts';
import { createPage } from './page.ts';
import { failureOf, refuse } from './replies.ts';
import { ROUTES } from './routes/index.ts';
import { EVENT_STREAM } from './stream.ts';
import { oneATurn } from './turns.ts';

const MAX_BODY_BYTES = 4 * 2 ** 20;

export function createApp(engine: EngineContext, policy: AccessPolicy): Hono {
  const tooLarge = (c: Context) => refuse(c, new PawlError('bad-request', 'The body is over 4 MB.'), 413);
  const limit = bodyLimit({ maxSize: MAX_BODY_BYTES, onError: tooLarge });
  const app = new Hono().use(async (c, next) => {
    c.header('cache-control', 'no-store');
    c.header('x-content-type-options', 'nosniff');
    await next();
  });
  // After a restart every reader connects at once.
  const queueUp = oneATurn();
  for (const { method, path, access, reply, serve } of ROUTES)
    app.on(
      method,
      path,
      (_, next) => (reply === EVENT_STREAM ? queueUp().then(next) : next()),
      guard(engine, access, policy),
      method === 'GET' || access === 'signed' ? (_, next) => next() : limit,
      (c) => serve(engine, c),
    );
  // Which routes there are is told only to a holder of a token.
  app.use('/api/*', guard(engine, 'read', policy));
  app.route('/', createPage(engine, policy));
  return app
    .notFound((c) =>
      refuse(c, new PawlError('not-found', `There is no route ${c.req.method} ${c.req.path}.`)),
    )
    .onError((error, c) => refuse(c, failureOf(engine, error, c.req.path)));
}
