/**
 * Work that outlives the call which began it. When a machine wakes, Temporal finds that heartbeats
 * have stopped, gives up on each call, and the workflow makes it again. The agent or the command
 * only slept too, so the new call takes it up where it is.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { after } from '../system/awake.ts';
import { Replaced } from './locks.ts';

/** How long work waits for its next call. A machine that has just woken is slow. */
const PATIENCE_MS = 60_000;
const LOOK_MS = 500;

export interface Caller {
  /** The same for a call that is made again, and for no other. */
  key: string;
  signal: AbortSignal;
  /** Once `signal` has aborted: whether that is only Temporal giving up on this call. */
  isGivenUp(): boolean;
  /** Whether no call can come any more. */
  isOver(): Promise<boolean>;
  /** Called if it takes up work that is under way. */
  onCarryOn(): void;
}

interface Work {
  stop: AbortController;
  result: Promise<unknown>;
  /** Sends its present caller away. */
  dismiss?(): void;
}

export class UnderWay {
  private readonly works = new Map<string, Work>();

  /** Throws {@link Replaced} when a later call takes the work over. */
  async serve<T>(caller: Caller, begin: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const found = this.works.get(caller.key);
    const work = found && !found.stop.signal.aborted ? found : this.start(caller.key, begin);
    if (work === found) caller.onCarryOn();
    work.dismiss?.();
    const left = new AbortController();
    const onAbort = () => {
      if (caller.isGivenUp()) void awaitNextCall(work, caller, left.signal);
      else work.stop.abort(caller.signal.reason);
    };
    if (caller.signal.aborted) onAbort();
    else caller.signal.addEventListener('abort', onAbort, { signal: left.signal });
    try {
      return await new Promise<T>((resolve, reject) => {
        work.dismiss = () => reject(new Replaced());
        (work.result as Promise<T>).then(resolve, reject);
      });
    } finally {
      left.abort();
    }
  }

  private start(key: string, begin: (signal: AbortSignal) => Promise<unknown>): Work {
    const stop = new AbortController();
    const result = begin(stop.signal).finally(() => {
      if (this.works.get(key) === work) this.works.delete(key);
    });
    const work: Work = { stop, result };
    this.works.set(key, work);
    return work;
  }
}

/** Stops the work, unless `left` aborts first. */
async function awaitNextCall({ stop }: Work, caller: Caller, left: AbortSignal): Promise<void> {
  const end = () => left.aborted || stop.abort(caller.signal.reason);
  left.addEventListener('abort', after(PATIENCE_MS, end));
  while (!left.aborted && !stop.signal.aborted && !(await caller.isOver())) await sleep(LOOK_MS);
  end();
}
