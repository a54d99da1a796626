/**
 * The one reader of Markdown checklists. The library finds the headings, and what is only code or a
 * comment. A box is then any other line that looks like one, since people write them more loosely
 * than any standard allows.
 */
import MarkdownIt from 'markdown-it';
import type { BoxPlace } from '../protocol/workflow.ts';

export interface Box extends BoxPlace {
  /** `other` is a mark such as `[-]` or `[~]`, or text that is struck out, which is neither work to start nor work that is done. */
  state: 'open' | 'ticked' | 'other';
  /** With the lines that are indented below it, up to the next box. */
  text: string;
  line: number;
}

export interface Checklist {
  boxes: Box[];
  headings: string[];
}

const MARKER = String.raw`(?:[-*+•]|\d{1,9}(?:(?:\.\d{1,9}){1,5}\.?|[.)]))`;
const BULLET = new RegExp(
  String.raw`^(?<indent>[\s>]*)(?:${MARKER} +){0,3}${MARKER}(?<rest>(?:\s|\[).*)$`,
  'su',
);
/** With no bullet. `[ ] = open` is a legend. */
const BARE = /^(?<indent>[\s>]*)(?<rest>\[[ xX]\]\s+[^\s=:].*)$/su;
/** `[ ](…)` is a link. */
const BOX = /^\s*(?<bold>\*\*|__)?\\?\[(?<mark>\s*|\s?[^\s\]\\]\s?)\\?\](?!\()(?<text>.*)$/su;
/** Struck out, with at most a remark after it. */
const STRUCK = /^~~(?:(?!~~).)+~~\s*(?:$|[(—–]|- )/s;
/** The rest of a sentence that was wrapped with no indent. */
const WRAPPED = /^\p{Ll}/u;
const TICK = /[x✓✔✅]/iu;
const FRONT_MATTER = /^---[ \t]*\n(?:(?:#[^\n]*)?\n)*[\w-]+:.*?\n---[ \t]*$/ms;
/** A line in bold serves as the lowest heading. */
const BOLD_LINE = /^(\*\*|__)(?:(?!\1).)+\1:?$/;
const BOLD_DEPTH = 7;
const MAX_CONTEXT_CHARS = 300;

export function readChecklist(markdown: string): Checklist {
  const lines = markdown
    .replace(/^\uFEFF/, '')
    .replace(/\r\n?/g, '\n')
    .split('\n');
  const { hidden, headings } = outlineOf(lines);
  const found: { box: Box; lines: string[] }[] = [];
  const counts = new Map<string, number>();
  let above: Heading[] = [];
  /** The entries of lists that this line is inside, outermost first. */
  let entries: { column: number; title: string; box?: Box; depth?: number }[] = [];
  /** The box that an indented line continues, and where its bullet stands. */
  let current: { lines: string[]; start: number; column: number } | undefined;

  for (const [index, line] of lines.entries()) {
    if (hidden.get(index) === 'comment') continue;
    const column = widthOf(/^[\s>]*/.exec(line)?.[0] ?? '');
    const isBlank = line.trim() === '';
    const bullet = hidden.has(index) ? undefined : (BULLET.exec(line) ?? BARE.exec(line))?.groups;
    const listed = bullet && BOX.exec(bullet.rest ?? '')?.groups;
    const heading = listed ? undefined : headings.get(index);
    const written = listed ?? (heading && BOX.exec(heading.text)?.groups);
    if (heading) {
      above = above.filter(({ depth }) => depth < heading.depth);
      entries = entries.filter(({ depth = heading.depth }) => depth < heading.depth);
      current = undefined;
      if (!written) above.push(heading);
    }
    if (!isBlank) entries = entries.filter((entry) => entry.column < column);

    if (written) {
      const { bold = '', mark = '', text = '' } = written;
      const title = (bold ? text.replace(bold, '') : text).trim();
      const isOpen = mark.trim() === '' && !STRUCK.test(title);
      // All that is below a heading is inside it.
      const inner = heading ? -1 : column;
      const box: Box = {
        title,
        twin: counts.get(title) ?? 0,
        headings: above.map((each) => each.text.slice(0, MAX_CONTEXT_CHARS)),
        parents: entries.map((each) => each.title.slice(0, MAX_CONTEXT_CHARS)),
        state: isOpen ? 'open' : TICK.test(mark) ? 'ticked' : 'other',
        text: '',
        line: index + 1,
      };
      counts.set(title, box.twin + 1);
      for (const entry of entries) if (entry.box) entry.box.hasParts = true;
      entries.push({ column: inner, title, box, depth: heading?.depth });
      current = { lines: [title], start: bullet?.indent?.length ?? 0, column: inner };
      found.push({ box, lines: current.lines });
      continue;
    }
    if (bullet) entries.push({ column, title: bullet.rest?.trim() ?? '' });
    const isWrapped = WRAPPED.test(line) && current?.lines.at(-1) !== '' && !hidden.has(index);
    if (current && (isBlank || isWrapped || column > current.column))
      current.lines.push(line.replace(new RegExp(`^[\\s>]{0,${current.start}}`), '').trimEnd());
    else current = undefined;
  }
  return {
    boxes: found
      .map(({ box, lines }) => ({ ...box, text: lines.join('\n').trim() }))
      .filter(({ text }) => text !== ''),
    headings: [...headings.values()].map(({ text }) => text.slice(0, MAX_CONTEXT_CHARS)),
  };
}

interface Heading {
  depth: number;
  text: string;
}

/** By the index of the line. */
function outlineOf(lines: string[]) {
  const text = lines.join('\n');
  const source = text.startsWith('---')
    ? text.replace(FRONT_MATTER, (block, at) => (at === 0 ? block.replace(/[^\n]/g, '') : block))
    : text;
  const tokens = new MarkdownIt({ html: true }).disable('inline').parse(source, {});
  const hidden = new Map<number, 'code' | 'comment'>();
  const headings = new Map<number, Heading>();
  for (const [at, { type, map, level, tag }] of tokens.entries()) {
    if (!map) continue;
    const [first, end] = map;
    const content = tokens[at + 1]?.content ?? '';
    const add = (depth: number, written: string) =>
      headings.set(first, {
        depth,
        text: written
          .replace(/\*\*|__|`/g, '')
          .replace(/\s+/g, ' ')
          .trim(),
      });
    // Boxes that are indented too far under a heading or another box are no example of anything.
    const isExample = type === 'code_block' && level === 0 && tokens[at - 1]?.type === 'paragraph_close';
    if (type === 'fence' || isExample) for (let line = first; line < end; line++) hidden.set(line, 'code');
    else if (type === 'heading_open' && level === 0) add(Number(tag.slice(1)), content);
    else if (type === 'paragraph_open' && level === 0 && BOLD_LINE.test(content)) add(BOLD_DEPTH, content);
    else if (type === 'html_block') {
      // As in a browser, a comment goes on to its end, wherever that is.
      for (let line = first, inside = false; line < (inside ? lines.length : end); line++) {
        if (hidden.get(line) === 'comment') break;
        inside ||= /^[\s>]*<!--/.test(lines[line] ?? '');
        if (inside) hidden.set(line, 'comment');
        inside &&= !lines[line]?.includes('-->');
      }
    }
  }
  for (const line of hidden.keys()) headings.delete(line);
  return { hidden, headings };
}

function widthOf(indent: string): number {
  return [...indent].reduce((width, each) => (each === '\t' ? width + 4 - (width % 4) : width + 1), 0);
}

// Which sections a spec has chosen.

/**
 * The boxes under any heading that `sections` names, and under none that it names after a `!`.
 * `unknown` are its entries that name no heading.
 */
export function inSections({ boxes, headings }: Checklist, sections: string[] = []) {
  const named = sections.map((entry) => ({ entry, headings: headingsNamed(entry, headings) }));
  const [wanted, unwanted] = [false, true].map((isException) =>
    named.filter(({ entry }) => entry.startsWith('!') === isException),
  );
  const isUnder = (box: Box, some: typeof named = []) =>
    some.some((each) => box.headings.some((heading) => each.headings.has(heading)));
  return {
    boxes: boxes.filter((box) => (!wanted?.length || isUnder(box, wanted)) && !isUnder(box, unwanted)),
    unknown: named.flatMap((each) => (each.headings.size === 0 ? each.entry : [])),
  };
}

/** Those that are the name or, failing that, start with it as whole words. Case and leading signs do not count. */
function headingsNamed(entry: string, headings: string[]): Set<string> {
  const plain = (text: string) =>
    (text.replace(/^[^\p{L}\p{N}]+/u, '') || text)
      .replace(/\*\*|__|`/g, '')
      .trim()
      .toLowerCase();
  const name = plain(entry.replace(/^!/, ''));
  const exact = headings.filter((heading) => plain(heading) === name);
  const starts = (text: string) =>
    text.startsWith(name) && !/^\.?[\p{L}\p{N}]/u.test(text.slice(name.length));
  return new Set(exact.length > 0 ? exact : headings.filter((heading) => starts(plain(heading))));
}
