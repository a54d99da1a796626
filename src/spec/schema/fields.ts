/**
 * The kinds of value that schemas are made of. A message raised here completes a sentence that
 * starts with the key's name, such as "`timeout` needs a unit".
 */
import { posix, win32 } from 'node:path';
import * as z from 'zod';
import { type Problem, quote } from '../diagnostics.ts';
import {
  DURATION_PATTERN,
  formatDuration,
  MAX_DURATION_MS,
  MAX_TIMEOUT_MS,
  parseDuration,
} from '../duration.ts';
import { parseGlob } from '../globs.ts';
import { inputVariable } from '../inputs.ts';

export const MAX_NAME_LENGTH = 100;
const MAX_GLOB_LENGTH = 4096;
/** Linux refuses to start a program when one argument or variable is over 128 KB. */
export const MAX_ARGUMENT_BYTES = 100 * 1024;

/** How to read a schema, where zod has no way to say it. */
export const traits = z.registry<{
  /** Of a union: the key that selects each option, in the options' order. The first is the likeliest. */
  kinds?: string[];
  /** Of such a union: the kind of a map that has none of those keys. */
  otherwise?: string | undefined;
  /** Of an object: keys that are passed over. */
  ignoredKeys?: RegExp;
  /** Of a text: a shell reads it. */
  shell?: boolean;
}>();

/** Turns a function that finds at most one problem into a zod check. */
export function rule<T>(find: (value: T) => Problem | undefined): z.core.CheckFn<T> {
  return ({ value, issues }) => {
    const problem = find(value);
    if (problem) issues.push({ code: 'custom', input: value, message: problem.message, params: problem });
  };
}

/** Any text, the empty one too. A bare `true` or `4.10` is read as it was written. */
export const anyText = z
  .string()
  .check(rule((value) => (value.includes('\0') ? { message: 'holds a NUL character' } : undefined)));

const notBlank = rule<string>((value) => (value.trim() === '' ? { message: 'is empty' } : undefined));

export const text = anyText.check(notBlank);

export const name = text
  .check(
    rule((value) => {
      if (/[\p{Cc}\u2028\u2029]/u.test(value.trim())) return { message: 'must be one line of plain text' };
      if ([...value.trim()].length <= MAX_NAME_LENGTH) return undefined;
      return { message: `is longer than ${MAX_NAME_LENGTH} characters` };
    }),
  )
  .trim();

