import { after, awake } from '../../system/awake.ts';

/** An abort signal that remembers the first reason it was given. */
export class Stopper<Reason extends string> {
  reason?: Reason;
  private readonly controller = new AbortController();
  private readonly timers = new Map<Reason, () => void>();
  private readonly abort = () => this.controller.abort();

  /** When `outer` aborts, so does this one, with no reason of its own. */
  constructor(
    private readonly outer: AbortSignal,
    private readonly clock = new Clock(),
  ) {
    if (outer.aborted) this.abort();
    outer.addEventListener('abort', this.abort);
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  stop(reason: Reason): void {
    if (!this.signal.aborted) this.reason = reason;
    this.abort();
  }

  /** By the clock. It replaces the earlier deadline for this reason. */
  after(ms: number, reason: Reason): this {
    this.never(reason);
    this.timers.set(
      reason,
      after(ms, () => this.stop(reason), this.clock),
    );
    return this;
  }

  never(reason: Reason): void {
    this.timers.get(reason)?.();
  }

  dispose(): void {
    for (const callOff of this.timers.values()) callOff();
    this.outer.removeEventListener('abort', this.abort);
  }
}

/** An attempt's working time. It stands still while the attempt waits, and while the machine sleeps. */
export class Clock {
  private banked = 0;
  private since = awake.ms;
  private pauses = 0;

  get ms(): number {
    return this.banked + (this.pauses > 0 ? 0 : awake.ms - this.since);
  }

  async pausedFor<T>(wait: Promise<T>): Promise<T> {
    this.banked = this.ms;
    this.pauses++;
    try {
      return await wait;
    } finally {
      if (--this.pauses === 0) this.since = awake.ms;
    }
  }
}
