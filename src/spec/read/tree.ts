/**
 * A YAML document with its aliases and merge keys resolved. Every value keeps the place where it
 * was written, so an error inside an anchor points at the anchor's own text.
 */
import { type Alias, isAlias, isMap, isScalar, type ParsedNode, type Scalar, type YAMLMap } from 'yaml';
import { quote } from '../diagnostics.ts';
import { didYouMean } from '../suggest.ts';
import { MAX_FILE_BYTES, type Source } from './source.ts';
import { parseYaml, QUOTE_IT } from './syntax.ts';

export type TreeNode = { start: number; end: number } & (
  | { kind: 'map'; entries: Map<string, Entry> }
  | { kind: 'list'; items: Entry[] }
  /** `text` is the scalar as it reads: `4.10` where `value` is 4.1. */
  | { kind: 'scalar'; value: unknown; text: string }
  | { kind: 'empty' }
  /** Already reported. Later checks pass over it in silence. */
  | { kind: 'broken' }
);
export type MapNode = Extract<TreeNode, { kind: 'map' }>;

export interface Entry {
  /** Where the key or the list item is written. Behind an alias, the value is somewhere else. */
  offset: number;
  node: TreeNode;
}

export type Path = readonly (string | number)[];

/** The characters that aliases may add, in all. */
const MAX_EXPANSION = 4 * MAX_FILE_BYTES;
/** What a value counts for beside its text, so that many tiny values add up too. */
const NODE_WEIGHT = 16;
const HARMLESS_TAG = /^tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)$/;

/** Undefined when the file cannot be made sense of, which is reported. */
export function readTree(source: Source): TreeNode | undefined {
  const contents = parseYaml(source);
  if (!contents) return undefined;
  const builder = new TreeBuilder(source);
  const root = builder.build(contents);
  return builder.overflowed ? undefined : root;
}

/** The entry at `path`, or the deepest one on the way to it. */
export function entryAt(root: TreeNode, path: Path): Entry & { found: boolean } {
  let entry: Entry = { offset: root.start, node: root };
  for (const step of path) {
    const { node } = entry;
    const next =
      node.kind === 'map' ? node.entries.get(String(step)) : node.kind === 'list' && node.items[Number(step)];
    if (!next) return { ...entry, found: false };
    entry = next;
  }
  return { ...entry, found: true };
}

/**
 * Where in the file a scalar's character number `index` is. Quotes, folding and indentation shift
 * the text but keep its order, so the character is found by counting its earlier occurrences.
 */
export function offsetIn(source: Source, node: TreeNode, index: number | undefined): number {
  if (node.kind !== 'scalar' || index === undefined) return node.start;
  const character = node.text.charAt(index);
  const written = source.text.slice(node.start, node.end);
  let at = /^[|>]/.test(written) ? written.indexOf('\n') : -1;
  for (let seen = -1; seen < index && character !== ''; seen = node.text.indexOf(character, seen + 1)) {
    at = written.indexOf(character, at + 1);
    if (at === -1) return node.start;
  }
  return node.start + Math.max(at, 0);
}

/** An alias shares its anchor's node, so building is linear however large the expansion would be. */
class TreeBuilder {
  readonly #source: Source;
  /** `open` while the anchor's own value is being built. */
  readonly #anchors = new Map<string, { node: TreeNode; weight: number } | 'open'>();
  /** The size of all that has been built, counting every alias as a copy. */
  #weight = 0;
  #expansion = 0;

  constructor(source: Source) {
    this.#source = source;
  }

  get overflowed(): boolean {
    return this.#expansion > MAX_EXPANSION;
  }

  build(yaml: ParsedNode): TreeNode {
    if (isAlias(yaml)) return this.#alias(yaml);
    const before = this.#weight;
    if (yaml.anchor) this.#anchors.set(yaml.anchor, 'open');
    const node = this.#value(yaml);
    this.#weight += NODE_WEIGHT + (node.kind === 'scalar' ? node.text.length : 0);
    if (yaml.anchor) this.#anchors.set(yaml.anchor, { node, weight: this.#weight - before });
    return node;
  }

