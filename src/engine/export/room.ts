import { type Mask, maskDeep } from '../../protocol/secrets.ts';

/** What is left of a bundle's size. All that goes into the bundle passes through here, and so is masked. */
export class Room {
  readonly omitted: string[] = [];

  constructor(
    public bytes: number,
    readonly mask: Mask,
  ) {}

  /** The value with its secrets masked, if it fits. */
  take<T>(value: T, keepFree = 0): T | undefined {
    const masked = maskDeep(value, this.mask);
    const size = Buffer.byteLength(JSON.stringify(masked)) + 1;
    if (size > this.bytes - keepFree) return undefined;
    this.bytes -= size;
    return masked;
  }

  /** As many as fit into `share` of what is left. It notes how many did not. */
  async takeSome<T>(what: string, share: number, values: AsyncIterable<T> | Iterable<T>): Promise<T[]> {
    const keepFree = this.bytes * (1 - share);
    const taken: T[] = [];
    let left = 0;
    for await (const value of values) {
      const kept = this.take(value, keepFree);
      if (kept === undefined) left += 1;
      else taken.push(kept);
    }
    if (left > 0) this.omitted.push(`${left} of ${left + taken.length} ${what}: over the size limit.`);
    return taken;
  }
}
