/** A stretch of a run's log. It moves over a log of any length, and holds a bounded part of it. */
import type { LogEntry } from '../../protocol/api.ts';

export const PAGE = 300;
export const CAPACITY = 1200;

/** Up to `PAGE` entries after an id. */
type Read = (afterId: number) => Promise<LogEntry[]>;

export class LogWindow {
  /** Every event with an id above `after`, up to `through`. Ids have gaps once old output is removed. */
  entries: LogEntry[] = [];
  after = 0;
  through = 0;
  /** The newest event that is known of. */
  head = 0;
  /** The reader is at the end, and new events may push old ones out. */
  following = true;
  /** Where the last jump went. Each jump makes a new object. */
  landing?: { id: number };
  /** Rises with each jump, and voids the reads from before it. */
  private era = 0;

  constructor(
    private readonly read: Read,
    private readonly onChange: () => void,
  ) {}

  get atEnd(): boolean {
    return this.through >= this.head;
  }

  follow(following: boolean): void {
    if (following === this.following) return;
    this.following = following;
    this.onChange();
  }

  /** Takes the events that came after `afterId`, as they happen. */
  arrive(afterId: number, entries: LogEntry[]): void {
    const room = this.following || this.entries.length + entries.length <= CAPACITY;
    this.head = Math.max(this.head, lastId(entries) ?? 0);
    if (room && this.through >= afterId) this.append(entries);
    this.onChange();
  }

  async toEnd(head = this.head): Promise<void> {
    const era = ++this.era;
    const { entries, after } = await this.readBefore(head);
    if (era !== this.era) return;
    Object.assign(this, { entries, after, through: head, head: Math.max(head, this.head), following: true });
    this.onChange();
    await this.catchUp();
  }

  /** Starts a little before `id`, so that the reader can scroll either way. */
  async jumpTo(id: number): Promise<void> {
    const era = ++this.era;
    const after = Math.max(0, id - PAGE / 4);
    const entries = await this.read(after);
    if (era !== this.era) return;
    Object.assign(this, {
      entries,
      after,
      through: lastId(entries) ?? after,
      following: false,
      landing: { id },
    });
    this.onChange();
  }

  async earlier(): Promise<void> {
    const { era, after: edge } = this;
    const { entries, after } = await this.readBefore(edge);
    if (era !== this.era || edge !== this.after) return;
    const all = [...entries, ...this.entries];
    this.entries = all.slice(0, CAPACITY);
    this.after = after;
    if (all.length > CAPACITY) Object.assign(this, { through: lastId(this.entries), following: false });
    this.onChange();
  }

  async later(): Promise<void> {
    const { era, through: edge, head } = this;
    const entries = await this.read(edge);
    if (era !== this.era || this.through < edge) return;
    this.append(entries);
    if (entries.length < PAGE) this.through = Math.max(this.through, head);
    this.onChange();
  }

  /** Events may have arrived while the window was elsewhere. */
  async catchUp(): Promise<void> {
    while (this.following && !this.atEnd) await this.later();
  }

  private append(entries: LogEntry[]): void {
    const fresh = entries.filter(({ event }) => event.id > this.through);
    if (fresh.length === 0) return;
    const all = [...this.entries, ...fresh];
    this.entries = all.slice(-CAPACITY);
    this.after = all.at(-CAPACITY - 1)?.event.id ?? this.after;
    this.through = lastId(fresh) ?? this.through;
    this.head = Math.max(this.head, this.through);
  }

  private async readBefore(edge: number): Promise<{ entries: LogEntry[]; after: number }> {
    let entries: LogEntry[] = [];
    let after = edge;
    while (after > 0 && entries.length < PAGE / 2) {
      const upTo = after;
      after = Math.max(0, upTo - PAGE);
      entries = [...(await this.read(after)).filter(({ event }) => event.id <= upTo), ...entries];
    }
    return { entries, after };
  }
}

export function lastId(entries: LogEntry[]): number | undefined {
  return entries.at(-1)?.event.id;
}
