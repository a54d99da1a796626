/** Bounding and escaping of text that Pawl did not write. */
import { stripVTControlCharacters } from 'node:util';

export { describeDecision, plural, shellWord, shortList } from './words.ts';

/** Made on first use, since loading its rules would slow every command. */
let graphemes: Intl.Segmenter | undefined;
/** No character that people write, joined emoji included, is longer than this. */
const LONGEST_CHARACTER = 64;

/** The start of the character, as a reader sees one, that lies across `index`. */
function boundary(text: string, index: number): number {
  const from = Math.max(0, index - LONGEST_CHARACTER);
  graphemes ??= new Intl.Segmenter();
  const segment = graphemes.segment(text.slice(from, index + LONGEST_CHARACTER)).containing(index - from);
  if (!segment) return index;
  if (segment.index > 0 || from === 0) return from + segment.index;
  return /[\uDC00-\uDFFF]/.test(text.charAt(index)) ? index - 1 : index;
}

/** Keeps about `max` characters from the start, and says that the rest was cut. */
export function cutEnd(text: string, max: number): string {
  if (text.length <= max) return text;
  const end = boundary(text, max);
  return `${text.slice(0, end)}… [${text.length - end} characters cut]`;
}

/** Keeps about `max` characters, half from each end, and says that the middle was cut: in `note`, or by how much. */
export function cutMiddle(text: string, max: number, note?: string): string {
  if (text.length <= max) return text;
  const head = boundary(text, Math.floor(max / 2));
  const tail = boundary(text, text.length - Math.ceil(max / 2));
  return `${text.slice(0, head)}\n… [${note ?? `${tail - head} characters cut`}] …\n${text.slice(tail)}`;
}

/** Drops colour codes, and any other character that a terminal would obey. Tabs and newlines stay. */
export function plainText(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\t\n]|[\u202A-\u202E\u2066-\u2069]/gu, '');
}

/** One plain line of at most `max` characters, ending in an ellipsis if it was cut. */
export function oneLine(text: string, max: number): string {
  const line = plainText(text).replace(/\s+/g, ' ').trim();
  return line.length <= max ? line : `${line.slice(0, boundary(line, max - 1))}…`;
}

/** One line that Markdown shows as it is, also in a table. */
export function markdownCell(text: string): string {
  return markdownLine(text, 200);
}

export function markdownLine(text: string, max: number): string {
  return oneLine(text, max).replace(/[\\`*_[\]<>|~&]/g, '\\$&');
}

export function markdownTable(header: string[], rows: string[][]): string {
  return [header, header.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.map(markdownCell).join(' | ')} |`)
    .join('\n');
}
