import type { EventData, EventType } from '../protocol/events.ts';
import type { RunChange, Store } from '../store/store.ts';

type Write = (change: RunChange) => unknown;

/** Soon enough to look live, and long enough that a burst of events is one transaction. */
const BATCH_MS = 15;

/** An attempt's writes to the store: in order, under its lease. */
export class Journal {
  private pending: Write[] = [];
  private timer?: NodeJS.Timeout;
  private written: Promise<void> = Promise.resolve();

  constructor(
    private readonly store: Store,
    private readonly runId: string,
    private readonly lease: number,
    /** Called when a write fails. Work that cannot be recorded must stop. */
    private readonly onError: (error: unknown) => void,
  ) {}

  write(write: Write): void {
    this.pending.push(write);
    this.timer ??= setTimeout(() => this.flush().catch(this.onError), BATCH_MS);
  }

  emit<T extends EventType>(type: T, data: EventData<T>, sessionId?: string): void {
    this.write((change) => change.emit(type, data, sessionId));
  }

  notice(level: 'info' | 'warning', message: string): void {
    this.emit('loop.notice', { level, message });
  }

  /** Rejects if this or any earlier write failed. */
  flush(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    const writes = this.pending;
    this.pending = [];
    const apply = async (change: RunChange) => {
      for (const write of writes) await write(change);
    };
    if (writes.length > 0)
      this.written = this.written.then(() => this.store.change(this.runId, apply, this.lease));
    return this.written;
  }
}
