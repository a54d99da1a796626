/** This worker's membership of a fleet: it reports what it can run, and so that it is alive. */

import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { PawlError } from '../../protocol/errors.ts';
import type { Environment } from '../../protocol/home.ts';
import { CAPABILITIES } from '../../spec/capabilities.ts';
import type { Store } from '../../store/store.ts';
import { type Advert, REPORT_MS } from '../../store/workers.ts';
import { findOnPath } from '../../system/files.ts';

/** After an outage of the database every worker looks lost, until each has had time to report. */
const SETTLE_MS = 3 * REPORT_MS;

export class Member {
  private reportedAt = Number.NEGATIVE_INFINITY;
  private steadySince = Number.POSITIVE_INFINITY;

  constructor(
    private readonly store: Store,
    private readonly env: Environment,
    private readonly self: Pick<Advert, 'id' | 'name' | 'labels' | 'version'>,
  ) {}

  get id(): string {
    return this.self.id;
  }

  get inTouch(): boolean {
    return performance.now() - this.reportedAt < SETTLE_MS;
  }

  /** Whether it has been in touch long enough to tell a lost worker from a lost database. */
  get canJudge(): boolean {
    return this.inTouch && performance.now() - this.steadySince > SETTLE_MS;
  }

  async join(): Promise<void> {
    const twin = await this.liveTwin();
    if (twin)
      throw new PawlError(
        'conflict',
        `The worker ${twin.name} is up with a copy of this home. Give each worker a PAWL_HOME of its own, which starts empty.`,
      );
    await this.report('up');
  }

  async report(state: 'up' | 'stopping'): Promise<void> {
    const runtimes = Object.entries(CAPABILITIES)
      .filter(([, { program }]) => program === null || findOnPath(program, this.env.PATH))
      .map(([runtime]) => runtime);
    await this.store.workers.report({ ...this.self, state, runtimes, machine: hostname() });
    if (!this.inTouch) this.steadySince = performance.now();
    this.reportedAt = performance.now();
  }

  /** A container comes back with its home under another host name, so only a new report shows a second machine. */
  private async liveTwin(): Promise<{ name: string } | undefined> {
    for (let silentMs = 0; ; await sleep(REPORT_MS / 10)) {
      const twin = (await this.store.workers.list()).find(({ id }) => id === this.id);
      if (twin?.state !== 'up' || twin.machine === hostname() || twin.silentMs > SETTLE_MS) return undefined;
      if (twin.silentMs < silentMs) return twin;
      silentMs = twin.silentMs;
    }
  }
}

/** The task queue that only this home's worker polls. */
export function queueOf(homeId: string): string {
  return `pawl-${homeId}`;
}
