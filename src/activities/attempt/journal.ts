import type { EventData, EventType, Receipt } from '../../protocol/events.ts';
import { createMask, type Mask } from '../../protocol/secrets.ts';
import type { Change } from '../../run/apply.ts';
import type { Notes } from '../../run/record.ts';
import type { RunTransaction, Store } from '../../store/store.ts';

/** A change to the run, or anything else that belongs in its transaction. */
export type Write = Change | ((tx: RunTransaction) => unknown);

/** Applies writes in one transaction. */
export type Writer = (writes: Write[]) => Promise<void>;

export function leasedWriter(store: Store, { id, lease }: { id: string; lease: number }): Writer {
  return (writes) =>
    store.change(
      id,
      async (tx) => {
        for (const write of writes) await (typeof write === 'function' ? write(tx) : tx.apply(write));
      },
      lease,
    );
}

/** Soon enough to look live, and long enough that a burst of events is one transaction. */
const BATCH_MS = 15;

/** An attempt's writes to the store, in order. */
export class Journal {
  /** The receipts of the gates' commands. */
  readonly receipts: Receipt[] = [];
  private pending: Write[] = [];
  private timer?: NodeJS.Timeout;
  private written: Promise<void> = Promise.resolve();

  constructor(
    private readonly writer: Writer,
    /** Called when a write fails. Work that cannot be recorded must stop. */
    private readonly onError: (error: unknown) => void = () => {},
    private readonly mask: Mask = createMask(),
  ) {}

  receipt(receipt: Receipt): void {
    if (receipt.tool === 'gate') this.receipts.push(receipt);
    this.write(({ events, run }) => events.saveReceipt(run.id, receipt));
  }

  write(write: Write): void {
    this.pending.push(write);
    this.timer ??= setTimeout(() => this.flush().catch(this.onError), BATCH_MS);
  }

  emit<T extends EventType>(type: T, data: EventData<T>, sessionId?: string): void {
    this.write((tx) => tx.emit(type, data, sessionId));
  }

  note(notes: Partial<Notes>): void {
    this.write({ kind: 'noted', notes });
  }

  notice(level: 'info' | 'warning', message: string): void {
    this.emit('loop.notice', { level, message: this.mask(message) });
  }

  /** Rejects if this or any earlier write failed. */
  flush(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    const writes = this.pending;
    this.pending = [];
    if (writes.length > 0) this.written = this.written.then(() => this.writer(writes));
    return this.written;
  }
}
