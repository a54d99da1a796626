/**
 * Reads a tree against a zod schema. Zod judges every value; this walk adds what it cannot know:
 * where the value is, that `4.10` is text here and `"5"` a number, that an empty key is an absent one, and which
 * option of a union was meant. A wrong value is reported and left out, and its neighbours are kept
 * in a draft, so that the checks which span keys still have something to work on.
 */
import * as z from 'zod';
import { type Problem, quote, quoteAll } from '../diagnostics.ts';
import { coerceInput } from '../inputs.ts';
import { traits, unwrap } from '../schema/fields.ts';
import { choicesOf, explainIssue, keyOf, missingValue, subject, wrongKind } from './messages.ts';
import type { Source } from './source.ts';
import { type Entry, type MapNode, offsetIn, type Path, type TreeNode } from './tree.ts';
import { explainUnknownKey, findHomes, type Homes, meantKey } from './vocabulary.ts';

/** The valid parts of a value, as they were written. Lists and records keep a hole for a wrong entry. */
export type Draft<T> = T extends (infer Item)[]
  ? (Draft<Item> | undefined)[]
  : T extends object
    ? { [Key in keyof T]?: Draft<T[Key]> }
    : T;

export interface WrittenCommand {
  text: string;
  node: TreeNode;
  path: Path;
}

export interface Shaped<Schema extends z.ZodType> {
  draft: Draft<z.input<Schema>> | undefined;
  /** Only when nothing was wrong. */
  value: z.output<Schema> | undefined;
  commands: WrittenCommand[];
}

/** A schema here reads a value or two, which does not repay generating code for it. */
const ONCE = { jitless: true };

export function readShape<Schema extends z.ZodType>(
  source: Source,
  root: TreeNode,
  schema: Schema,
): Shaped<Schema> {
  const reader = new ShapeReader(source, schema);
  const draft = reader.read(schema, { offset: root.start, node: root }, []);
  return {
    draft: draft as Shaped<Schema>['draft'],
    value: reader.faults === 0 ? schema.parse(draft, ONCE) : undefined,
    commands: reader.commands,
  };
}

class ShapeReader {
  faults = 0;
  readonly commands: WrittenCommand[] = [];
  readonly #source: Source;
  readonly #root: z.ZodType;
  /** Found only for an unknown key, since it walks the whole schema. */
  #homes: Homes | undefined;

  constructor(source: Source, root: z.ZodType) {
    this.#source = source;
    this.#root = root;
  }

  read(wrapped: z.core.$ZodType, entry: Entry, path: Path): unknown {
    const { node } = entry;
    const schema = unwrap(wrapped);
    if (node.kind === 'broken') {
      this.faults++;
      return undefined;
    }
    if (node.kind === 'empty') return this.#fail(entry.offset, missingValue(schema, path, 'empty'));

    const before = this.faults;
    const value = this.#convert(schema, entry, path);
    if (this.faults > before) return value;
    const [issue] = z.safeParse(wrapped, value, ONCE).error?.issues ?? [];
    if (!issue && traits.get(schema)?.shell) this.commands.push({ text: String(value), node, path });
    if (!issue) return value;
    const problem = explainIssue(issue, schema, node, path);
    return this.#fail(offsetIn(this.#source, node, problem.index), problem);
  }

