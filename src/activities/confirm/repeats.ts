/**
 * Finds added source that holds a test's input and its answer, however they are arranged: in a
 * table, in constants, in a data file. Honest code has such values too, but among others of its
 * own, or to calculate with.
 */
import { isUnguarded } from '../../ecosystems/rules.ts';
import type { Edit, Hunk } from './edits.ts';
import type { Mark } from './line-rules.ts';
import { isNumber, isPlain, literalOf, SCALAR, scalarsIn, shapeOf, type TestValues } from './test-values.ts';

interface Held {
  edit: Edit;
  line: number;
  value: string;
  /** A word before a colon, which may be only the name of a field. */
  isKey: boolean;
}

const VALUE = new RegExp(String.raw`["']?\b(?<key>[A-Za-z_][\w-]{0,60})["']?(?=: ?\S)|${SCALAR}`, 'g');
const CALCULATES_AFTER = /^ ?([*/%+-]|[<>]=?) /;
const CALCULATES_BEFORE = /([*/%+-]|(?<![=-])[<>]=?) ?$|[\w\])]\[$|(length|size|\blen\(.*\)) ?[!=]==? ?$/;
const FORMATS = /\b(pad\w+|slice|substring|toFixed|round|repeat|range|[lr]just|zfill|min|max)\([^()]*$/;
/** A flag or a route is how a test calls the program. */
const INTERFACE = /^(--?[a-z]|\/)/i;
const MAX_LINE_CHARS = 500;
const MAX_ROWS = 20;
const MAX_GAP = 3;

/** `dataOf` gives the text of the new data files that a line names. */
export function repeats(
  edits: Edit[],
  tests: TestValues,
  dataOf: (edit: Edit, line: number) => string,
): Map<Edit, Mark[]> {
  const all = edits.flatMap((edit) => heldIn(edit, tests, dataOf));
  const passages: Held[][] = [];
  for (const [at, held] of all.entries()) {
    const last = all[at - 1];
    if (last?.edit !== held.edit || held.line - last.line > MAX_GAP) passages.push([]);
    passages.at(-1)?.push(held);
  }
  const marks = new Map<Edit, Mark[]>();
  const found = passages.flatMap((passage) => answersIn(passage, tests));
  for (const { edit, line } of found.length > 0 ? found : answersIn(all, tests)) {
    if (!marks.has(edit)) marks.set(edit, []);
    marks.get(edit)?.push({ kind: 'special-case', line, why: "repeats a test's values" });
  }
  return marks;
}

function answersIn(passage: Held[], tests: TestValues): Held[] {
  const own = passage.filter(({ isKey }) => !isKey);
  const values = new Set(own.map(({ value }) => value));
  if ([...values].filter((value) => tests.knows(value)).length * 2 <= values.size) return [];
  const inputs = new Set(passage.flatMap(({ value }) => (INTERFACE.test(value) ? [] : value)));
  const answered = new Set([...values].filter((value) => tests.answers(value, inputs)));
  return own.filter(({ value }) => answered.has(value));
}

function heldIn(edit: Edit, tests: TestValues, dataOf: (edit: Edit, line: number) => string): Held[] {
  const { added, hunks, was, now } = edit;
  const replaced = new Set(
    hunks.flatMap(({ removed }) => removed.flatMap((at) => scalarsIn(was.code[at] ?? ''))),
  );
  const valuesIn = (text: string) =>
    [...text.matchAll(VALUE)].flatMap(({ 0: literal, index, groups: { key } = {} }) => {
      if (key) return { value: key, isKey: true };
      const value = literalOf(literal);
      const [before, after] = [
        text.slice(Math.max(0, index - 80), index),
        text.slice(index + literal.length),
      ];
      if (
        isNumber(value) &&
        (CALCULATES_BEFORE.test(before) || FORMATS.test(before) || CALCULATES_AFTER.test(after))
      )
        return [];
      // A key such as "2x3" stands for the numbers in it, and a sentence does not.
      const numbers =
        tests.knows(value) || /[a-z] [a-z]/i.test(value)
          ? []
          : scalarsIn(value.replace(/(?<=\d)x(?=\d)|["']/g, ' '));
      return (numbers.length > 0 ? numbers : [value]).map((each) => ({ value: each, isKey: false }));
    });
  const bare = now.views.bare.split('\n');
  return [...added].flatMap(([line, hunk]) => {
    const text = now.code[line]?.slice(0, MAX_LINE_CHARS) ?? '';
    const data = dataOf(edit, line);
    const isProse = /^[\s"]*$/.test(bare[line] ?? '');
    if (edit.isTest(line) || isProse) return [];
    if (!data && (/\b(import|require)\b/.test(text) || isOneMoreRow(edit, hunk, text))) return [];
    const held = valuesIn(data || text).filter(({ value }) => !isPlain(value) && !replaced.has(value));
    const runs = held.length > 0 && isUnguarded({ index: now.startOf(line) }, now.views);
    return runs ? held.map((each) => ({ ...each, edit, line })) : [];
  });
}

/** A table that the base had is no table of answers, though a row is added or corrected. */
function isOneMoreRow({ was, now, added }: Edit, hunk: Hunk, text: string): boolean {
  const rowOf = (line = '') => shapeOf(line).replace(/^\w+:/, '#:');
  const [first = 0, last = 0] = [hunk.added[0], hunk.added.at(-1)];
  const beside = [first - 2, first - 1, last + 1, last + 2].filter((at) => !added.has(at));
  const rows = [
    ...beside.map((at) => now.code[at]),
    ...hunk.removed.slice(0, MAX_ROWS).map((at) => was.code[at]),
  ];
  return rows.map(rowOf).includes(rowOf(text));
}
