/** Who may call the API, and the record of what they did. */
import { createHash, timingSafeEqual } from 'node:crypto';
import { isIP } from 'node:net';
import type { HttpBindings } from '@hono/node-server';
import type { Context, MiddlewareHandler } from 'hono';
import type { Logger } from 'pino';
import type { EngineContext } from '../engine/context.ts';
import { PawlError } from '../protocol/errors.ts';
import type { Tokens } from '../protocol/home.ts';
import { oneLine } from '../protocol/text.ts';
import { type Level, levelOfBrowser } from './browsers.ts';
import type { Access } from './route.ts';
import { EVENT_STREAM } from './stream.ts';

const RECHECK_MS = 2000;

export interface AccessPolicy {
  /** Asked at each request. */
  tokens(): Tokens;
  /** Host names, beside `localhost` and IP addresses, under which the service may be reached. */
  allowedHosts: string[];
  log: Logger;
}

declare module 'hono' {
  interface ContextVariableMap {
    /** Who a request says is acting. */
    by?: string;
  }
}

export function guard({ store }: EngineContext, access: Access, policy: AccessPolicy): MiddlewareHandler {
  // No log level silences the audit.
  const audit = policy.log.child({ audit: true }, { level: 'info' });
  return async (c, next) => {
    if (access !== 'signed') checkOrigin(c, policy.allowedHosts);
    if (access === 'signed' || access === 'open') return next();
    const given = bearerOf(c);
    const levelNow = async () => {
      const tokens = policy.tokens();
      return levelOfToken(given, tokens) ?? levelOfBrowser(store, given, tokens);
    };
    const token = await levelNow();
    if (!token) {
      c.header('www-authenticate', 'Bearer');
      throw new PawlError(
        'unauthorized',
        'Send `Authorization: Bearer TOKEN`. `pawl up --json` prints the tokens.',
      );
    }
    if (access === 'read') {
      await next();
      if (c.res.headers.get('content-type') === EVENT_STREAM) endWithAccess(c, levelNow);
      if (token === 'control') policy.log.debug(describe(c, c.res.status), 'read with the control token');
    } else if (token === 'read') {
      audit.warn(describe(c, 403), 'control action refused');
      throw new PawlError('forbidden', 'The read token opens GET routes only. Use the control token.');
    } else {
      await next();
      audit.info(describe(c, c.res.status), 'control action');
    }
  };
}

/** A web page can point a name of its own at this machine, or post to it from its own origin. It can forge neither header. */
function checkOrigin(c: Context, allowedHosts: string[]): void {
  const { host, hostname } = new URL(c.req.url);
  const isAddress = isIP(hostname.replace(/^\[|\]$/g, '')) !== 0;
  if (!isAddress && hostname !== 'localhost' && !allowedHosts.includes(hostname)) {
    throw new PawlError(
      'forbidden',
      `The service does not answer as ${hostname}. Add that name to PAWL_ALLOWED_HOSTS, and run \`pawl down\`.`,
    );
  }
  const origin = c.req.header('origin');
  if (origin === undefined) return;
  const from = URL.canParse(origin) ? new URL(origin) : undefined;
  if (from?.host === host || (from && allowedHosts.includes(from.hostname))) return;
  throw new PawlError(
    'forbidden',
    `A page of ${oneLine(origin, 100)} may not call the service. Behind a proxy, add its name to PAWL_ALLOWED_HOSTS.`,
  );
}

export function bearerOf(c: Context): string {
  return /^Bearer +(\S+)$/i.exec(c.req.header('authorization') ?? '')?.[1] ?? '';
}

/** Undefined unless this is one of the service's own two tokens. */
export function levelOfToken(given: string, { readToken, controlToken }: Tokens): Level | undefined {
  if (isSameToken(given, controlToken)) return 'control';
  return isSameToken(given, readToken) ? 'read' : undefined;
}

/** A stream outlives the check of its request, and must not outlive its token. */
function endWithAccess(c: Context, levelNow: () => Promise<Level | undefined>): void {
  const { outgoing } = c.env as HttpBindings;
  if (outgoing.destroyed) return;
  // While the store is away a stream has nothing to tell.
  const look = () =>
    levelNow().then(
      (level) => level || outgoing.destroy(),
      () => {},
    );
  const timer = setInterval(look, RECHECK_MS);
  outgoing.once('close', () => clearInterval(timer));
}

/** The time that it takes says nothing of either. */
function isSameToken(a: string, b: string): boolean {
  const digest = (text: string) => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(a), digest(b));
}

/** Never the body, the query or a header: those may hold an environment or a token. */
function describe(c: Context, status: number) {
  const from = (c.env as HttpBindings | undefined)?.incoming.socket.remoteAddress;
  return { method: c.req.method, path: oneLine(c.req.path, 300), status, by: c.get('by'), from };
}
