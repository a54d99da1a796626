/** Webhooks: the one route that strangers may reach, so all that it takes in is bounded. */
import type { Context } from 'hono';
import { checkSignature, findHook, receive } from '../../engine/triggers/webhook.ts';
import { PawlError } from '../../protocol/errors.ts';
import { hookReplySchema } from '../../protocol/loops.ts';
import { refuse } from '../replies.ts';
import { rawRoute } from '../route.ts';

/** A token bucket for each key. */
export class RateLimit {
  private readonly buckets = new Map<string, { tokens: number; at: number }>();

  constructor(private readonly rate: { burst: number; perSecond: number }) {}

  allows(key: string, now = performance.now()): boolean {
    const { burst, perSecond } = this.rate;
    const last = this.buckets.get(key) ?? { tokens: burst, at: now };
    const tokens = Math.min(burst, last.tokens + ((now - last.at) / 1000) * perSecond);
    this.buckets.set(key, { tokens: tokens >= 1 ? tokens - 1 : tokens, at: now });
    return tokens >= 1;
  }
}

const MAX_BODY_BYTES = 25 * 2 ** 20;
/** Over all the bodies that are being read. */
const MAX_HELD_BYTES = 10 * MAX_BODY_BYTES;
const RETRY_AFTER_SECONDS = '30';

/** Only signed deliveries count, so that nobody without the secret can use a loop's allowance up. */
const deliveries = new RateLimit({ burst: 2000, perSecond: 20 });
let heldBytes = 0;

export const HOOK_ROUTES = [
  rawRoute({
    method: 'POST',
    path: '/hooks/:loop',
    summary: 'Deliver a webhook, signed with X-Hub-Signature-256',
    access: 'signed',
    reply: hookReplySchema,
    status: 202,
    async handle(engine, c, { params }) {
      const hook = await findHook(engine, params.loop);
      const body = await readBody(c);
      if (body === 'too large')
        return refuse(c, new PawlError('bad-request', 'The body is over 25 MB.'), 413);
      if (body === 'busy') return slowDown(c);
      checkSignature(engine, hook, body, c.req.header('x-hub-signature-256') ?? '');
      if (!deliveries.allows(hook.loop.name)) return slowDown(c);
      return c.json({ data: await receive(engine, hook, body, c.req.header()) }, 202);
    },
  }),
];

async function readBody(c: Context): Promise<Buffer | 'too large' | 'busy'> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  let held = 0;
  let busy = false;
  try {
    // A body that is too large is still read, up to a point, since many senders hear no answer before they have finished.
    for await (const chunk of c.req.raw.body ?? []) {
      size += chunk.length;
      if (size > 4 * MAX_BODY_BYTES) break;
      busy ||= heldBytes > MAX_HELD_BYTES;
      if (busy || size > MAX_BODY_BYTES) continue;
      chunks.push(chunk);
      held += chunk.length;
      heldBytes += chunk.length;
    }
  } finally {
    heldBytes -= held;
  }
  return size > MAX_BODY_BYTES ? 'too large' : busy ? 'busy' : Buffer.concat(chunks);
}

function slowDown(c: Context): Response {
  c.header('retry-after', RETRY_AFTER_SECONDS);
  return refuse(c, new PawlError('unavailable', 'Too many deliveries. Send this one again later.'), 429);
}
