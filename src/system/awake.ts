/**
 * Time as this process has lived it. A suspend stops the monotonic clock on Linux, but not on every
 * system, and a stopped process sees both clocks run on. So a pulse looks at them, and a gap is a sleep.
 */

const PULSE_MS = 250;
/** Longer than a busy machine keeps a process waiting. */
const GAP_MS = 3000;
const MOST_SLEEPS = 1000;
/** How often a deadline is looked at, at the least and, while its clock stands still, at the most. */
const [LONGEST_NAP_MS, SHORTEST_NAP_MS] = [3_600_000, 50];

export class AwakeClock {
  private lived = 0;
  private last = { steady: performance.now(), wall: Date.now() };
  private readonly sleeps: { from: number; to: number }[] = [];

  /** Whoever made the clock must read this more often than `GAP_MS`. */
  get ms(): number {
    const now = { steady: performance.now(), wall: Date.now() };
    const passed = now.steady - this.last.steady;
    const lived = passed > GAP_MS ? 0 : passed;
    const from = this.last.wall + lived;
    if (now.wall - from > GAP_MS && this.sleeps.push({ from, to: now.wall }) > MOST_SLEEPS)
      this.sleeps.shift();
    this.last = now;
    this.lived += lived;
    return this.lived;
  }

  /** How much of the time since a `Date.now()` was not slept. */
  livedSince(time: number): number {
    void this.ms;
    const slept = this.sleeps.map(({ from, to }) => Math.max(0, to - Math.max(from, time)));
    return Math.round(slept.reduce((left, ms) => left - ms, this.last.wall - time));
  }
}

export const awake = new AwakeClock();
setInterval(() => awake.ms, PULSE_MS).unref();

/** As `setTimeout`, by a clock that can stand still. It gives the function that calls it off. */
export function after(ms: number, then: () => void, clock: { ms: number } = awake): () => void {
  const deadline = clock.ms + ms;
  let timer: NodeJS.Timeout | undefined;
  const look = () => {
    const left = deadline - clock.ms;
    if (left <= 0) then();
    else timer = setTimeout(look, Math.min(Math.max(left, SHORTEST_NAP_MS), LONGEST_NAP_MS));
  };
  look();
  return () => clearTimeout(timer);
}
