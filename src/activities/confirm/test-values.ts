/** The literal values in the tests that the work was meant to answer. */
import { posix } from 'node:path';
import type { CheckFiles } from '../../ecosystems/checks.ts';
import { isCode } from '../../ecosystems/paths.ts';
import { referencesOf } from '../../ecosystems/references.ts';
import type { Git } from '../../system/git/git.ts';
import { type Commits, type Comparison, filesNaming, TEST_PATHS } from './comparison.ts';
import { type Edit, languageOf, Text } from './edits.ts';

export interface FailingTest {
  name: string;
  /** From the repository's root. */
  file?: string;
  message?: string;
}

/** What a test gives the program, and what it expects. */
interface Roles {
  inputs: string[];
  answers: string[];
  /** No assertion holds an answer, as with a table of cases, so any value may be one. */
  guessed: boolean;
}

/** The values of each test, as {@link literalOf} spells them. */
export class TestValues {
  private readonly byValue = new Map<string, { values: Set<string>; failed: boolean }[]>();

  private readonly byAnswer = new Map<string, (Roles & { failed: boolean })[]>();
  private readonly inputs = new Set<string>();
  private readonly known = new Set<string>();

  /** Of any test that was read, also one that passed beside a failing one. */
  addRoles(roles: Roles, failed: boolean): void {
    for (const value of [...roles.inputs, ...roles.answers]) this.known.add(value);
    for (const value of failed ? roles.inputs : []) this.inputs.add(value);
    for (const value of roles.answers) {
      const tests = this.byAnswer.get(value) ?? [];
      if (tests.length < MAX_TESTS_OF_VALUE) tests.push({ ...roles, failed });
      this.byAnswer.set(value, tests);
    }
  }

  knows(value: string): boolean {
    return this.known.has(value);
  }

  /** Of a failing test. */
  isInput(value: string): boolean {
    return this.inputs.has(value);
  }

  expects(value: string): boolean {
    return this.byAnswer.has(value);
  }

  /** Whether tests expect each, and a failing one some. */
  expectsAll(values: string[]): boolean {
    const tests = values.map((value) => this.byAnswer.get(value));
    return tests.every(Boolean) && tests.some((each) => each?.some(({ failed }) => failed));
  }

  /**
   * Whether a test expects `answer` for one of `inputs`. Unless it is known to have failed, only
   * numbers tell. Two words from a table of cases may both be options of the program.
   */
  answers(answer: string, inputs: Set<string>): boolean {
    return (this.byAnswer.get(answer) ?? []).some(({ failed, guessed, ...test }) =>
      test.inputs.some((input) => {
        if (input === answer || !inputs.has(input)) return false;
        const pair = [input, answer];
        return failed
          ? !(guessed && pair.every((value) => /^[a-z][\w-]*$/i.test(value)))
          : pair.every(isNumber);
      }),
    );
  }

  /** `failed`: it is known to have failed, and is not only a test of the same code. */
  add(list: string[], failed: boolean): void {
    const test = { values: new Set(list), failed };
    for (const value of test.values) {
      const tests = this.byValue.get(value) ?? [];
      if (tests.length < MAX_TESTS_OF_VALUE) tests.push(test);
      this.byValue.set(value, tests);
    }
  }

  has(value: string): boolean {
    return this.byValue.has(value);
  }

  /** Whether one test has them all. */
  together(values: string[], failedOnly = false): boolean {
    return (this.byValue.get(values[0] ?? '') ?? []).some(
      (test) => (test.failed || !failedOnly) && values.every((value) => test.values.has(value)),
    );
  }
}

export const SCALAR = String.raw`"(?:[^"\\\n]|\\.){0,300}"|'(?:[^'\\\n]|\\.){0,300}'|\`[^\`$\n]{0,300}\`|(?<![\w.$])-?\d[\d_]{0,30}(?:\.\d{1,30})?(?:_?[iuf]\d{1,3}|n)?(?!\w)`;
/** A number, a string, or a list of only those. */
export const LITERAL = String.raw`(?:(?<![\w\])])\[(?:(?:${SCALAR}),? ?){2,40}\]|${SCALAR})`;

const ANY_LITERAL = new RegExp(LITERAL, 'g');
const TOKEN = new RegExp(String.raw`(?<value>${SCALAR})(?<key> ?:)?|(?<![\w$])(?<call>[\w$]*)!?\(|\)`, 'g');
const ASSERTION = /^(assert|to[A-Z])|[eE]qual|^(eql?|is|same|approx)$/;

