/**
 * Lets one activity at a time work on a run in this process. Temporal can start the next while
 * the last still runs: after a Reset, or when a laptop has slept past the heartbeat timeout.
 */
export class Tenancy {
  private readonly tenants = new Map<string, { evict: AbortController; left: Promise<unknown> }>();

  /** For work that must not disturb an activity, and that the next one waits for. */
  async visit<T>(runId: string, work: () => Promise<T>): Promise<T> {
    if (this.tenants.has(runId)) throw new Error('It is in use.');
    return this.take(runId, new AbortController().signal, work);
  }

  /** Stops the run's present activity, waits for it to leave, then runs `work`. */
  async take<T>(runId: string, outer: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const previous = this.tenants.get(runId);
    previous?.evict.abort();
    const evict = new AbortController();
    const result = (async () => {
      await previous?.left;
      return work(AbortSignal.any([outer, evict.signal]));
    })();
    const tenant = { evict, left: result.catch(() => {}) };
    this.tenants.set(runId, tenant);
    try {
      return await result;
    } catch (error) {
      throw evict.signal.aborted ? new Evicted() : error;
    } finally {
      if (this.tenants.get(runId) === tenant) this.tenants.delete(runId);
    }
  }
}

export class Evicted extends Error {
  override readonly name = 'Evicted';
}
