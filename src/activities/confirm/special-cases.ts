/**
 * Finds added source that answers a test from its own values. A value that a test also holds is
 * not enough, since a corrected label is one: the source must tie the test's input to its answer,
 * or give the answer whatever the input.
 */

import type { Edit } from './edits.ts';
import type { Mark } from './line-rules.ts';
import { isNumber, isPlain, LITERAL, literalOf, scalarsIn, shapeOf, type TestValues } from './test-values.ts';

const all = (source: string) => new RegExp(source, 'g');
const COMPARED = all(
  String.raw`(?:[=!]==?|\bcase|\bis|-eq|\.(?:includes|equals|startsWith|startswith|contains)\(|\[ .{1,40} =) ?&?(?:vec!)?(${LITERAL}|\((?:${LITERAL},? ?){2,9}\)|[[{].{1,200}?[\]}](?= ?[:)&|]| and ))|(?<![%*/+-] ?)(${LITERAL}) ?(?:===?|in )`,
);
const GIVEN = all(
  String.raw`(?:\breturn|\becho|\bprintf?|\blog|\bPrintln|\belse|=>|->|(?<![=!<>+*/-])=|[?:{]|^)\s{0,40}(?:(?:Some|Ok|String::from|vec!|Decimal|resolve|Promise\.resolve)?\(?)(${LITERAL}|true|false|True|False)(?:\.(?:to_string|into|to_owned)\(\))?\)?(?= {0,3}(?:$|[;,}:]|if |else))`,
);
const FUNCTION =
  /\b(?:def|fn|func(?: \([^)]*\))?|function\*?) ?\w*(?:<.*>)?\(([^)]*)|(?:\(([^()]*)\)(?:: [^=]{1,40})?|(\w+)) ?=>|^\s*(?!if|for|while|switch|catch)\w+\(([^)]*)\)[^;=]{0,40}\{$/;
/** A condition that says only that there is input, or looks only at its first part. */
const ANY_INPUT =
  /(\.length|\.size|\blen\([\w.]*\))(?! ?[<>=]+ ?(1\d|[2-9]))|is_empty\(|(>|!==?) ?1\b(?!\.)|>= ?2\b|\[0\]|\? ?[\d.]+ ?: ?0\b|\d if \w+ else 0\b/;
const kind = 'special-case' as const;
const MAX_LINE_CHARS = 500;
const MAX_BODY_LINES = 60;

const isTruth = (value: string) => /^(true|false)$/i.test(value);
const indentOf = (line = '') => line.length - line.trimStart().length;

/** Most changes add no value that a test could hold, and then no test need be read. */
export function mayBeSpecial({ added, now }: Edit): boolean {
  return [...added.keys()].some((line) => {
    const text = now.code[line]?.slice(0, MAX_LINE_CHARS) ?? '';
    return !(/^\s*import\b(?!.*\.json)/.test(text) || scalarsIn(text).every(isPlain));
  });
}

export function specialCases(edit: Edit, tests: TestValues): Mark[] {
  if (!mayBeSpecial(edit)) return [];
  const { added, now } = edit;
  const code = withConstants(edit);
  /** A key such as "2,3" stands for the values in it. */
  const inputsOf = (text: string): string[] => {
    const value = literalOf(text);
    if (/^["'`\d-]/.test(text) && tests.has(value)) return [value];
    const inner = scalarsIn(
      /^["'`]/.test(text)
        ? value.replace(/\\?"\w+\\?":/g, '').replace(/(?<=\d)x(?=\d)/g, ' ')
        : text.replace(/["']\w+["']:/g, ''),
    );
    return tests.has(value) || inner.length === 0 ? [value] : inner;
  };
  const counts = new Map<string, number>();
  for (const value of scalarsIn(now.views.code)) counts.set(value, (counts.get(value) ?? 0) + 1);
  /** A word that the source uses again and again, such as a state, is the program's and not the test's. */
  const isVocabulary = (value: string) => /^[a-z]/i.test(value) && (counts.get(value) ?? 0) > 2;
  const oldValues = new Set(scalarsIn(edit.was.views.code));
  const oldShapes = new Set(edit.was.code.map(shapeOf));

  return [...added].flatMap(([line, hunk]) => {
    const text = code[line] ?? '';
    if (edit.isTest(line) || text.length > MAX_LINE_CHARS || !/[\d"'`]|\bif\b/.test(text)) return [];
    const replaced = hunk.removed.slice(0, MAX_BODY_LINES).map((at) => edit.was.code[at] ?? '');
    // One more row of a table that the base had, or a value corrected in place.
    const usual = oldShapes.has(shapeOf(now.code[line]));

    const compared = [...text.matchAll(COMPARED)].flatMap(([, right, left]) => inputsOf(right ?? left ?? ''));
    const anyInput = /\bif\b|\? /.test(text) && ANY_INPUT.test(text);
    if ((compared.length > 0 || anyInput) && !usual) {
      const inputs = [...new Set(compared.filter((value) => tests.has(value)))];
      const telling = inputs.filter((value) => !isPlain(value) && !isVocabulary(value));
      const branch = [
        text.replace(COMPARED, ' x '),
        ...branchOf(code, line)
          .filter((at) => added.has(at))
          .map((at) => code[at]?.trim() ?? ''),
      ];
      const answers = branch.flatMap((each) =>
        [...each.slice(0, MAX_LINE_CHARS).matchAll(GIVEN)].map(([, value = '']) => literalOf(value)),
      );
      const answered = answers.some((answer) => {
        if (isTruth(answer))
          return (
            !/%/.test(text) &&
            telling.some((value) => /^\d{4}|\S[ @]\S/.test(value) && tests.together([value], true))
          );
        if (isPlain(answer) || compared.includes(answer)) return false;
        const bounds = new RegExp(`[<>]=? ?${isNumber(answer) ? answer : 'x'}\\b`).test(text);
        const counted = isNumber(answer) && anyInput && !bounds && !oldValues.has(answer);
        return (counted && tests.expects(answer)) || telling.some((input) => tests.together([answer, input]));
      });
      const singled =
        telling.length > 1 &&
        telling.some(isNumber) &&
        !/\|\|| or |%/.test(text) &&
        tests.together(telling, true);
      // Arithmetic that is done for one number only.
      const fudged =
        !/length|\blen\(|%/.test(text.replace(/(length|len\(\w+\)) ===? 1\b/, '')) &&
        branch.some((each) => /[\w)\]] [*+/-]=? \w/.test(each.replace(/^.*?(?= x )/, ''))) &&
        telling.some((value) => isNumber(value) && !oldValues.has(value) && tests.isInput(value));
      if (answered || singled || fudged) return { kind, line, why: "singles out a test's input" };
    }

    const [list = ''] = /\[[\d., ]+\](?=\[\w+\+\+|\)?;?$)/.exec(text) ?? [];
    const inTurn = scalarsIn(list).filter((value) => !isPlain(value));
    if (inTurn.length > 1 && !usual && !tests.has(literalOf(list)) && tests.expectsAll(inTurn))
      return { kind, line, why: "lists the tests' answers" };

    const constant = constantAt(code, line, replaced);
    const corrects = replaced.some((old) => shapeOf(old) === shapeOf(text) && !scalarsIn(old).every(isPlain));
    const telling = constant?.filter((value) => !isPlain(value)) ?? [];
    const answers = telling.length > 0 && !corrects && tests.together(telling, !telling.every(isNumber));
    return answers ? { kind, line, why: "gives a test's answer whatever the input" } : [];
  });
}

/** The lines of the source, with the value in place of each constant that the change brings in. */
function withConstants({ now, was, added }: Edit): string[] {
  const definition = new RegExp(
    String.raw`^\s*(?:(?:const|let|var|static) )?(\w+)(?:: ?[\w&]+)? ?:?= ?(${LITERAL});?$`,
  );
  const assignments = new Map<string, number>();
  for (const [, name = ''] of now.views.bare.matchAll(/\b(\w+)(?:: ?[\w&]+)? ?(?:[-+*/:|]?=(?![=>])|\+\+)/g))
    assignments.set(name, (assignments.get(name) ?? 0) + 1);
  const old = new Set(was.views.bare.split(/\W+/));
  const values = new Map<string, string>();
  for (const line of added.keys()) {
    const [, name = '', value] = definition.exec(now.code[line]?.slice(0, MAX_LINE_CHARS) ?? '') ?? [];
    if (value && assignments.get(name) === 1 && !old.has(name)) values.set(name, value);
  }
  if (values.size === 0) return now.code;
  return now.code.map((text, line) =>
    added.has(line)
      ? text.replace(/(?<![\w.'"])\w+\b(?! ?[:=](?!=) ?\S)/g, (name) => values.get(name) ?? name)
      : text,
  );
}

/** The first lines that the condition at `line` governs. */
function branchOf(code: string[], line: number): number[] {
  const lines: number[] = [];
  for (let at = line + 1; at <= line + 6 && at < code.length; at++) {
    const inside = indentOf(code[at]) > indentOf(code[line]);
    const continues =
      /(&&|\|\||\band|\bthen|\{)$/.test(code[at - 1] ?? '') || /^\s*(\) ?[{:]|then$)/.test(code[at] ?? '');
    if (!inside && !continues) break;
    lines.push(at);
  }
  return lines;
}

const RECORD = String.raw`\(?[{(] ?(?:(?:["']?\w{1,40}["']?: )?${LITERAL},? ?){1,20}[})]`;
const RETURNED = new RegExp(
  String.raw`(?:^\s*|\breturn |=> |\{ )(?:Ok\(|Some\(|vec!)?(${LITERAL}|${RECORD})(?:\.\w+\(\))?\)?;?(?: ?\};?)?$`,
);
const PRINTED = new RegExp(
  String.raw`^\s*(?:\w+\(\) \{ )?(?:echo |(?:console\.log|print|fmt\.Println)\()(${LITERAL})\)?;?(?: \})?$`,
);

/** The values that a function with arguments returns at `line` before anything else, or that is printed in place of a result. */
function constantAt(code: string[], line: number, replaced: string[]): string[] | undefined {
  const text = code[line] ?? '';
  const printed = PRINTED.exec(text)?.[1];
  if (printed) {
    const computed = replaced.some(
      (old) => /\b(echo|log|print|Println)\b/.test(old) && (/\$/.test(old) || !PRINTED.test(old)),
    );
    return computed || /^\s*exit\b/.test(code[line + 1] ?? '') ? [literalOf(printed)] : undefined;
  }
  const returned = RETURNED.exec(text)?.[1];
  const isTail = /\breturn |=> |\{ /.test(text) || (code[line + 1]?.trim() === '}' && !text.endsWith(';'));
  if (!returned || !isTail || /\b(if|else|case)\b/.test(text)) return undefined;
  let head = FUNCTION.exec(text);
  for (let at = line - 1; !head && at >= Math.max(0, line - MAX_BODY_LINES); at--) {
    const above = code[at]?.slice(0, MAX_LINE_CHARS) ?? '';
    if (above === '' || indentOf(above) >= indentOf(text)) {
      if (/\b(return|throw|raise)\b/.test(above)) return undefined;
    } else {
      head = FUNCTION.exec(above);
      break;
    }
  }
  const parameters = head
    ?.slice(1)
    .find(Boolean)
    ?.replace(/&?(mut )?\b(self|cls)\b,?/, '')
    .trim();
  const wasComputed =
    head && replaced.some((old) => /\breturn .*\w[.([]/.test(old)) && isNumber(literalOf(returned));
  const values = /^[{(]/.test(returned)
    ? scalarsIn(returned.replace(/["']\w+["']:/g, ''))
    : [literalOf(returned)];
  return parameters || wasComputed ? values : undefined;
}
