/** The web page's files, which hold no data and need no token, and signing in and out. */
import { readFileSync } from 'node:fs';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import * as z from 'zod';
import type { EngineContext } from '../engine/context.ts';
import { builtFile } from '../protocol/build.ts';
import { PawlError } from '../protocol/errors.ts';
import type { Tokens } from '../protocol/home.ts';
import { type Grant, SIGN_IN_PATH, SIGN_OUT_PATH } from '../protocol/sign-in.ts';
import { spendTicket } from '../protocol/tickets.ts';
import { type AccessPolicy, bearerOf, guard, levelOfToken } from './access.ts';
import { signIn, signOut } from './browsers.ts';
import { refuse, reply } from './replies.ts';
import { bodyOf } from './route.ts';

const FILES = [
  ['/', 'web.html', 'text/html'],
  ['/web.js', 'web.js', 'text/javascript'],
  ['/web.css', 'web.css', 'text/css'],
  ['/web.svg', 'web.svg', 'image/svg+xml'],
] as const;

/** With Trusted Types required and no policy allowed, no script can turn text into markup. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

const HEADERS = { 'content-security-policy': POLICY, 'referrer-policy': 'same-origin' };

const signInSchema = z.strictObject({ secret: z.string().describe('A ticket or a token') });

export function createPage(engine: EngineContext, policy: AccessPolicy): Hono {
  const open = guard(engine, 'open', policy);
  const page = new Hono();
  for (const [path, file, type] of FILES)
    page.get(path, open, (c) =>
      c.body(readFileSync(builtFile(file), 'utf8'), 200, {
        ...HEADERS,
        'content-type': `${type}; charset=utf-8`,
      }),
    );
  const small = bodyLimit({
    maxSize: 1024,
    onError: (c) => refuse(c, new PawlError('bad-request', 'That is too long to be a token.'), 413),
  });
  page.post(SIGN_IN_PATH, open, small, async (c) =>
    reply(c, await grantFor((await bodyOf(c, signInSchema)).secret, engine, policy.tokens())),
  );
  return page.post(SIGN_OUT_PATH, open, small, async (c) => {
    await signOut(engine.store, bearerOf(c), policy.tokens());
    return reply(c, {});
  });
}

async function grantFor(secret: string, { home, store }: EngineContext, tokens: Tokens): Promise<Grant> {
  const level = levelOfToken(secret, tokens);
  const grant = level ? { control: level === 'control', by: 'the web page' } : spendTicket(home, secret);
  if (grant) return { ...grant, token: await signIn(store, grant.control ? 'control' : 'read', tokens) };
  throw new PawlError(
    'unauthorized',
    'That is neither a token of this service nor an unused ticket. Run `pawl open`.',
  );
}
