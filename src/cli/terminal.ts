/** Writing to a terminal or a pipe. */

import { styleText } from 'node:util';
import { plainText } from '../protocol/text.ts';
import type { Tone } from '../view/words.ts';

export type Style = Tone | 'bold';

const FORMATS = {
  good: 'green',
  bad: 'red',
  warn: 'yellow',
  live: 'cyan',
  quiet: 'dim',
  bold: 'bold',
} as const;

export type Cell = string | [string, Style | undefined];

export function header(...titles: string[]): Cell[] {
  return titles.map((title) => [title, 'quiet']);
}

/** A row for each cell that is there, with the title beside the first. */
export function titled(title: string, cells: (Cell | false | null | undefined)[]): Cell[][] {
  return cells.flatMap((cell) => (cell ? [cell] : [])).map((cell, index) => [index === 0 ? title : '', cell]);
}

export class Printer {
  private readonly colour: boolean;

  constructor(readonly stream: NodeJS.WriteStream) {
    this.colour = Boolean(stream.isTTY && stream.hasColors());
  }

  /** Whether lines can be drawn over. */
  get interactive(): boolean {
    return Boolean(this.stream.isTTY) && process.env.TERM !== 'dumb';
  }

  /** Any control character in `text` is dropped, so an agent's output cannot drive the terminal. */
  paint(style: Style | undefined, text: string): string {
    const plain = plainText(text);
    return this.colour && style ? styleText(FORMATS[style], plain, { validateStream: false }) : plain;
  }

  line(text = '', style?: Style): void {
    this.stream.write(`${this.paint(style, text)}\n`);
  }

  /** Rows of cells in aligned columns. A cell may name its style. */
  table(rows: Cell[][], indent = ''): void {
    const cells = rows.map((row) =>
      row.map((cell) => (typeof cell === 'string' ? ([cell, undefined] as const) : cell)),
    );
    const width = (column: number) =>
      cells.reduce((most, row) => Math.max(most, row[column]?.[0].length ?? 0), 0);
    const widths = cells[0]?.map((_, column) => width(column)) ?? [];
    for (const row of cells) {
      const padded = row.map(([text, style], at) =>
        this.paint(style, at < row.length - 1 ? text.padEnd(widths[at] ?? 0) : text),
      );
      this.stream.write(`${indent}${padded.join('  ').trimEnd()}\n`);
    }
  }

  /** JSON may hold the C1 controls as they are, and some terminals obey those. */
  json(value: unknown, indent = 2): void {
    const text = JSON.stringify(value, null, indent).replace(
      /[\u007f-\u009f]/g,
      (c) => `\\u00${c.charCodeAt(0).toString(16)}`,
    );
    this.stream.write(`${text}\n`);
  }
}

export const out = new Printer(process.stdout);
export const err = new Printer(process.stderr);

export interface JsonOption {
  json?: boolean;
}

/** Prints `value` as JSON if that was asked for, and otherwise has `describe` put it in words. */
export function report<T>({ json }: JsonOption, value: T, describe: (value: T) => void): void {
  if (json) out.json(value);
  else describe(value);
}