  #convert(schema: z.ZodType, entry: Entry, path: Path): unknown {
    const { node } = entry;
    if (schema instanceof z.ZodUnion) {
      if (traits.get(schema)?.kinds && node.kind === 'map')
        return this.#oneOfKinds(schema, entry, node, path);
      const option = optionFor(schema, node);
      if (option) return this.read(option, entry, path);
    } else if (node.kind === 'map' && !this.#source.text.startsWith('{{', node.start)) {
      if (schema instanceof z.ZodObject) return this.#object(schema, entry.offset, node, path);
      if (schema instanceof z.ZodRecord) return this.#record(schema, node, path);
    } else if (node.kind === 'list' && schema instanceof z.ZodArray) {
      return node.items.map((item, index) => this.read(schema.element, item, [...path, index]));
    } else if (node.kind === 'scalar' && nodeKind(schema) === 'scalar') {
      return scalarFor(schema, node.text) ?? node.value;
    }
    return this.#fail(
      node.start,
      wrongKind(schema, node, this.#source.text.slice(node.start, node.end), path),
    );
  }

  #object(schema: z.ZodObject, offset: number, node: MapNode, path: Path): object {
    const context = { keys: Object.keys(schema.shape), under: keyOf(path) };
    const ignoredKeys = traits.get(schema)?.ignoredKeys;
    const misspelt = new Set<string | undefined>();
    for (const [key, entry] of node.entries) {
      if (context.keys.includes(key) || ignoredKeys?.test(key)) continue;
      this.#homes ??= findHomes(this.#root);
      const problem = explainUnknownKey(key, { ...context, homes: this.#homes });
      misspelt.add(problem.meant);
      this.#fail(entry.offset, problem);
    }

    const value: Record<string, unknown> = {};
    for (const [key, child] of Object.entries<z.ZodType>(schema.shape)) {
      const entry = node.entries.get(key);
      if (entry && entry.node.kind !== 'empty') value[key] = this.read(child, entry, [...path, key]);
      else if (misspelt.has(key) || child.safeParse(undefined, ONCE).success) continue;
      // A required map that needs none of its keys, as in `- diff:`, says all by being there.
      else if (entry && child.safeParse({}).success) value[key] = {};
      else
        this.#fail(entry?.offset ?? offset, missingValue(child, [...path, key], entry ? 'empty' : 'missing'));
    }
    return value;
  }

  /** A name with nothing after it still declares something: an empty text, or a map of defaults. */
  #record(schema: z.ZodRecord, node: MapNode, path: Path): object {
    const blank = nodeKind(unwrap(schema.valueType)) === 'map' ? {} : '';
    const pairs = [...node.entries].map(([key, entry]) => {
      const [issue] = z.safeParse(schema.keyType, key).error?.issues ?? [];
      if (issue) this.#fail(entry.offset, { message: `The name ${quote(key)} ${issue.message}.` });
      const isBlank = entry.node.kind === 'empty' && z.safeParse(schema.valueType, blank).success;
      return [key, isBlank ? blank : this.read(schema.valueType, entry, [...path, key])];
    });
    return Object.fromEntries(pairs);
  }

  #oneOfKinds(schema: z.ZodUnion, entry: Entry, node: MapNode, path: Path): unknown {
    const { kinds: names = [], otherwise } = traits.get(schema) ?? {};
    const keys = [...node.entries.keys()];
    const present = keys.filter((key) => names.includes(key));
    if (present.length > 1) {
      const message = `${subject(path)} has ${quoteAll(present, 'and')}, and can have only one of them.`;
      const start = typeof path.at(-1) === 'number' ? ', starting with `- `' : '';
      return this.#fail(entry.offset, { message, hint: `Give each an entry of its own${start}.` });
    }
    const hint = `Give it the key ${quoteAll(names, 'or')}.`;
    // Reading a misspelt kind as the one that was meant reports the slip, and checks the other keys too.
    const name = present[0] ?? keys.map((key) => meantKey(key, names)).find(Boolean) ?? otherwise;
    const kind = schema.options[names.length === 1 ? 0 : names.indexOf(name ?? '')];
    if (kind) return this.read(kind, entry, path);
    return this.#fail(entry.offset, { message: `${subject(path)} does not say what kind it is.`, hint });
  }

  #fail(offset: number, problem: Problem): undefined {
    this.faults++;
    this.#source.error(offset, problem);
    return undefined;
  }
}

/** Of a figure and a word, such as `none`, another word is neither. */
function optionFor({ options }: z.ZodUnion, node: TreeNode): z.core.$ZodType | undefined {
  const [first, second] = options.filter((option) => nodeKind(unwrap(option)) === node.kind);
  const isWord = node.kind === 'scalar' && Number.isNaN(Number(node.text));
  if (!(isWord && first instanceof z.ZodNumber && second instanceof z.ZodLiteral)) return first;
  return scalarFor(second, node.text) === undefined ? undefined : second;
}

/** What `text` means there, whatever its quotes and, for a named value, its letter case. */
function scalarFor(schema: z.ZodType, text: string): unknown {
  if (schema instanceof z.ZodString) return text;
  if (schema instanceof z.ZodNumber || schema instanceof z.ZodBoolean) {
    const coerced = coerceInput(schema instanceof z.ZodNumber ? 'number' : 'boolean', text);
    return coerced.ok ? coerced.value : undefined;
  }
  return choicesOf(schema)?.find((choice) => String(choice).toLowerCase() === text.toLowerCase());
}

function nodeKind(schema: z.ZodType): TreeNode['kind'] {
  if (schema instanceof z.ZodObject || schema instanceof z.ZodRecord || traits.get(schema)?.kinds)
    return 'map';
  return schema instanceof z.ZodArray ? 'list' : 'scalar';
}
