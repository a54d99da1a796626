import type { Readable } from 'node:stream';

/**
 * Calls `onLine` for each line of a UTF-8 stream, with whole characters wherever the chunks
 * broke. Memory stays bounded: of a line longer than `maxChars` only the start is given, with
 * `cut` set.
 */
export async function readLines(
  stream: Readable,
  maxChars: number,
  onLine: (line: string, cut: boolean) => void,
): Promise<void> {
  const splitter = new LineSplitter(maxChars, onLine);
  for await (const chunk of stream) splitter.write(chunk);
  splitter.end();
}

export class LineSplitter {
  private readonly decoder = new TextDecoder();
  private partial = '';

  constructor(
    private readonly maxChars: number,
    private readonly onLine: (line: string, cut: boolean) => void,
  ) {}

  write(chunk: Uint8Array): void {
    const text = this.decoder.decode(chunk, { stream: true });
    let start = 0;
    for (let end = text.indexOf('\n'); end !== -1; end = text.indexOf('\n', start)) {
      this.hold(text.slice(start, end));
      this.flush();
      start = end + 1;
    }
    this.hold(text.slice(start));
  }

  end(): void {
    this.hold(this.decoder.decode());
    if (this.partial) this.flush();
  }

  private hold(text: string): void {
    if (this.partial.length <= this.maxChars) this.partial += text;
  }

  private flush(): void {
    const line = this.partial;
    this.partial = '';
    if (line.length <= this.maxChars) this.onLine(line.endsWith('\r') ? line.slice(0, -1) : line, false);
    else this.onLine(line.slice(0, this.maxChars).replace(/[\uD800-\uDBFF]$/, ''), true);
  }
}
