/** A file that is being compiled: its text, and what has been found wrong with it. */
import { closeSync, constants, fstatSync, openSync, readFileSync } from 'node:fs';
import { LineCounter } from 'yaml';
import type { Diagnostic, Problem } from '../diagnostics.ts';
import { decodeText, EncodingError } from '../encoding.ts';

export const MAX_FILE_BYTES = 1024 * 1024;

export class Source {
  /** As the user would type it. */
  readonly file: string;
  /** Every line ends in `\n`, whatever the file had. */
  readonly text: string;
  readonly #lines = new LineCounter();
  // Keyed by content: text that several aliases share is checked once for each, and reported once.
  readonly #errors = new Map<string, Diagnostic>();
  readonly #warnings = new Map<string, Diagnostic>();

  constructor(file: string, text: string) {
    this.file = file;
    this.text = text.replace(/\r\n?/g, '\n');
    this.#lines.addNewLine(0);
    for (const { index } of this.text.matchAll(/\n/g)) this.#lines.addNewLine(index + 1);
  }

  get errors(): Diagnostic[] {
    return inFileOrder(this.#errors);
  }

  get warnings(): Diagnostic[] {
    return inFileOrder(this.#warnings);
  }

  error(offset: number, problem: Problem): void {
    this.#errors.set(`${offset} ${problem.message}`, this.locate(offset, problem));
  }

  warn(offset: number, problem: Problem): void {
    this.#warnings.set(`${offset} ${problem.message}`, this.locate(offset, problem));
  }

  lineOf(offset: number): number {
    return this.#lines.linePos(offset).line;
  }

  locate(offset: number, { message, hint }: Problem): Diagnostic {
    const { line, col } = this.#lines.linePos(offset);
    return { file: this.file, line, column: col, message, ...(hint === undefined ? {} : { hint }) };
  }
}

function inFileOrder(found: Map<string, Diagnostic>): Diagnostic[] {
  return [...found.values()].sort((a, b) => a.line - b.line || a.column - b.column);
}

export type Opened =
  | { state: 'read'; source: Source }
  /** The fault is with whoever named the file. `reason` completes "Cannot read FILE: …". */
  | { state: 'unreadable'; reason: string }
  | { state: 'undecodable'; error: Diagnostic };

const REASONS: Record<string, string> = {
  ENOENT: 'there is no such file',
  ENOTDIR: 'there is no such file',
  EACCES: 'permission is denied',
  ELOOP: 'its symbolic links form a loop',
  ENAMETOOLONG: 'its name is too long',
  ERR_INVALID_ARG_VALUE: 'its name holds a NUL byte',
};

export function whyUnreadable(error: unknown): string {
  const { code = '', message } = error as NodeJS.ErrnoException;
  return REASONS[code] ?? message;
}

/** Reads the file at `path`, which diagnostics will call `file`. */
export function openSource(path: string, file: string): Opened {
  const unreadable = (reason: string): Opened => ({ state: 'unreadable', reason });
  let descriptor: number | undefined;
  try {
    // Without O_NONBLOCK, opening a FIFO waits for a writer.
    descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const stats = fstatSync(descriptor);
    if (stats.isDirectory()) return unreadable('it is a folder');
    if (!stats.isFile()) return unreadable('it is not a regular file');
    if (stats.size > MAX_FILE_BYTES) return unreadable('it is larger than the limit of 1 MB');
    return { state: 'read', source: new Source(file, decodeText(readFileSync(descriptor))) };
  } catch (error) {
    if (error instanceof EncodingError) {
      const start = new Source(file, error.textBefore);
      const problem = { message: error.message, hint: 'Save it as UTF-8.' };
      return { state: 'undecodable', error: start.locate(start.text.length, problem) };
    }
    return unreadable(whyUnreadable(error));
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