  #value(yaml: Exclude<ParsedNode, Alias.Parsed>): TreeNode {
    const [start, end] = yaml.range;
    // YAML would drop the `!` of `run: ! grep TODO`, and so turn the gate upside down.
    if (yaml.tag && !HARMLESS_TAG.test(yaml.tag)) {
      const tag = this.#source.text.lastIndexOf('!', start - 1);
      return this.#broken(tag, 'YAML reads a leading `!` as a tag, and not as text.', QUOTE_IT);
    }
    if (isScalar(yaml)) return this.#scalar(yaml);
    if (isMap(yaml)) return { kind: 'map', start, end, entries: this.#entries(yaml) };
    const items = yaml.items.map((item) => ({ offset: item.range[0], node: this.build(item) }));
    return { kind: 'list', start, end, items };
  }

  #scalar({ range: [start, end], value, source: text, type }: Scalar.Parsed): TreeNode {
    if (value === null) return { kind: 'empty', start, end };
    if (type === 'PLAIN' && /^ #\d/.test(this.#source.text.slice(end, end + 3))) {
      this.#source.warn(end + 1, {
        message: 'YAML reads this `#` as the start of a comment, so the value ends before it.',
        hint: QUOTE_IT,
      });
    }
    return { kind: 'scalar', start, end, value, text };
  }

  #entries(yaml: YAMLMap.Parsed): Map<string, Entry> {
    const own = new Map<string, Entry>();
    const merged: MapNode[] = [];
    for (const pair of yaml.items) {
      const [offset, end] = pair.key.range;
      const isMerge = isScalar(pair.key) && pair.key.type === 'PLAIN' && pair.key.source === '<<';
      const key = isMerge ? '<<' : this.#key(pair.key);
      const node: TreeNode = pair.value ? this.build(pair.value) : { kind: 'empty', start: end, end };
      const first = own.get(key);
      if (isMerge) merged.push(...this.#mergeSources(node, offset));
      else if (!first) own.set(key, { offset, node });
      else {
        const hint = `It is first set on line ${this.#source.lineOf(first.offset)}. Keep one of the two.`;
        this.#source.error(offset, { message: `The key ${quote(key)} is set twice.`, hint });
      }
    }
    // A map's own keys win over merged ones, and an earlier merge wins over a later one.
    for (const [key, entry] of merged.flatMap((map) => [...map.entries])) {
      if (!own.has(key)) own.set(key, entry);
    }
    return own;
  }

  #key(yaml: ParsedNode): string {
    const node = this.build(yaml);
    return node.kind === 'scalar' ? node.text : this.#source.text.slice(node.start, node.end);
  }

  #mergeSources(node: TreeNode, offset: number): MapNode[] {
    const nodes = node.kind === 'list' ? node.items.map((item) => item.node) : [node];
    if (nodes.some(({ kind }) => kind !== 'map' && kind !== 'broken')) {
      const hint = 'Write `<<: *name`, where `&name` marks a map further up.';
      this.#source.error(offset, { message: '`<<` merges maps only.', hint });
    }
    return nodes.filter((candidate) => candidate.kind === 'map');
  }

  #alias({ source: name, range: [start] }: Alias.Parsed): TreeNode {
    if (this.overflowed) return { kind: 'broken', start, end: start };
    const anchor = this.#anchors.get(name);
    if (anchor === 'open') return this.#broken(start, `The alias ${quote(`*${name}`)} refers to itself.`);
    if (!anchor) {
      const hint =
        didYouMean(name, [...this.#anchors.keys()].slice(0, 100)) ??
        `Define ${quote(`&${name}`)} further up. If this is text, such as a glob, put it in quotes.`;
      return this.#broken(start, `The alias ${quote(`*${name}`)} has no anchor.`, hint);
    }
    this.#weight += anchor.weight;
    this.#expansion += anchor.weight;
    if (!this.overflowed) return anchor.node;
    return this.#broken(start, 'The aliases in this file expand to too much data.', 'Use fewer aliases.');
  }

  #broken(start: number, message: string, hint?: string): TreeNode {
    this.#source.error(start, { message, hint });
    return { kind: 'broken', start, end: start };
  }
}
