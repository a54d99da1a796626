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
