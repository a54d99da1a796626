/** Ports for servers that must be told theirs before they start. */
import { once } from 'node:events';
import { createServer } from 'node:net';

/** Below those that the system hands out, so that nothing takes one meanwhile. Each of vitest's workers has its own. */
const EACH = 1000;
const FIRST = 20_000 + (Number(process.env.VITEST_POOL_ID ?? 0) % 12) * EACH;

/** Another checkout's tests start elsewhere. */
let last = process.pid;

export async function freePort() {
  for (let tried = 0; tried < EACH; tried++) {
    const port = FIRST + (++last % EACH);
    const server = createServer().listen(port, '127.0.0.1');
    if (await once(server, 'listening').catch(() => false)) {
      await once(server.close(), 'close');
      return port;
    }
  }
  throw new Error(`All ${EACH} ports from ${FIRST} are taken.`);
}
