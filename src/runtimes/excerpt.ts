import type { Readable } from 'node:stream';

/** How much of each end of a long output becomes a step's result. */
export const RESULT_CHARS = 128 * 1024;

const graphemes = new Intl.Segmenter();
/** What is left of a character that lost its start: half a surrogate pair, marks, joiners. */
const BROKEN_START = /^[\p{Surrogate}\p{Mark}\p{Emoji_Modifier}\p{Join_Control}]+/u;

/** The start and the end of a text of any length, held in bounded memory. */
export class Excerpt {
  private head = '';
  private tail = '';
  private length = 0;

  constructor(
    private readonly headChars: number,
    private readonly tailChars: number,
  ) {}

  add(text: string): void {
    this.length += text.length;
    const room = this.headChars - this.head.length;
    this.head += text.slice(0, room);
    this.tail += text.slice(room);
    // Trimming copies the tail, so it is done only when the tail has doubled.
    if (this.tail.length > 2 * this.tailChars) this.tail = this.tail.slice(-this.tailChars);
  }

  get whole(): boolean {
    return this.length <= this.headChars + this.tailChars;
  }

  /** Of a text that is not whole. They are cut anywhere. */
  get ends(): [head: string, tail: string] {
    return [this.head, this.tail.slice(-this.tailChars)];
  }

  /** All of the text if it fits. Otherwise its ends, in whole characters, around a note of what was cut. */
  toString(): string {
    if (this.whole) return this.head + this.tail;
    // The character at each cut may have lost a part of itself.
    const start = this.head.replace(/\p{Surrogate}$/u, '');
    const head = start.slice(0, graphemes.segment(start).containing(start.length - 1)?.index);
    const end = this.tail.slice(-this.tailChars).replace(BROKEN_START, '');
    const tail = end.slice(graphemes.segment(end).containing(0)?.segment.length);
    const note = `… [${this.length - head.length - tail.length} characters cut] …`;
    return [head, note, tail].filter(Boolean).join('\n');
  }
}

/** Reads a UTF-8 stream to its end, in pieces that never split a code point. */
export async function readText(stream: Readable, onText: (text: string) => void): Promise<void> {
  for await (const text of stream.setEncoding('utf8')) onText(text);
}
