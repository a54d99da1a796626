/** The commands that read a spec and need no service. */

import { PawlError } from '../../protocol/errors.ts';
import { EXIT_BAD_USAGE } from '../../protocol/outcomes.ts';
import { type Compiled, compileFile } from '../../spec/compile.ts';
import { type Diagnostic, formatDiagnostic } from '../../spec/diagnostics.ts';
import { resolveInputs } from '../../spec/inputs.ts';
import type { Inputs, Plan } from '../../spec/plan.ts';
import { wantsSandbox } from '../../spec/plan.ts';
import { turnPrompt } from '../../spec/prompts/turn.ts';
import { nextTimes } from '../../spec/schedule/cron.ts';
import { TemplateError } from '../../spec/template.ts';
import { inputsFrom } from '../options.ts';
import { err, type JsonOption, out, report } from '../terminal.ts';
import { printPlan } from '../view/plan.ts';

export interface SpecOptions extends JsonOption {
  input?: string[];
  agent?: string;
}

export function validate(files: string[], options: JsonOption & { strict?: boolean }): void {
  const results = files.map((file) => {
    const lenient = compileFile(file, { cwd: process.cwd() });
    const compiled = options.strict ? strictly(lenient) : lenient;
    if (!options.json) printWarnings(compiled.warnings);
    if (!options.json && !compiled.ok) for (const error of compiled.errors) err.line(formatDiagnostic(error));
    return { file, ok: compiled.ok, errors: compiled.ok ? [] : compiled.errors, warnings: compiled.warnings };
  });
  const ok = results.every((result) => result.ok);
  report(options, { ok, files: results }, () => {
    for (const { file } of results.filter((result) => result.ok)) out.line(`${file} is valid.`, 'good');
  });
  if (!ok) process.exitCode = EXIT_BAD_USAGE;
}

function strictly(compiled: Compiled): Compiled {
  if (compiled.warnings.length === 0) return compiled;
  return { ok: false, errors: [...(compiled.ok ? [] : compiled.errors), ...compiled.warnings], warnings: [] };
}

export function plan(file: string, options: SpecOptions): void {
  const loaded = loadSpec(file, options);
  const nextRuns = nextTimes(loaded.plan.trigger, 5).map((time) => time.toISOString());
  report(options, { ...loaded, nextRuns }, printPlan);
}

/** Throws with every error at once. */
export function loadPlan(file: string, { agent }: SpecOptions): Plan {
  const compiled = compileFile(file, { cwd: process.cwd(), agent });
  printWarnings(compiled.warnings);
  if (!compiled.ok) throw new PawlError('bad-request', compiled.errors.map(formatDiagnostic).join('\n'));
  return compiled.plan;
}

/** Everything that can be checked before a run starts. */
export function loadSpec(file: string, options: SpecOptions): { plan: Plan; inputs: Inputs; prompt: string } {
  const plan = loadPlan(file, options);
  const resolved = resolveInputs(plan.inputs, inputsFrom(options.input));
  if (!resolved.ok) throw new PawlError('bad-request', resolved.errors.join('\n'));
  const { inputs } = resolved;
  try {
    return { plan, inputs, prompt: firstPrompt(plan, inputs) };
  } catch (error) {
    throw error instanceof TemplateError ? new PawlError('bad-request', `${file}: ${error.message}`) : error;
  }
}

function firstPrompt(plan: Plan, inputs: Inputs): string {
  const steps = Object.fromEntries(plan.steps.map(({ name }) => [name, { output: '' }]));
  const step = Math.max(
    0,
    plan.steps.findIndex(({ kind }) => kind === 'agent'),
  );
  return turnPrompt({ plan, step, confined: wantsSandbox(plan), scope: { inputs, turn: 1, steps } });
}

export function printWarnings(warnings: Diagnostic[]): void {
  for (const warning of warnings)
    err.line(formatDiagnostic({ ...warning, message: `warning: ${warning.message}` }), 'warn');
}
