import { homedir } from 'node:os';
import { dirname, isAbsolute, join, parse, resolve } from 'node:path';
import { type Problem, quote } from '../diagnostics.ts';
import type { AnyWrittenGate } from '../gates.ts';
import type { RuntimeName } from '../plan.ts';
import { MAX_NAME_LENGTH } from '../schema/fields.ts';
import type { AnyWrittenForEach, WrittenSpec } from '../schema/spec.ts';
import type { AnyWrittenStep } from '../schema/step.ts';
import type { Draft } from './shape.ts';
import { type Opened, openSource, type Source } from './source.ts';
import { entryAt, offsetIn, type Path, type TreeNode } from './tree.ts';

export const GATE_LISTS = ['verification', 'until'] as const;

export interface DraftAgent {
  /** A maker takes a step of each turn. A judge only reads, as the agent that makes a worklist does. */
  role: 'maker' | 'judge';
  path: Path;
  agent: Exclude<Draft<WrittenSpec['agent']>, string | undefined | unknown[]> & { runtime: RuntimeName };
}

export interface DraftStep {
  path: Path;
  step: Draft<AnyWrittenStep>;
  /** For a step under `parallel`: the index of that entry. */
  group?: number;
}

/** A spec that may have errors, as the checks see it: its valid parts, and a way to report by path. */
export class SpecDraft {
  /** Absolute. */
  readonly path: string;
  readonly spec: Draft<WrittenSpec>;
  readonly #source: Source;
  readonly #root: TreeNode;

  constructor(path: string, spec: Draft<WrittenSpec>, source: Source, root: TreeNode) {
    this.path = path;
    this.spec = spec;
    this.#source = source;
    this.#root = root;
  }

  /** The spec's path as the user typed it. */
  get file(): string {
    return this.#source.file;
  }

  get name(): string {
    return this.spec.name?.trim() ?? nameFromFile(this.path);
  }

  /** Undefined when `inputs` itself is wrong, so that not every use of an input is reported as well. */
  get inputNames(): string[] | undefined {
    const { inputs } = this.spec;
    return inputs || !this.has(['inputs']) ? Object.keys(inputs ?? {}) : undefined;
  }

  get gates(): { path: Path; gate: Draft<AnyWrittenGate> }[] {
    return GATE_LISTS.flatMap((key) =>
      (this.spec[key] ?? []).flatMap((gate, index) => (gate ? [{ path: [key, index], gate }] : [])),
    );
  }

  get forEach(): Draft<AnyWrittenForEach> {
    return this.spec.forEach ?? {};
  }

  /** Those under `parallel` take its place. */
  get steps(): DraftStep[] {
    return this.allSteps.filter((each) => each !== undefined);
  }

  /** With a hole for each that is wrong. */
  get allSteps(): (DraftStep | undefined)[] {
    return (this.spec.steps ?? []).flatMap(
      (step: DraftStep['step'] | undefined, index): DraftStep | undefined | (DraftStep | undefined)[] => {
        const path = ['steps', index];
        if (!entryAt(this.#root, [...path, 'parallel']).found) return step && { path, step };
        return step?.parallel?.map(
          (step, at) => step && { path: [...path, 'parallel', at], step, group: index },
        );
      },
    );
  }

  /** The written steps that the loop's own agent takes. */
  get stepsWithoutAgent(): Path[] {
    const says = (path: Path, key: string) => entryAt(this.#root, [...path, key]).found;
    const paths = this.steps.map(({ path }) => path);
    return paths.filter(
      (path) => !['run', 'loop', 'ask'].some((kind) => says(path, kind)) && !this.has([...path, 'agent']),
    );
  }

  /** Every agent that is used and whose runtime is known, as a map. */
  get agents(): DraftAgent[] {
    const isUsed = !this.spec.steps || this.stepsWithoutAgent.length > 0;
    const { candidates } = this.spec;
    // The first is also the loop's `agent`.
    const rivals = Array.isArray(candidates) ? [...candidates.entries()].slice(1) : [];
    return [
      ...rivals.flatMap(([index, agent]) => draftAgent('maker', ['candidates', index], agent)),
      ...(isUsed ? draftAgent('maker', ['agent'], this.spec.agent) : []),
      ...this.steps.flatMap(({ path, step }) => draftAgent('maker', [...path, 'agent'], step.agent)),
      ...this.gates.flatMap(({ path, gate }) => draftAgent('judge', [...path, 'agent'], gate.agent)),
      ...draftAgent('judge', ['forEach', 'agent'], this.forEach.agent),
    ];
  }

  /** Whether a value is written there, valid or not. */
  has(path: Path): boolean {
    const { found, node } = entryAt(this.#root, path);
    return found && node.kind !== 'empty';
  }

  says(path: Path, word: string): boolean {
    const { found, node } = entryAt(this.#root, path);
    return found && node.kind === 'scalar' && node.text.toLowerCase() === word;
  }

  lineOf(path: Path): number {
    return this.#source.lineOf(entryAt(this.#root, path).offset);
  }

  /** The absolute path of a file that the spec names. */
  resolve(file: string): string {
    return resolve(dirname(this.path), expandHome(file));
  }

  /** Opens the `what` that the spec names at `namedAt`. One that is `unreadable` is reported there. */
  open(what: string, namedAt: Path, file: string): Opened {
    const path = this.resolve(file);
    const opened = openSource(path, isAbsolute(expandHome(file)) ? path : join(dirname(this.file), file));
    if (opened.state === 'unreadable') {
      this.error(namedAt, {
        message: `Cannot read the ${what} ${quote(file)}: ${opened.reason}.`,
        hint: `The path is relative to the spec: ${path}`,
      });
    }
    return opened;
  }

  error(path: Path, problem: Problem): void {
    this.#source.error(this.#valueOffset(path, problem), problem);
  }

  /** For when the key or the list entry is at fault, and not its value. */
  errorAtKey(path: Path, problem: Problem): void {
    this.#source.error(entryAt(this.#root, path).offset, problem);
  }

  warn(path: Path, problem: Problem): void {
    this.#source.warn(this.#valueOffset(path, problem), problem);
  }

  #valueOffset(path: Path, { index }: Problem): number {
    return offsetIn(this.#source, entryAt(this.#root, path).node, index);
  }
}

function draftAgent(
  role: DraftAgent['role'],
  path: Path,
  written?: Draft<WrittenSpec['agent']>,
): DraftAgent[] {
  if (Array.isArray(written))
    return written.flatMap((each, index) => draftAgent(role, [...path, index], each));
  const { runtime, ...settings } = typeof written === 'object' ? written : { runtime: written };
  return runtime === undefined ? [] : [{ role, path, agent: { ...settings, runtime } }];
}

/** No shell sees the paths in a spec, so `~/` is expanded here. */
export function expandHome(path: string): string {
  return path.startsWith('~/') ? homedir() + path.slice(1) : path;
}

/** A file may be called anything, and the loop's name must still be one short line. */
function nameFromFile(path: string): string {
  const line = parse(path).name.replace(/[\p{Cc}\u2028\u2029]+/gu, ' ');
  return [...line].slice(0, MAX_NAME_LENGTH).join('').trim() || 'loop';
}
