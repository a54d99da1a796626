/** Something wrong with a file, or doubtful in it. Lines and columns count from 1. */
export interface Diagnostic {
  /** As the user typed it. */
  file: string;
  line: number;
  column: number;
  message: string;
  hint?: string;
}

/** What is wrong and what to do about it, before it has a place in a file. */
export interface Problem {
  message: string;
  hint?: string | undefined;
  /** Where the trouble starts, as an index into the text that was checked. */
  index?: number | undefined;
}

const LONGEST_QUOTE = 60;

/** Safe to print: a terminal obeys nothing in the result but the line break before the hint. */
export function formatDiagnostic({ file, line, column, message, hint }: Diagnostic): string {
  const headline = escapeControls(`${file}:${line}:${column}: ${message}`);
  return hint === undefined ? headline : `${headline}\n  hint: ${escapeControls(hint)}`;
}

/** The user's own text, fit for a message: short, with invisible characters spelled out. */
export function quote(text: string): string {
  const characters = [...text.slice(0, LONGEST_QUOTE * 2 + 1)];
  const shown = characters.length > LONGEST_QUOTE ? `${characters.slice(0, LONGEST_QUOTE).join('')}…` : text;
  return `\`${escapeControls(shown)}\``;
}

/** Such as "`a`, `b` or `c`". */
export function quoteAll(words: readonly string[], conjunction: 'and' | 'or'): string {
  return listed(words.map(quote), conjunction);
}

export function listed(words: string[], conjunction: 'and' | 'or'): string {
  return words.length < 2
    ? words.join('')
    : `${words.slice(0, -1).join(', ')} ${conjunction} ${words.at(-1)}`;
}

function escapeControls(text: string): string {
  return text.replace(/[\p{Cc}\u200B\u200E\u200F\u2028-\u202E\u2060-\u2069\uFEFF]/gu, (character) => {
    if (character === '\n') return '\\n';
    if (character === '\t') return '\\t';
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}