/** Only Pawl's own variables count, so `docker ps --format '{{.Names}}'` is left alone. */
const PAWL_TEMPLATE =
  /\{(?:\{-?|%-?\s*(?:if|unless|case|echo)\s)\s*(inputs|turn|item|steps|lastSuccess)(?![\w-])(?:(?:\.|\[["'])([\w-]+))?/;

/** Text that is handed to a process: a command, an argument or a variable's value. */
export const processText = anyText.check(
  rule((value) => {
    if (Buffer.byteLength(value) > MAX_ARGUMENT_BYTES) {
      return { message: 'is over 100 KB', hint: 'Move the text to a file.' };
    }
    const match = PAWL_TEMPLATE.exec(value);
    if (!match) return undefined;
    const [, variable, property = 'NAME'] = match;
    const hint =
      variable === 'inputs'
        ? `A command reads this input as "$${inputVariable(property)}".`
        : 'A command reads "$PAWL_TURN", "$PAWL_ITEM", "$PAWL_INPUT_NAME" and the other PAWL_ variables instead.';
    return { message: 'cannot hold a template', hint, index: match.index };
  }),
);

export const command = processText.check(notBlank).register(traits, { shell: true });

/** Text that is used exactly as written, such as a path or a model's name. */
export const verbatim = text.check(
  rule((value) => {
    const index = value.search(PAWL_TEMPLATE);
    const hint =
      "Templates work in prose, in `workspace.repo` and `workspace.base`, and in a delivery's title and branches.";
    return index === -1 ? undefined : { message: 'cannot hold a template', hint, index };
  }),
);

/** A name that a template can write after a dot. */
export const identifier = z
  .string()
  .regex(/^[A-Za-z][\w-]*$/, 'must start with a letter, and hold only letters, digits, `_` and `-`');

/** `instead` is the hint for one that holds a variable. */
export function httpUrl(instead: string) {
  return verbatim.check(
    rule((url) => {
      if (url.includes('${')) return { message: 'cannot hold a variable', hint: instead };
      return /^https?:\/\//i.test(url) && URL.canParse(url)
        ? undefined
        : { message: 'must be an http or https URL' };
    }),
  );
}

export const variableName = z
  .string()
  .regex(/^[A-Za-z_]\w*$/, 'must hold only letters, digits and `_`, and not start with a digit')
  .regex(/^(?!PAWL_)/, "cannot start with `PAWL_`, which is kept for Pawl's own variables");

/** The name of a variable that holds a secret. A wrong value may be the secret itself, so it is not repeated. */
export const secretVariable = z.string().check(
  rule((value) => {
    const hint = 'Write the name alone, without `$`, and put the value in `envFile` or the environment.';
    return /^[A-Za-z_]\w*$/.test(value) ? undefined : { message: "must be a variable's name", hint };
  }),
);

/** A path from the repository's root that stays inside it. Comes out normalised. */
export const repositoryPath = verbatim
  .check(
    rule((value) => {
      const parts = posix.normalize(value.replaceAll('\\', '/')).split('/');
      const leaves = win32.isAbsolute(value) || parts[0] === '..' || parts[0] === '~';
      return leaves ? outsideRepository(value) : insideGit(parts);
    }),
  )
  .transform((value) => posix.normalize(value).replace(/\/$/, ''));

export const repositoryFile = repositoryPath.check(
  rule((path) => (path === '.' ? { message: "must name a file, not the repository's root" } : undefined)),
);

/** For `globMatcher`. Comes out as written. */
export const glob = verbatim.check(
  rule((value) => {
    if (value === '!') return { message: 'excepts nothing', hint: 'Write the glob right after the `!`.' };
    if (value.length > MAX_GLOB_LENGTH) return { message: `is longer than ${MAX_GLOB_LENGTH} characters` };
    const { pattern } = parseGlob(value);
    const leaves = /(^|[/{,])\.\.($|[/},])|^~(\/|$)/.test(pattern);
    return leaves ? outsideRepository(value) : insideGit(pattern.split('/'));
  }),
);

function outsideRepository(value: string): Problem {
  return {
    message: `must stay inside the repository, and ${quote(value)} does not`,
    hint: "Write the path from the repository's root, without `..`.",
  };
}

function insideGit(parts: string[]): Problem | undefined {
  return parts.some((part) => part.toLowerCase() === '.git')
    ? { message: 'cannot be inside `.git`' }
    : undefined;
}

export function count(min: number, max: number) {
  return z.int().min(min).max(max);
}

/** A number above zero, which need not be whole. */
export function amount(max: number) {
  return z.number().positive().max(max);
}

/** These three are written as `90s` or `1h30m`, and come out in milliseconds. */
export const duration = durationBetween(1, MAX_DURATION_MS);
export const timeout = durationBetween(1, MAX_TIMEOUT_MS);
export const durationOrZero = durationBetween(0, MAX_DURATION_MS);

function durationBetween(min: number, max: number) {
  const check = (value: string): Problem | undefined => {
    if (!DURATION_PATTERN.test(value)) return notADuration(value);
    const ms = parseDuration(value) ?? Number.POSITIVE_INFINITY;
    if (ms < min) return { message: 'must be longer than zero', hint: 'Leave the key out for its default.' };
    return ms > max ? { message: `must be at most ${formatDuration(max)}` } : undefined;
  };
  return z
    .string()
    .check(rule(check))
    .meta({ pattern: DURATION_PATTERN.source })
    .transform((value) => parseDuration(value) ?? 0);
}

function notADuration(value: string): Problem {
  if (/^\d+(\.\d+)?$/.test(value)) {
    const hint = `Write ${quote(`${value}s`)} for seconds or ${quote(`${value}m`)} for minutes.`;
    return { message: 'needs a unit', hint };
  }
  return {
    message: `must be a duration, not ${quote(value)}`,
    hint: 'Write it like `90s`, `15m` or `1h30m`. The units are ms, s, m, h and d.',
  };
}

/** Maps that are told apart by which key they have, as gates are. */
export function oneOfKinds<Kinds extends Record<string, z.ZodObject>>(
  kinds: Kinds,
  otherwise?: keyof Kinds & string,
) {
  const union = z.union(Object.values(kinds) as Kinds[keyof Kinds][]);
  traits.add(union, { kinds: Object.keys(kinds), otherwise });
  return union;
}

/** The written keys of every kind of such a union at once. */
export type AllKinds<Union extends z.ZodType> = {
  [Key in KeysOf<z.input<Union>>]: ValuesAt<z.input<Union>, Key>;
};
type KeysOf<Each> = Each extends unknown ? keyof Each : never;
type ValuesAt<Each, Key> = Each extends unknown ? Each[Key & keyof Each] : never;

/** The top of a file, where `x-` keys hold anchors and `$schema` is for editors. */
export function topLevel<Shape extends z.ZodRawShape>(shape: Shape) {
  const object = z.strictObject(shape);
  traits.add(object, { ignoredKeys: /^(x-|\$schema$)/ });
  return object;
}

/** The schema that the written value must meet, without defaults and transforms. */
export function unwrap(schema: z.core.$ZodType): z.ZodType {
  if (schema instanceof z.ZodPipe) return unwrap(schema.in);
  const isWrapper =
    schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault;
  return isWrapper ? unwrap(schema.unwrap()) : (schema as z.ZodType);
}

export const credentials = z
  .boolean()
  .optional()
  .describe(
    'It acts for you: outside the sandbox, with your logins, in a folder that has `.pawl-run` and none of the work.',
  );

export const sections = z
  .array(text)
  .min(1)
  .optional()
  .describe('Only the boxes under these headings of a checklist. `"!Deferred"` leaves one out.');
