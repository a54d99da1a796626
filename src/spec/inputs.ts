import { quote, quoteAll } from './diagnostics.ts';
import { didYouMean } from './suggest.ts';

export type InputValue = string | number | boolean;
export type Inputs = Record<string, InputValue>;

export interface InputPlan {
  type: 'string' | 'number' | 'boolean';
  /** An input without a default is required. */
  default?: InputValue;
  description?: string;
}

export type ResolvedInputs = { ok: true; inputs: Inputs } | { ok: false; errors: string[] };
type Coerced = { ok: true; value: InputValue } | { ok: false; reason: string };

/** Inputs travel in environment variables and in the workflow's history, and both are limited. */
export const MAX_INPUT_BYTES = 32 * 1024;
const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const PLACEHOLDERS = { string: 'TEXT', number: 'NUMBER', boolean: 'true' };

/** The environment variable through which commands see an input. */
export function inputVariable(name: string): string {
  return `PAWL_INPUT_${name.toUpperCase().replaceAll('-', '_')}`;
}

/** Gives every declared input a value of its type. Resolving the result again changes nothing. */
export function resolveInputs(
  declared: Record<string, InputPlan>,
  given: Record<string, InputValue>,
): ResolvedInputs {
  const names = Object.keys(declared);
  const errors = Object.keys(given)
    .filter((name) => !Object.hasOwn(declared, name))
    .map((name) => `Unknown input ${quote(name)}. ${didYouMean(name, names) ?? listInputs(names)}`);

  const inputs: Inputs = {};
  for (const [name, input] of Object.entries(declared)) {
    const value = Object.hasOwn(given, name) ? given[name] : input.default;
    if (value === undefined) {
      errors.push(`The input ${quote(name)} is required. Add --input ${name}=${PLACEHOLDERS[input.type]}`);
      continue;
    }
    const coerced = coerceInput(input.type, value);
    if (coerced.ok) inputs[name] = coerced.value;
    else errors.push(`The input ${quote(name)} ${coerced.reason}.`);
  }
  return errors.length === 0 ? { ok: true, inputs } : { ok: false, errors };
}

export function listInputs(names: readonly string[]): string {
  return names.length === 0 ? 'The spec declares no inputs.' : `The spec declares ${quoteAll(names, 'and')}.`;
}

/** A `reason` completes a sentence that starts with the value's name. */
export function coerceInput(type: InputPlan['type'], value: InputValue): Coerced {
  const text = String(value);
  if (text.includes('\0')) return { ok: false, reason: 'holds a NUL byte, which no command could be given' };
  if (Buffer.byteLength(text) > MAX_INPUT_BYTES) {
    return { ok: false, reason: 'is over 32 KB; put the text in a file and pass its path' };
  }
  const word = text.trim().toLowerCase();
  switch (type) {
    case 'string':
      return { ok: true, value: text };
    case 'boolean':
      if (word === 'true' || word === 'false') return { ok: true, value: word === 'true' };
      return { ok: false, reason: `must be \`true\` or \`false\`, not ${quote(text)}` };
    case 'number':
      if (!DECIMAL.test(word)) return { ok: false, reason: `must be a number, not ${quote(text)}` };
      if (Math.abs(Number(word)) <= Number.MAX_SAFE_INTEGER) return { ok: true, value: Number(word) };
      return { ok: false, reason: 'is too large to stay exact as a number; declare it with `type: string`' };
  }
}
