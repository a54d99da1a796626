/** How often a deadline is looked at, at the least and, while the clock stands still, at the most. */
const [LONGEST_NAP_MS, SHORTEST_NAP_MS] = [3_600_000, 50];

/** An abort signal that remembers the first reason it was given. */
export class Stopper<Reason extends string> {
  reason?: Reason;
  private readonly controller = new AbortController();
  private readonly timers = new Map<Reason, NodeJS.Timeout>();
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
    const deadline = this.clock.ms + ms;
    const look = () => {
      const left = deadline - this.clock.ms;
      if (left <= 0) this.stop(reason);
      else
        this.timers.set(reason, setTimeout(look, Math.min(Math.max(left, SHORTEST_NAP_MS), LONGEST_NAP_MS)));
    };
    look();
    return this;
  }

  never(reason: Reason): void {
    clearTimeout(this.timers.get(reason));
  }

  dispose(): void {
    for (const timer of this.timers.values()) clearTimeout(timer);
    this.outer.removeEventListener('abort', this.abort);
  }
}

/** An attempt's working time. It stands still while the attempt waits, and while the machine sleeps. */
export class Clock {
  private banked = 0;
  private since = performance.now();
  private pauses = 0;

  get ms(): number {
    return this.banked + (this.pauses > 0 ? 0 : performance.now() - this.since);
  }

  async pausedFor<T>(wait: Promise<T>): Promise<T> {
    this.banked = this.ms;
    this.pauses++;
    try {
      return await wait;
    } finally {
      if (--this.pauses === 0) this.since = performance.now();
    }
  }
}
