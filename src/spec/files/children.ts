/** The loops that a spec runs as steps. Each is compiled on its own, and its plan goes into the parent's. */

import { realpathSync } from 'node:fs';
import { type Diagnostic, quote } from '../diagnostics.ts';
import { coerceInput, listInputs } from '../inputs.ts';
import { checkChildBudgets } from '../keys/agent.ts';
import { checkRacedChild } from '../keys/candidates.ts';
import type { Compiled, Inputs, Plan } from '../plan.ts';
import type { DraftStep, SpecDraft } from '../read/draft.ts';
import type { Source } from '../read/source.ts';
import type { Path } from '../read/tree.ts';
import { didYouMean } from '../suggest.ts';
import { isTemplate } from '../template.ts';

/** A loop counts each time that it is named, since each time its plan is embedded. */
const MAX_CHILDREN = 100;

/** Where a spec stands among the loops that are compiled together. */
export interface Lineage {
  /** From the outermost spec down to this one's parent. */
  ancestors: { realPath: string; file: string }[];
  /** Shared by all of them. */
  tally: { children: number };
}

export interface Children {
  /** By their paths as the spec writes them. One that is missing has been reported. */
  plans: Map<string, Plan>;
  /** In the children's own files. */
  errors: Diagnostic[];
  warnings: Diagnostic[];
}

type Compile = (path: string, source: Source, lineage: Lineage) => Compiled;

export function compileChildren(draft: SpecDraft, lineage: Lineage, compile: Compile): Children {
  const children: Children = { plans: new Map(), errors: [], warnings: [] };
  for (const { path, step } of draft.steps) {
    if (step.loop === undefined) continue;
    const compiled = compileChild(draft, [...path, 'loop'], step.loop, lineage, compile);
    children.warnings.push(...compiled.warnings);
    if (!compiled.ok) {
      children.errors.push(...compiled.errors);
      continue;
    }
    children.plans.set(step.loop, compiled.plan);
    checkChildInputs(draft, { path, step }, compiled.plan);
    checkChildBudgets(draft, compiled.plan);
    checkRacedChild(draft, [...path, 'loop'], compiled.plan);
  }
  return children;
}

function compileChild(
  draft: SpecDraft,
  namedAt: Path,
  file: string,
  lineage: Lineage,
  compile: Compile,
): Compiled {
  const refuse = (message: string, hint: string): Compiled => {
    draft.error(namedAt, { message, hint });
    return { ok: false, errors: [], warnings: [] };
  };
  const path = draft.resolve(file);
  const opened = draft.open('loop', namedAt, file);
  if (opened.state !== 'read')
    return { ok: false, errors: opened.state === 'undecodable' ? [opened.error] : [], warnings: [] };

  const ancestors = [...lineage.ancestors, { realPath: realpathSync(draft.path), file: draft.file }];
  const start = ancestors.findIndex(({ realPath }) => realPath === realpathSync(path));
  if (start !== -1) {
    const cycle = [...ancestors.slice(start), opened.source].map((spec) => quote(spec.file));
    return refuse(
      `A loop cannot run itself, and here ${cycle.join(' runs ')}.`,
      'Remove one of these steps.',
    );
  }
  if (++lineage.tally.children > MAX_CHILDREN) {
    const hint = 'To repeat work over a list, use `forEach`.';
    return refuse(`One loop can hold at most ${MAX_CHILDREN} others, at any depth.`, hint);
  }
  return compile(path, opened.source, { ...lineage, ancestors });
}

function checkChildInputs(draft: SpecDraft, { path, step: { inputs } }: DraftStep, child: Plan): void {
  if (!inputs && draft.has([...path, 'inputs'])) return;
  const declared = Object.keys(child.inputs);
  for (const name of Object.keys(inputs ?? {}).filter((name) => !declared.includes(name))) {
    draft.errorAtKey([...path, 'inputs', name], {
      message: `The loop ${quote(child.name)} has no input ${quote(name)}.`,
      hint: didYouMean(name, declared) ?? listInputs(declared),
    });
  }
  const given = new Map(Object.entries(inputs ?? {}));
  for (const [name, input] of Object.entries(child.inputs)) {
    if (!given.has(name) && input.default === undefined) {
      draft.error([...path, 'loop'], {
        message: `The loop ${quote(child.name)} needs the input ${quote(name)}.`,
        hint: `Add ${quote(`inputs: { ${name}: … }`)} to this step.`,
      });
    }
    const text = given.get(name);
    const coerced = text === undefined || isTemplate(text) ? undefined : coerceInput(input.type, text);
    if (coerced?.ok === false)
      draft.error([...path, 'inputs', name], { message: `The input ${quote(name)} ${coerced.reason}.` });
  }
}

/** A plain value gets the type that the child declares. A template stays text until it is rendered. */
export function planChildInputs(child: Plan, written: Record<string, string>): Inputs {
  const pairs = Object.entries(written).map(([name, text]) => {
    const coerced = coerceInput(child.inputs[name]?.type ?? 'string', text);
    return [name, coerced.ok ? coerced.value : text];
  });
  return Object.fromEntries(pairs);
}
