/** A plan in Markdown, as people keep one beside their code: whether a file is one, and what of it is not to be done. */
import { basename } from 'node:path';
import { oneLine, plural, shortList } from '../../protocol/text.ts';
import { type Checklist, inSections } from '../../spec/checklist.ts';

const PUT_OFF = [
  'deferred|postponed|later|for later|(?:possible |potential )?future|someday|maybe|icebox|parked|parking lot|on hold|paused',
  'blocked|cancell?ed|dropped|abandoned|rejected|skipped|obsolete|archived?|out[ -]of[ -]scope|non-goals?|nice[ -]to[ -]haves?',
  "not (?:now|planned|in scope|doing)|won['’]?t ?(?:do|fix)",
].join('|');
const WHAT =
  'items?|tasks?|work|features?|ideas?|enhancements?|improvements?|considerations?|phases?|backlog';
/** A whole part of a heading, so that "Deferred rendering" and "Blocked users" are work like any other. */
const PUT_OFF_PART = new RegExp(
  `^(?:explicitly )?(?:${PUT_OFF})(?: (?:${WHAT}))?(?: (?:to|until|for|on|by|from) .*)?$`,
);
const HANDS_OFF = /\b(?:do not|don['’]t) (?:pick|start|do|implement|build|work on|touch)\b/;

/** The boxes in instructions and specifications are not there to be ticked. */
export function isNamedAsPlan(file: string): boolean {
  const name = basename(file);
  return /plan|todo|task|prd|checklist|backlog/i.test(name) && !/prompt/i.test(name);
}

/** A prompt may hold a few boxes too, as things to remember. */
export function isWorklist(file: string, text: string, { boxes, headings }: Checklist): boolean {
  if (boxes.length === 0 || /prompt/i.test(basename(file))) return false;
  const linesOf = (each: string) => each.split('\n').filter((line) => line.trim()).length;
  const inBoxes = boxes.reduce((sum, box) => sum + linesOf(box.text), 0);
  return isNamedAsPlan(file) || inBoxes * 2 > linesOf(text) - headings.length;
}

/** The `sections` that leave out what the plan puts off, with words for the user. `open` counts the rest. */
export function sectionsOf(checklist: Checklist, file: string) {
  const isOpen = ({ state }: { state: string }) => state === 'open';
  const all = checklist.boxes.filter(isOpen);
  const putOff = [...new Set(all.flatMap(({ headings }) => headings.find(isPutOff) ?? []))];
  const sections = putOff.length > 0 ? putOff.map((heading) => `!${heading}`) : undefined;
  const open = inSections(checklist, sections).boxes.filter(isOpen).length;
  const names = shortList(
    putOff.map((heading) => `"${oneLine(heading, 60)}"`),
    10,
  );
  const note = `The spec leaves out ${plural(all.length - open, 'open item')} of ${file}, under ${names}. Its \`sections\` changes that.`;
  return { sections, open, notes: sections ? [note] : [] };
}

function isPutOff(heading: string): boolean {
  const text = heading.toLowerCase();
  const parts = text
    .split(/[:;,/|&()[\]—–]|\s-+\s/)
    .map((part) => part.replace(/^\P{L}+|[^\p{L}\p{N}]+$/gu, ''));
  return HANDS_OFF.test(text) || parts.some((part) => PUT_OFF_PART.test(part));
}
