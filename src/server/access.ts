/** Who may call the API. */
import { createHash, timingSafeEqual } from 'node:crypto';
import type { MiddlewareHandler } from 'hono';
import type { Logger } from 'pino';
import { PawlError } from '../protocol/errors.ts';

export interface Tokens {
  readToken: string;
  controlToken: string;
}

/** The read token opens GET routes. The control token opens all, and each action taken with it is logged. */
export function requireToken({ readToken, controlToken }: Tokens, log: Logger): MiddlewareHandler {
  return async (c, next) => {
    const given = /^Bearer +(\S+)$/i.exec(c.req.header('authorization') ?? '')?.[1] ?? '';
    const controls = same(given, controlToken);
    if (!controls && !same(given, readToken)) {
      c.header('www-authenticate', 'Bearer');
      throw new PawlError(
        'unauthorized',
        'Send `Authorization: Bearer TOKEN`. `pawl up --json` prints the tokens.',
      );
    }
    const { method, path } = c.req;
    const reads = method === 'GET' || method === 'HEAD';
    if (!reads && !controls)
      throw new PawlError('forbidden', 'The read token opens GET routes only. Use the control token.');
    await next();
    if (!reads) log.info({ audit: true, method, path, status: c.res.status }, 'control action');
  };
}

function same(a: string, b: string): boolean {
  const digest = (text: string) => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(a), digest(b));
}
