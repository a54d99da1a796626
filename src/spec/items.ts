/** A worklist: a JSON array, one item a line, or the open boxes of a Markdown checklist. */
import { oneLine, shortList } from '../protocol/text.ts';
import { type Checklist, inSections, readChecklist } from './checklist.ts';
import { type Item, inOrder, type Ordered } from './dependencies.ts';
import { MAX_ARGUMENT_BYTES } from './schema/fields.ts';

/** A `reason` completes "Cannot read the items: …". */
export type ParsedItems = { ok: true; items: Item[]; checklist?: Checklist } | { ok: false; reason: string };

const MAX_ITEMS = 10_000;
const LABEL_LENGTH = 80;
const LABEL_FIELDS = ['title', 'name', 'label', 'summary', 'path', 'file', 'id', 'key', 'number'];
/** A line such as `[bug] Crash` or `[12] Crash` starts no array. */
const STARTS_AS_JSON = /^(\[\s*([[{"]|\]\s*$|$|(-?[\d.]+|true|false|null)\s*(,|\]?\s*$))|\{\s*["}]|null$)/;

const refuse = (reason: string): ParsedItems => ({ ok: false, reason });

/** The items of `forEach`, in the order in which they are taken. */
export function readWorklist(text: string, fileName = '', sections?: string[]): Ordered {
  const parsed = parseItems(text, fileName, sections);
  if (!parsed.ok) return parsed;
  if (sections && !parsed.checklist && parsed.items.length > 0)
    return {
      ok: false,
      reason: 'the list is no Markdown checklist, so it has no sections; take `sections` out',
    };
  return inOrder(parsed.items, parsed.checklist?.boxes);
}

/** A file's name decides the format when it ends in `.json` or `.md`. Otherwise the text does. */
export function parseItems(text: string, fileName = '', sections?: string[]): ParsedItems {
  if (text.includes('\0')) return refuse('the text holds NUL bytes; save it as UTF-8, with one item a line');
  const whole = text.replace(/\r\n?/g, '\n').replace(/^\uFEFF/, '');
  const content = whole.trim();
  const lines = content
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
  const isJson = /\.json$/i.test(fileName);
  const isMarkdown = /\.(md|mdx|markdown)$/i.test(fileName);
  if (content === '') return listOf([]);

  if (isJson || (!isMarkdown && STARTS_AS_JSON.test(content))) {
    const records = isJson ? undefined : readRecords(lines);
    return records ? listOf(records) : readArray(content);
  }
  const checklist = readChecklist(whole);
  if (checklist.boxes.length > 0) return openBoxes(checklist, fileName, sections);
  return isMarkdown
    ? refuse('the file has no checkboxes; write each item like `- [ ] Fix the login`')
    : listOf(lines);
}

function openBoxes(checklist: Checklist, file: string, sections: string[] | undefined): ParsedItems {
  const { boxes, unknown } = inSections(checklist, sections);
  if (unknown.length > 0) {
    const quoted = (texts: string[]) =>
      shortList(
        texts.map((text) => `"${oneLine(text, 60)}"`),
        20,
      );
    const has = checklist.headings.length > 0 ? quoted(checklist.headings) : 'none';
    return refuse(
      `sections names ${quoted(unknown)}, and there is no such heading; the checklist has ${has}`,
    );
  }
  const open = boxes.filter(({ state }) => state === 'open');
  const parsed = listOf(open.map(({ text }) => text));
  if (!parsed.ok) return parsed;
  const repeated = new Set(checklist.boxes.flatMap(({ title, twin }) => (twin > 0 ? title : [])));
  const items = open.map(({ text, state: _, line, ...place }, index) => {
    const { label = '' } = parsed.items[index] ?? {};
    const where = oneLine(place.parents.at(-1) ?? place.headings.at(-1) ?? `line ${line}`, 36);
    return {
      value: text,
      label: repeated.has(place.title) ? `${label} (${where})` : label,
      box: { ...place, ...(file && { file }) },
    };
  });
  return { ok: true, items, checklist };
}

function readArray(content: string): ParsedItems {
  let value: unknown;
  try {
    value = JSON.parse(content);
  } catch (error) {
    return refuse(`the JSON is not valid (${oneLine((error as Error).message, 200)})`);
  }
  if (Array.isArray(value)) return listOf(value);
  const kind = value === null ? 'null' : typeof value === 'object' ? 'an object' : `a ${typeof value}`;
  return refuse(`the JSON is ${kind}, not an array; pick the array out, as with \`jq .items\``);
}

/** One object a line, as `jq -c` prints them. */
function readRecords(lines: string[]): unknown[] | undefined {
  try {
    return lines.every((line) => line.startsWith('{')) ? lines.map((line) => JSON.parse(line)) : undefined;
  } catch {
    return undefined;
  }
}

function listOf(values: unknown[]): ParsedItems {
  if (values.length > MAX_ITEMS)
    return refuse(`there are ${values.length} items, and the most is ${MAX_ITEMS}; split the list`);
  for (const [index, value] of values.entries()) {
    const fault = whyUnfit(value);
    if (fault) return refuse(`item ${index + 1} ${fault}`);
  }
  return {
    ok: true,
    items: values.map((value, index) => ({ value, label: labelOf(value) || `item ${index + 1}` })),
  };
}

/** Commands get an item in a variable. */
function whyUnfit(value: unknown): string | undefined {
  try {
    const text = asText(value);
    if (text.includes('\0')) return 'holds a NUL character, which no command could be given';
    return Buffer.byteLength(text) > MAX_ARGUMENT_BYTES
      ? 'is over 100 KB; list a path or an id in its place'
      : undefined;
  } catch {
    return 'is nested too deeply';
  }
}

function labelOf(value: unknown): string {
  const fields = typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : {};
  const name = LABEL_FIELDS.map((key) => fields[key]).find(
    (field) => typeof field === 'number' || (typeof field === 'string' && field.trim() !== ''),
  );
  const [line = ''] = asText(name ?? value)
    .trim()
    .split('\n');
  return oneLine(line, LABEL_LENGTH);
}

function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}
