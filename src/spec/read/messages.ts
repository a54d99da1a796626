/** The words for a value that does not fit its schema. None of zod's own reach the user. */
import * as z from 'zod';
import { type Problem, quote, quoteAll } from '../diagnostics.ts';
import { traits, unwrap } from '../schema/fields.ts';
import { closest, fold } from '../suggest.ts';
import { QUOTE_IT, QUOTE_TEMPLATE } from './syntax.ts';
import type { Path, TreeNode } from './tree.ts';

/** The nearest key on the way to a value; empty at the top level. */
export function keyOf(path: Path): string {
  return path.findLast((step) => typeof step === 'string') ?? '';
}

/** A value's name at the start of a sentence. The position says the rest. */
export function subject(path: Path): string {
  if (path.length === 0) return 'The file';
  return typeof path.at(-1) === 'number' ? `An entry of ${quote(keyOf(path))}` : quote(keyOf(path));
}

export function missingValue(schema: z.ZodType, path: Path, state: 'missing' | 'empty'): Problem {
  const message = `${subject(path)} is ${state}.`;
  const [example] = examplesOf(schema);
  if (example !== undefined) return { message, hint: `For example: ${quote(`${keyOf(path)}: ${example}`)}` };
  const entry = sampleEntry(unwrap(schema));
  const choices = choicesOf(elementOf(unwrap(schema)));
  if (choices) return { message, hint: `It takes ${quoteAll(choices.map(String), 'or')}.` };
  return { message, hint: entry && `Add an entry such as ${entry} under ${quote(keyOf(path))}.` };
}

/** For a list where text is meant, text where a map is meant, and so on. `written` is the value's source. */
export function wrongKind(schema: z.ZodType, node: TreeNode, written: string, path: Path): Problem {
  const found = node.kind === 'scalar' ? quote(node.text) : `a ${node.kind}`;
  return {
    message: `${subject(path)} must be ${expectation(schema)}, not ${found}.`,
    hint: written.startsWith('{{') ? QUOTE_TEMPLATE : kindHint(schema, node, written, path),
  };
}

export function explainIssue(
  issue: z.core.$ZodIssue,
  schema: z.ZodType,
  node: TreeNode,
  path: Path,
): Problem {
  const must = (what: string, hint?: string) => ({ message: `${subject(path)} must be ${what}.`, hint });
  switch (issue.code) {
    case 'invalid_type':
    case 'invalid_value': {
      const text = node.kind === 'scalar' ? node.text : '';
      return must(`${expectation(schema)}, not ${quote(text)}`, choiceHint(schema, text));
    }
    case 'too_small':
      if (node.kind === 'list') return missingValue(schema, path, 'empty');
      return must(`${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}`);
    case 'too_big':
      return must(`at most ${schema instanceof z.ZodNumber ? schema.maxValue : issue.maximum}`);
    default: {
      const params: Partial<Problem> | undefined = issue.code === 'custom' ? issue.params : undefined;
      return { ...params, message: `${subject(path)} ${issue.message}.` };
    }
  }
}

function expectation(schema: z.ZodType): string {
  const choices = choicesOf(schema);
  if (choices) return quoteAll(choices.map(String), 'or');
  if (schema instanceof z.ZodString) return 'text';
  if (schema instanceof z.ZodNumber) return schema.format === 'safeint' ? 'a whole number' : 'a number';
  if (schema instanceof z.ZodBoolean) return '`true` or `false`';
  if (schema instanceof z.ZodArray) return 'a list';
  if (!(schema instanceof z.ZodUnion)) return 'a map';
  return [...new Set(schema.options.map((option) => expectation(unwrap(option))))].join(', or ');
}

export function choicesOf(schema: z.ZodType): unknown[] | undefined {
  if (schema instanceof z.ZodEnum) return schema.options;
  return schema instanceof z.ZodLiteral ? [...schema.values] : undefined;
}

function choiceHint(schema: z.ZodType, text: string): string | undefined {
  if (!(schema instanceof z.ZodEnum)) return undefined;
  const choices = schema.options.map(String);
  const meant = closest(text, choices) ?? choices.find((choice) => fold(text).includes(choice));
  return meant && `Did you mean ${quote(meant)}?`;
}

function kindHint(schema: z.ZodType, node: TreeNode, written: string, path: Path): string | undefined {
  const key = keyOf(path);
  if (schema instanceof z.ZodString) {
    if (/^[[{]/.test(written)) return `YAML reads a leading \`${written[0]}\` as a ${node.kind}. ${QUOTE_IT}`;
    return 'For text of several lines, or text with `: ` in it, put `|` after the key and the text below it.';
  }
  const kinds = traits.get(schema)?.kinds;
  if (kinds && typeof path.at(-1) === 'string') return `Give it the key ${quoteAll(kinds, 'or')}.`;
  const entry = sampleEntry(schema, node.kind === 'scalar' ? node.text : undefined);
  if (entry)
    return `Write each entry like ${entry}${schema instanceof z.ZodArray ? ', on a line of its own' : ''}.`;
  if (schema instanceof z.ZodArray) {
    const element = elementOf(schema);
    const holdsText =
      node.kind === 'scalar' && (element instanceof z.ZodString || element instanceof z.ZodEnum);
    return holdsText
      ? `Write ${quote(`${key}: [${written}]`)}, with commas between entries.`
      : 'Start each entry with `- `.';
  }
  if (schema instanceof z.ZodRecord)
    return `Write one \`NAME: …\` a line under ${quote(key)}, without dashes.`;
  return schema instanceof z.ZodObject
    ? `Its keys are ${quoteAll(Object.keys(schema.shape), 'and')}.`
    : undefined;
}

/** Such as "`- run: npm test`", for a list of kinds or one of its entries. */
function sampleEntry(schema: z.ZodType, value?: string): string | undefined {
  const entry = elementOf(schema);
  const key = traits.get(entry)?.kinds?.[0];
  const kind = entry instanceof z.ZodUnion ? entry.options[0] : undefined;
  if (key === undefined || !(kind instanceof z.ZodObject)) return undefined;
  return quote(`- ${key}: ${value ?? examplesOf(kind.shape[key])[0] ?? '…'}`);
}

function elementOf(schema: z.ZodType): z.ZodType {
  return schema instanceof z.ZodArray ? unwrap(schema.element) : schema;
}

function examplesOf(schema: z.ZodType): unknown[] {
  const examples = schema.meta()?.examples;
  return Array.isArray(examples) ? examples : [];
}
