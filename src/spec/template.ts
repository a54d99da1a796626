/** Liquid templates, as far as a spec may use them: strict, bounded, and with no way to read a file. */
import { Liquid, LiquidError, type Variable } from 'liquidjs';
import type { BoxPlace } from '../protocol/workflow.ts';
import { type Problem, quote, quoteAll } from './diagnostics.ts';
import { listInputs } from './inputs.ts';
import type { Inputs } from './plan.ts';
import { didYouMean } from './suggest.ts';
import { findUntrusted, shapeOutput, type Untrusted } from './template-output.ts';

export type { Untrusted };

export interface TemplateScope {
  inputs: Inputs;
  turn: number;
  steps?: Record<string, { output: string }>;
  /** JSON. Without one, `item` and all its fields are empty. */
  item?: unknown;
  /** Null until a run has succeeded. Its fields are then empty. */
  lastSuccess?: { at: string; commit: string } | null;
  /** No variable: which of the values came from outside. */
  untrusted?: Untrusted;
  /** No variable: where the item stands in its checklist. */
  box?: BoxPlace;
}

/** What one template may name. */
export interface TemplateNames {
  variables: readonly (keyof TemplateScope)[];
  /** These two are undefined when they are not known: then any name passes. */
  inputs: readonly string[] | undefined;
  steps: readonly string[] | undefined;
}

export class TemplateError extends Error {
  override readonly name = 'TemplateError';
}

const MAX_CHARACTERS = 2_000_000;
/** Liquid scans the text from its start to place each variable, so many of them take quadratic time. */
const MAX_TAGS = 1000;
const FILE_TAGS = ['include', 'render', 'layout', 'block'];
/** The properties that Liquid gives to plain values. */
const BUILT_IN_PROPERTIES = ['size', 'first', 'last'];
const LAST_SUCCESS_FIELDS = ['at', 'commit'];
const LITERAL_BRACES = 'To keep braces as text, put them between `{% raw %}` and `{% endraw %}`.';

let engine: Liquid | undefined;

/** Made on first use: it loads the locale's data, and many specs have no template. */
function liquid(): Liquid {
  if (engine) return engine;
  engine = new Liquid({
    strictVariables: true,
    strictFilters: true,
    // An item may lack a field, and `if` and `default` are how a template asks.
    lenientIf: true,
    ownPropertyOnly: true,
    // An empty set of templates takes the place of the file system.
    templates: {},
    parseLimit: MAX_CHARACTERS,
    memoryLimit: 5 * MAX_CHARACTERS,
    renderLimit: 5000,
  });
  for (const tag of FILE_TAGS) delete engine.tags[tag];
  return engine;
}

