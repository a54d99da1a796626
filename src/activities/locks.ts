import { setTimeout as sleep } from 'node:timers/promises';

/** A run's last activity is still here for a moment after the run has ended. */
const LEAVING_MS = 2000;

/**
 * Lets one activity at a time work on a run in this process. Temporal can start the next while
 * the last still runs: after a Reset, or when it has given up on a call and the run has moved on.
 */
export class ActivityLock {
  private readonly holders = new Map<string, { replace: AbortController; left: Promise<unknown> }>();

  /** For work that must not disturb an activity, and that the next one waits for. */
  async ifFree<T>(runId: string, work: () => Promise<T>): Promise<T> {
    const holder = this.holders.get(runId);
    if (holder) await Promise.race([holder.left, sleep(LEAVING_MS, undefined, { ref: false })]);
    if (this.holders.has(runId)) throw new Error('It is in use.');
    return this.take(runId, new AbortController().signal, work);
  }

  /** Stops the run's present activity, waits for it to leave, then runs `work`. */
  async take<T>(runId: string, outer: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const previous = this.holders.get(runId);
    previous?.replace.abort();
    const replace = new AbortController();
    const result = (async () => {
      await previous?.left;
      return work(AbortSignal.any([outer, replace.signal]));
    })();
    const holder = { replace, left: result.catch(() => {}) };
    this.holders.set(runId, holder);
    try {
      return await result;
    } catch (error) {
      throw replace.signal.aborted ? new Replaced() : error;
    } finally {
      if (this.holders.get(runId) === holder) this.holders.delete(runId);
    }
  }
}

export class Replaced extends Error {
  override readonly name = 'Replaced';
}

/** Lets a fixed number of holders in at once, and the rest in the order that they came. */
export class Slots {
  private held = 0;
  private readonly waiting = new Set<() => void>();

  constructor(readonly size: number) {}

  get isFull(): boolean {
    return this.held >= this.size;
  }

  /** Call {@link release} once for each that resolves. */
  async take(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (!this.isFull) {
      this.held++;
      return;
    }
    await new Promise<void>((resolve, reject) => {
      const leave = () => {
        this.waiting.delete(enter);
        reject(signal.reason);
      };
      const enter = () => {
        signal.removeEventListener('abort', leave);
        resolve();
      };
      this.waiting.add(enter);
      signal.addEventListener('abort', leave, { once: true });
    });
  }

  release(): void {
    const [next] = this.waiting;
    if (!next) this.held--;
    else if (this.waiting.delete(next)) next();
  }
}
