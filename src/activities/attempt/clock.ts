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