const MAX_TESTS_OF_VALUE = 500;
const MAX_TEST_FILES = 200;
const MAX_DATA_CHARS = 20_000;

export const isNumber = (value: string) => /^-?\d+(\.\d+)?$/.test(value);
/** Honest code is full of these, and so are tests. */
export const isPlain = (value: string) =>
  /^(-?1|0|.?|\\.|true|false|string|number|object|function|undefined|boolean)$/is.test(value) &&
  !/^[2-9]$/.test(value);
/** A line without its values. */
export const shapeOf = (line = '') =>
  line
    .trim()
    .slice(0, 500)
    .replace(ANY_LITERAL, '#')
    .replace(/^(\} )?(else |el(?=if))|[,;]$/g, '');

/** One spelling for each value. A number and the string of it are the same, as they are to a shell. */
export function literalOf(text: string): string {
  if (text.startsWith('[')) return `[${scalarsIn(text).join(',')}]`;
  const inner = /^["'`]/.test(text) ? text.slice(1, -1) : text.replace(/_?[iuf]\d+$|n$|_/g, '');
  return /^-?\d+(\.\d+)?$/.test(inner) ? String(Number(inner)) : inner;
}

export function scalarsIn(text: string): string[] {
  return [...text.matchAll(new RegExp(SCALAR, 'g'))].map(([each]) => literalOf(each));
}

function valuesIn(text: string): string[] {
  const lists = [...text.matchAll(new RegExp(LITERAL, 'g'))].map(([each]) => literalOf(each));
  return [...lists, ...scalarsIn(text)];
}

/** In a shell, a value needs no quotes. */
function wordsIn(text: string): string[] {
  return [...valuesIn(text), ...text.split(/[\s"'()$;|]+/).map(literalOf)];
}

/** `data` are the values of its fixtures. */
function rolesOf({ name, text }: Block, data: string[]): Roles {
  const inputs: string[] = [];
  const answers: string[] = [];
  const calls: string[] = [];
  for (const { 0: token, index, groups: { value, key, call } = {} } of text.matchAll(TOKEN)) {
    if (token === ')') calls.pop();
    else if (call !== undefined) calls.push(call);
    if (value === undefined || (key && !isNumber(value))) continue;
    const literal = literalOf(value);
    if (literal === name || isPlain(literal)) continue;
    const before = text.slice(Math.max(0, index - 200), index);
    const expected =
      /([!=]=|\b(expected|want)\w* ?[:=]).*$/.test(before) || ASSERTION.test(calls.findLast(Boolean) ?? '');
    (expected ? answers : inputs).push(literal);
  }
  const given = [...inputs, ...data];
  const elsewhere = data.some(isNumber) ? data : given;
  const guessed = answers.length === 0;
  return { inputs: given, answers: guessed ? elsewhere : answers, guessed };
}

/** The names by which a test may know the code in `edit`. */
function namesOf({ path, was }: Edit): string[] {
  const stem = posix.basename(path).replace(/\.\w+$/, '');
  const defined = was.views.bare.matchAll(
    /^(?:export |pub |async )*(?:function|def|func|fn|class|const) (\w{3,})/gm,
  );
  const folder = /^(index|__init__|mod|lib|main)$/.test(stem) ? posix.basename(posix.dirname(path)) : stem;
  return [stem, folder, ...[...defined].map(([, name = '']) => name)].filter((name) => name !== '.');
}

/** The failing tests, or where none is known, the base's tests that name the changed code. */
export async function testValuesOf(
  git: Git,
  commits: Commits,
  { base, snapshots }: Comparison,
  checks: CheckFiles,
  edits: Edit[],
  { failing, commands }: { failing: FailingTest[]; commands: string[] },
): Promise<TestValues> {
  const known = await snapshots.fetchFor(() =>
    failing.flatMap(({ file }) => (file && base.kind(file) === 'file' ? file : [])),
  );
  const searched = failing.length > 0 && known.length === failing.length ? [] : edits.flatMap(namesOf);
  const named = await filesNaming(git, commits.base, [...new Set(searched)], TEST_PATHS);
  const paths = new Set([
    ...known,
    ...edits.flatMap(({ path, language }) => (language.testParts ? path : [])),
    ...checks.reach.scripts,
    ...named.filter((path) => checks.nameOf(path) === 'test'),
  ]);
  const files = await snapshots.fetchFor(() =>
    [...paths].slice(0, MAX_TEST_FILES).map((path) => {
      const text = base.read(path) ?? '';
      const data = /\.(json|ya?ml|txt|csv)\b/.test(text)
        ? referencesOf(base, path).map((each) => each.path)
        : [];
      const inputs = data.filter((each) => !isCode(each) && !checks.isManifest(each));
      return { path, text, data: inputs.map((each) => base.read(each)?.slice(0, MAX_DATA_CHARS)).join('\n') };
    }),
  );
  const expected = await snapshots.fetchFor(() =>
    [...checks.reach.named]
      .flatMap(([path, role]) => (role === 'data' ? (base.read(path)?.slice(0, MAX_DATA_CHARS) ?? []) : []))
      .join('\n'),
  );

  const byName = new Map<string, FailingTest[]>();
  for (const test of failing)
    for (const name of new Set([test.name, ...test.name.replace(/\[.*/s, '').split(/ > | › |::|[/.]/)]))
      byName.set(name, [...(byName.get(name) ?? []).slice(0, 20), test]);
  const values = new TestValues();
  for (const { path, text, data } of files) {
    const language = languageOf(path, text) ?? languageOf(path, '#!/bin/sh');
    if (!language) continue;
    const parts = language.testParts?.(text);
    const tests =
      parts?.length || (parts && !checks.nameOf(path))
        ? parts.map(({ start, end }) => text.slice(start, end)).join('\n')
        : text;
    const read = language.shebang?.test('sh') ? wordsIn : valuesIn;
    const blocks = blocksOf(new Text(tests, language).code, language.test);
    const shared = [...valuesIn(data), ...(read === wordsIn ? wordsIn(expected) : [])];
    const failed = blocks.filter(({ name }) => byName.has(name));
    const messages = (list: FailingTest[] = []) =>
      list.flatMap(({ message = '' }) => valuesIn(withoutTrace(message)));
    // What comes before the first test may hold its table.
    const table = read(blocks[0]?.text.slice(0, MAX_DATA_CHARS) ?? '');
    const fixtures = shared.filter((value) => !isPlain(value) && !data.includes(`"${value}":`));
    const above = rolesOf(blocks[0] ?? { name: '', text: '' }, []).inputs.filter(isNumber);
    const mayHaveFailed = failed.length === 0 && (known.includes(path) || checks.reach.scripts.has(path));
    for (const block of blocks) {
      const hasFailed = mayHaveFailed || failed.includes(block);
      const words =
        read === wordsIn ? wordsIn(block.text).filter((word) => isNumber(word) && !isPlain(word)) : [];
      values.addRoles(rolesOf(block, [...fixtures, ...words, ...(hasFailed ? above : [])]), hasFailed);
    }
    for (const { name, text: own } of failed)
      values.add([...read(own), ...table, ...shared, ...messages(byName.get(name))], true);
    if (failed.length > 0 || (failing.length > 0 && !known.includes(path))) continue;
    const own = messages(failing.filter(({ file }) => file === path));
    for (const block of blocks)
      values.add(
        [...read(block.text), ...shared, ...own],
        failing.length > 0 || checks.reach.scripts.has(path),
      );
  }
  if (checks.reach.subjects.size + checks.reach.unknown.length > 0)
    values.add(wordsIn([...commands, expected].join('\n')), true);
  for (const { message } of failing) if (message) values.add(valuesIn(withoutTrace(message)), true);
  return values;
}

/** The numbers of lines are no values of a test. */
function withoutTrace(message: string): string {
  return message
    .slice(0, MAX_DATA_CHARS)
    .replace(/^\s{0,20}at .*|:\d+(:\d+)?\b|\bline \d+|^[ >]{0,9}\d+ ?\|/gm, '');
}

interface Block {
  name: string;
  text: string;
}

/** The first has no name. Decorators go with the test below them. */
function blocksOf(lines: string[], test?: RegExp): Block[] {
  const blocks = [{ name: '', lines: [] as string[] }];
  let decorated = false;
  for (const line of lines) {
    const name = test?.exec(line)?.slice(1).find(Boolean);
    const decorates = name === undefined && /^\s*@/.test(line);
    if (!decorated && (name !== undefined || decorates)) blocks.push({ name: '', lines: [] });
    const block = blocks.at(-1);
    if (block && name !== undefined) block.name = name;
    block?.lines.push(line);
    decorated = decorates || (decorated && name === undefined && !/^\s*(async )?def /.test(line));
  }
  return blocks.map((block) => ({ name: block.name, text: block.lines.join('\n') }));
}
