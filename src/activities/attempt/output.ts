/** Reads a command's output, of any size, in constant memory. */
import { createHash } from 'node:crypto';
import type { Mask } from '../../protocol/secrets.ts';
import { cutEnd, cutMiddle, plainText } from '../../protocol/text.ts';
import { Excerpt } from '../../runtimes/excerpt.ts';

export interface Output {
  bytes: number;
  /** Of every byte. */
  hash: string;
  /** Plain text with secrets masked: all of it, or both ends of a long one. */
  text: string;
  whole: boolean;
  /** Lines from anywhere in it that look like failures, the likeliest first. */
  failures: string[];
  /** Like `text`, with far more of each end. Only if it was asked for. */
  log?: () => string;
}

const KEPT_CHARS = 64_000;
const LOGGED_CHARS = 4_000_000;
const MAX_LINE_CHARS = 4000;
const MAX_FAILURE_LINES = 60;
const FAILURE_CHARS = { before: 200, all: 300 };

/** Strongest first, so that a flood of the word "error" cannot push out a failing test's name. */
const FAILURE_PATTERNS = [
  /FAIL(?:ED|URE|:|\b)|not ok \d|[✖✗✘×●] (?!failing tests:)|Assertion\w*|panicked at|\bpanic:|Traceback \(|\berror(?: TS\d+|\[E\d+\])/g,
  /error\b|\bfail(?:ed|ing(?! tests:)|ures?|s)?\b|exception\b|\bfatal\b|\bexpected\b/gi,
];

export class OutputReader {
  private readonly hash = createHash('sha256');
  private readonly decoder = new TextDecoder();
  private readonly found = FAILURE_PATTERNS.map((pattern) => ({ pattern, lines: new Map<string, string>() }));
  private bytes = 0;
  private readonly ends = new Excerpt(KEPT_CHARS, KEPT_CHARS);
  private readonly logged?: Excerpt;
  private unfinishedLine = '';

  constructor(logs = false) {
    if (logs) this.logged = new Excerpt(LOGGED_CHARS, LOGGED_CHARS);
  }

  write(chunk: Uint8Array): void {
    this.bytes += chunk.length;
    this.hash.update(chunk);
    this.take(this.decoder.decode(chunk, { stream: true }));
  }

  finish(mask: Mask): Output {
    this.take(this.decoder.decode());
    this.scan(this.unfinishedLine);
    const clean = (text: string) => mask(plainText(text.replace(/\r+(?!\n|\r)/g, '\n')));
    const { bytes, ends, logged } = this;
    const failures = this.found.flatMap(({ pattern, lines }) =>
      [...lines.values()].map((line) => around(pattern, clean(line))),
    );
    return {
      bytes,
      hash: `sha256:${this.hash.digest('hex')}`,
      text: clean(textOf(ends, bytes)),
      whole: ends.whole,
      ...(logged && { log: () => clean(textOf(logged, bytes)) }),
      failures: [...new Set(failures)],
    };
  }

  private take(text: string): void {
    this.ends.add(text);
    this.logged?.add(text);

    const lines = this.unfinishedLine + text;
    const lastBreak = lines.lastIndexOf('\n');
    const end = lines.length - lastBreak > MAX_LINE_CHARS ? lines.length : lastBreak + 1;
    this.scan(lines.slice(0, end));
    this.unfinishedLine = lines.slice(end);
  }

  private scan(text: string): void {
    for (const { pattern, lines } of this.found) {
      pattern.lastIndex = 0;
      for (
        let match = pattern.exec(text);
        match && lines.size < MAX_FAILURE_LINES;
        match = pattern.exec(text)
      ) {
        // More is kept than is shown, since only a whole secret can be masked.
        const start = Math.max(text.lastIndexOf('\n', match.index) + 1, match.index - MAX_LINE_CHARS / 2);
        const lineEnd = text.indexOf('\n', match.index);
        pattern.lastIndex = Math.min(lineEnd === -1 ? text.length : lineEnd, start + MAX_LINE_CHARS);
        const line = text.slice(start, pattern.lastIndex);
        // A log line that repeats with another counter counts once.
        const shape = line.replace(/\d+/g, '0');
        // The round trip drops half characters, and lets go of the chunk that a slice would keep alive.
        if (!lines.has(shape)) lines.set(detached(shape), detached(line));
      }
    }
  }
}

/** Where text was dropped, so is the rest of the line: it may hold half a character or half a secret. */
function textOf(kept: Excerpt, bytes: number): string {
  if (kept.whole) return kept.toString();
  const [head, tail] = kept.ends;
  return `${withoutLastLine(head)}\n… [${cutNote(bytes)}] …\n${withoutFirstLine(tail)}`;
}

function cutNote(bytes: number): string {
  return `cut: the output was ${bytes} bytes`;
}

function around(pattern: RegExp, line: string): string {
  const start = Math.max(0, line.search(pattern) - FAILURE_CHARS.before);
  return cutEnd(detached(line.slice(start)).trim(), FAILURE_CHARS.all);
}

function detached(text: string): string {
  return Buffer.from(text.replace(/^[\uDC00-\uDFFF]|[\uD800-\uDBFF]$/g, '')).toString();
}

function withoutLastLine(text: string): string {
  const end = text.lastIndexOf('\n');
  return detached(text.slice(0, end > text.length - MAX_LINE_CHARS ? end : -MAX_LINE_CHARS));
}

function withoutFirstLine(text: string): string {
  const start = text.indexOf('\n') + 1;
  return detached(text.slice(start > 0 && start < MAX_LINE_CHARS ? start : MAX_LINE_CHARS));
}

/** At most about `max` characters: the output, or the failures from its middle and then both its ends. */
export function excerpt({ text, whole, failures, bytes }: Output, max: number): string {
  if (text.length <= max) return text.trimEnd();
  const shown = cutMiddle(text.trimEnd(), max / 2);
  const unseen = failures.filter((line) => !shown.includes(line));
  const lines =
    unseen.length > 0 ? `Lines that look like failures:\n${cutEnd(unseen.join('\n'), max * 0.4)}\n\n` : '';
  // A count of characters would leave out those that were never kept.
  const ends = cutMiddle(text.trimEnd(), max - lines.length, whole ? undefined : cutNote(bytes));
  return `${lines}The start and end of ${bytes} bytes of output:\n${ends}`;
}
