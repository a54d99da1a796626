import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import type { Watcher } from '../tables.ts';

export const CHANNEL = 'pawl';
/** A connection that only listens would never learn that its server has vanished. */
const PROBE_MS = 5000;
const RETRY_MS = 250;

/** Tells the watcher of other processes' commits. */
export class Listener {
  private readonly sender = `${randomUUID()} `;
  private readonly stopping = new AbortController();
  private running?: Promise<void>;

  private constructor(
    private readonly config: pg.ClientConfig,
    private readonly watcher: Watcher,
  ) {}

  static async start(config: pg.ClientConfig, watcher: Watcher): Promise<Listener> {
    const listener = new Listener(config, watcher);
    await new Promise<void>((tried) => {
      listener.running = listener.run(tried);
    });
    return listener;
  }

  /** What to send on the channel. */
  message(topic: string): string {
    return this.sender + topic;
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.running;
  }

  private async run(tried: () => void): Promise<void> {
    while (!this.stopping.signal.aborted) {
      await this.listen(tried).catch(tried);
      if (!this.stopping.signal.aborted) await sleep(RETRY_MS);
    }
  }

  /** Until the connection is lost. */
  private async listen(listening: () => void): Promise<void> {
    const lost = new AbortController();
    const end = () => lost.abort();
    const client = new pg.Client({ ...this.config, query_timeout: PROBE_MS }).on('error', end);
    client.on('notification', ({ payload = '' }) => {
      if (!payload.startsWith(this.sender)) this.watcher(payload.slice(this.sender.length));
    });
    this.stopping.signal.addEventListener('abort', end);
    try {
      await client.connect();
      await client.query(`listen ${CHANNEL}`);
      listening();
      this.watcher();
      for (;;) {
        await sleep(PROBE_MS, undefined, { signal: lost.signal });
        await client.query('select 1');
      }
    } finally {
      this.stopping.signal.removeEventListener('abort', end);
      await client.end();
    }
  }
}