/** Any other text renders to itself. */
export function isTemplate(text: string): boolean {
  return /\{[{%]/.test(text);
}

/**
 * Values are inserted as they are: braces in an input are never rendered in their turn. What comes
 * from an `untrusted` value is put between `<untrusted-data>` tags, which it cannot close.
 */
export function renderTemplate(text: string, { untrusted, box: _, ...scope }: TemplateScope): string {
  if (!isTemplate(text)) return text;
  let rendered: string;
  try {
    const templates = liquid().parse(text);
    shapeOutput(templates, untrusted);
    // A copy, since `increment` and `decrement` write to the scope.
    rendered = liquid().renderSync(templates, {
      ...scope,
      item: readsAsJson(scope.item),
      lastSuccess: scope.lastSuccess ?? null,
    });
  } catch (error) {
    throw new TemplateError(`The template cannot be rendered: ${reason(error)}.`, { cause: error });
  }
  if (rendered.length <= MAX_CHARACTERS) return rendered;
  throw new TemplateError(`The template cannot be rendered: it gives over ${MAX_CHARACTERS} characters.`);
}

const AS_JSON = {
  toString() {
    return JSON.stringify(this);
  },
};

/** A copy whose maps a filter for text, such as `truncate`, reads as JSON. */
function readsAsJson(item: unknown): unknown {
  return JSON.parse(JSON.stringify(item ?? null), (_, value) =>
    typeof value === 'object' && value !== null && !Array.isArray(value)
      ? Object.setPrototypeOf(value, AS_JSON)
      : value,
  );
}

/** Whether an untrusted value has a say in what `text` renders to. False for a template that is not valid. */
export function readsUntrusted(text: string, untrusted: Untrusted): boolean {
  try {
    return (
      isTemplate(text) && !hasTooManyTags(text) && findUntrusted(liquid().parse(text), untrusted).size > 0
    );
  } catch {
    return false;
  }
}

function hasTooManyTags(text: string): boolean {
  return (text.match(/\{[{%]/g)?.length ?? 0) > MAX_TAGS;
}

/** A template that renders to exactly `text`. */
export function escapeTemplate(text: string): string {
  return text.replace(/\{(?=[{%])/g, '{{ "{" }}');
}

/** What would stop `text` from rendering, in any branch, as far as it shows without values. */
export function checkTemplate(text: string, names: TemplateNames): Problem[] {
  if (!isTemplate(text)) return [];
  if (hasTooManyTags(text)) {
    const hint = 'Move long material to a file in the repository, and name that file here.';
    return [{ message: `The template has more than ${MAX_TAGS} tags.`, hint }];
  }
  let used: Variable[];
  try {
    used = Object.values(liquid().analyzeSync(liquid().parse(text), { partials: false }).globals).flat();
  } catch (error) {
    const index = error instanceof LiquidError ? error.token.begin : undefined;
    return [{ message: `The template is not valid: ${reason(error)}.`, hint: LITERAL_BRACES, index }];
  }
  const lineStarts = [0, ...[...text.matchAll(/\n/g)].map((match) => match.index + 1)];
  return used.flatMap((variable) => {
    const problem = checkVariable(variable, names);
    const { row, col } = variable.location;
    return problem ? [{ ...problem, index: (lineStarts[row - 1] ?? 0) + col - 1 }] : [];
  });
}

function checkVariable(variable: Variable, names: TemplateNames): Problem | undefined {
  const [root, ...properties] = variable.segments;
  const written = quote(String(variable));
  if (root === 'item' && names.variables.includes(root)) return undefined;
  if (root === 'item' && !names.inputs?.includes(root)) {
    const hint = `It comes from \`trigger.poll\`, or from \`forEach\`: there the workspace never has one, and a delivery only with \`separate\`. ${LITERAL_BRACES}`;
    return { message: 'There is no `item` here.', hint };
  }
  if (!names.variables.some((name) => name === root)) {
    const advice =
      didYouMean(String(root), names.variables) ??
      (names.inputs?.includes(String(root))
        ? `Did you mean ${quote(`inputs.${root}`)}?`
        : `This template sees ${quoteAll(names.variables, 'and')}.`);
    return { message: `Unknown template variable ${written}.`, hint: `${advice} ${LITERAL_BRACES}` };
  }
  const input = root === 'inputs' ? properties.shift() : undefined;
  // A computed name, as in `inputs[name]`, is an object here and can only be checked by rendering.
  const isNamed = input !== undefined && typeof input !== 'object';
  if (isNamed && names.inputs && !names.inputs.includes(String(input))) {
    return {
      message: `The input ${quote(String(input))} is not declared.`,
      hint: didYouMean(String(input), names.inputs) ?? `Add it under \`inputs\`. ${listInputs(names.inputs)}`,
    };
  }
  if (root === 'steps') {
    const [step, part] = properties.splice(0, 2);
    const isStep = typeof step === 'object' || (names.steps?.includes(String(step)) ?? true);
    if (!isStep || part !== 'output') {
      const outputs = (names.steps ?? ['NAME']).map((name) => `steps.${name}.output`);
      return { message: `Unknown template variable ${written}.`, hint: `Write ${quoteAll(outputs, 'or')}.` };
    }
  }
  const field = root === 'lastSuccess' ? properties.shift() : undefined;
  if (typeof field === 'string' && !LAST_SUCCESS_FIELDS.includes(field)) {
    const fields = LAST_SUCCESS_FIELDS.map((name) => `lastSuccess.${name}`);
    return { message: `Unknown template variable ${written}.`, hint: `Write ${quoteAll(fields, 'or')}.` };
  }
  const [property] = properties;
  if (typeof property !== 'string' || BUILT_IN_PROPERTIES.includes(property)) return undefined;
  return { message: `Unknown template variable ${written}.`, hint: `Remove ${quote(`.${property}`)}.` };
}

function reason(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  const tag = FILE_TAGS.find((name) => message.startsWith(`tag "${name}" not found`));
  if (tag) return `\`${tag}\` is turned off, since templates cannot read files`;
  const [firstLine = ''] = message.replace(/, line:\d+, col:\d+$/, '').split('\n');
  return firstLine.slice(0, 200);
}
