import { MAX_TIMEOUT_MS } from '../spec/duration.ts';

/** An abort signal that remembers the first reason it was given. */
export class Stopper<Reason extends string> {
  reason?: Reason;
  private readonly controller = new AbortController();
  private readonly timers = new Map<Reason, NodeJS.Timeout>();
  private readonly abort = () => this.controller.abort();

  /** When `outer` aborts, so does this one, with no reason of its own. */
  constructor(private readonly outer: AbortSignal) {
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

  /** Replaces the earlier timer for this reason. */
  after(ms: number, reason: Reason): this {
    this.never(reason);
    if (ms <= 0) this.stop(reason);
    else if (ms <= MAX_TIMEOUT_MS)
      this.timers.set(
        reason,
        setTimeout(() => this.stop(reason), ms),
      );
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
