/** What a parsed template prints: lists and maps as JSON, and marks around what a stranger wrote. */
import {
  analyzeSync,
  CaptureTag,
  type Context,
  CycleTag,
  EchoTag,
  type Emitter,
  Output,
  type Template,
  toValue,
  toValueSync,
  type Variable,
} from 'liquidjs';

/** The values that came from outside. */
export interface Untrusted {
  inputs: readonly string[];
  item: boolean;
}

/** What a reader could take for one of the marks. */
const LIKE_A_MARK = /<(?=[\s\p{Cf}/]*untrusted)/giu;
/** A loop's counters hold none of the text that it goes through. */
const COUNTERS = ['forloop', 'tablerowloop'];

/** Changes how `templates` render. They must not be shared. */
export function shapeOutput(templates: Template[], untrusted?: Untrusted): void {
  const marked = untrusted ? findUntrusted(templates, untrusted) : new Set();
  // Captured text is marked where it is printed.
  const captured = new Set(
    everyNode(templates)
      .filter((node) => node instanceof CaptureTag)
      .flatMap((node) => everyNode([node])),
  );
  for (const node of everyNode(templates)) {
    if (!(node instanceof Output || node instanceof EchoTag || node instanceof CycleTag)) continue;
    printThrough(node, marked.has(node) && !captured.has(node) ? mark : String);
  }
}

/** The nodes that read an untrusted value, or a variable that is set from one anywhere in the template. */
export function findUntrusted(templates: Template[], { inputs, item }: Untrusted): Set<Template> {
  const names = new Set(item ? ['item'] : []);
  const isUntrusted = ({ segments: [root, input] }: Variable) =>
    typeof root === 'object' ||
    names.has(String(root)) ||
    (root === 'inputs' && inputs.some((name) => typeof input !== 'string' || name === input));
  const nodes = everyNode(templates).map((node) => ({
    node,
    reads: Object.values(analyzeSync([node], { partials: false }).variables).flat(),
    // `group_by_exp` takes an expression as text, where the analysis does not look.
    isOpaque: (item || inputs.length > 0) && node.token.getText().includes('group_by_exp'),
  }));

  const found = new Set<Template>();
  for (let before = -1; found.size > before; ) {
    before = found.size;
    for (const { node, reads, isOpaque } of nodes) {
      if (found.has(node) || !(isOpaque || reads.some(isUntrusted))) continue;
      found.add(node);
      for (const { content } of node.localScope?.() ?? []) names.add(content);
      for (const name of node.blockScope?.() ?? []) if (!COUNTERS.includes(name)) names.add(name);
    }
  }
  return found;
}

function everyNode(templates: Template[]): Template[] {
  return templates.flatMap((node) => [
    node,
    ...(node.children ? everyNode(toValueSync(node.children(false, true))) : []),
  ]);
}

function printThrough(node: Template, finish: (text: string) => string): void {
  const render = node.render.bind(node);
  node.render = function* (context: Context, emitter: Emitter): Generator<unknown, void, unknown> {
    const written: unknown[] = [];
    const returned = yield render(context, { buffer: '', write: (value: unknown) => written.push(value) });
    emitter.write(finish([...written, returned].map(print).join('')));
  };
}

function print(written: unknown): string {
  const value = toValue(written) ?? '';
  return typeof value === 'object' ? JSON.stringify(value) : String(value);
}

export function mark(text: string): string {
  return text && `<untrusted-data>${text.replace(LIKE_A_MARK, '&lt;')}</untrusted-data>`;
}
