/** The commands that read a spec and need no service. */

import { PawlError } from '../../protocol/errors.ts';
import { EXIT_BAD_USAGE } from '../../protocol/outcomes.ts';
import { oneLine, plural } from '../../protocol/text.ts';
import { type Compiled, compileFile } from '../../spec/compile.ts';
import { formatDiagnostic } from '../../spec/diagnostics.ts';
import { formatDuration } from '../../spec/duration.ts';
import { resolveInputs } from '../../spec/inputs.ts';
import type { GatePlan, Inputs, Plan, StepPlan } from '../../spec/plan.ts';
import { turnPrompt } from '../../spec/prompts/turn.ts';
import { nextTimes } from '../../spec/schedule/cron.ts';
import { describeTrigger } from '../../spec/schedule/trigger-words.ts';
import { TemplateError } from '../../spec/template.ts';
import { inputsFrom } from '../inputs.ts';
import { err, type JsonOption, out, report } from '../terminal.ts';

export interface SpecOptions extends JsonOption {
  input?: string[];
  agent?: string;
}

export function validate(files: string[], options: JsonOption & { strict?: boolean }): void {
  const results = files.map((file) => {
    const lenient = compileFile(file, { cwd: process.cwd() });
    const compiled = options.strict ? strictly(lenient) : lenient;
    if (!options.json) printWarnings(compiled);
    if (!options.json && !compiled.ok) for (const error of compiled.errors) err.line(formatDiagnostic(error));
    return { file, ok: compiled.ok, errors: compiled.ok ? [] : compiled.errors, warnings: compiled.warnings };
  });
  const ok = results.every((result) => result.ok);
  report(options, { ok, files: results }, () => {
    for (const { file } of results.filter((result) => result.ok)) out.line(`${file} is valid.`, 'green');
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
  report(options, { ...loaded, nextRuns }, ({ plan, prompt }) => {
    const { workspace, stop, trigger, forEach } = plan;
    out.table([
      ['Loop', plan.description ? `${plan.name}: ${oneLine(plan.description, 200)}` : plan.name],
      ['Repository', workspace.repo],
      ...(trigger ? [['Trigger', describeTrigger(trigger)]] : []),
      ...nextRuns.map((time, index) => [index === 0 ? 'Next' : '', time]),
      [
        'Base',
        workspace.base ??
          `${plan.deliver.length > 0 ? 'the last commit' : 'the working tree as it is'}${trigger ? '; when triggered, the default branch' : ''}`,
      ],
      ...(forEach
        ? [
            [
              'For each',
              `item of ${oneLine(Object.values(forEach.source).join(), 200)}, ${forEach.concurrency} at a time`,
            ],
          ]
        : []),
      ...(workspace.setup ? [['Setup', oneLine(workspace.setup, 200)]] : []),
      ...plan.steps.map((step) => [
        'Step',
        `${step.name}: ${describeStep(step)}, in at most ${plural(step.retry.maxRetriesPerStep + 1, 'attempt')}`,
      ]),
      ...plan.gates.map((gate) => [
        'Gate',
        `${gate.name} (level ${gate.level}): ${oneLine(describeGate(gate), 200)}`,
      ]),
      ...plan.deliver.map(({ name }) => ['Deliver', name]),
      [
        'Stops',
        `after ${plural(stop.maxTurns, 'turn')}, ${formatDuration(stop.maxDurationMs)} of work, or ${plural(stop.stallAfter, 'turn')} without progress`,
      ],
    ]);
    out.line("\nThe first prompt, to which a run adds its memory and the baseline's evidence:\n", 'bold');
    out.line(prompt.trimEnd());
  });
}

/** Throws with every error at once. */
export function loadPlan(file: string, { agent }: SpecOptions): Plan {
  const compiled = compileFile(file, { cwd: process.cwd(), agent });
  printWarnings(compiled);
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
  return turnPrompt({ plan, step, scope: { inputs, turn: 1, steps } });
}

function describeStep(step: StepPlan): string {
  if (step.kind === 'run') return oneLine(step.run, 200);
  if (step.kind === 'loop') return `the loop ${step.plan.name}`;
  const { runtime, model, timeoutMs } = step.agent;
  return `${[runtime, model].filter(Boolean).join(' ')}, for up to ${formatDuration(timeoutMs)}`;
}

function describeGate(gate: GatePlan): string {
  if ('run' in gate) return gate.kind === 'run' ? gate.run : `${gate.kind} ${gate.run}`;
  if (gate.kind === 'judge') return `${gate.agent.runtime} judges: ${gate.rubric}`;
  if (gate.kind === 'approval') return `a person is asked: ${gate.question}`;
  return gate.kind === 'file' ? `the file ${gate.file}` : 'the diff against the base';
}

function printWarnings({ warnings }: Compiled): void {
  for (const warning of warnings)
    err.line(formatDiagnostic({ ...warning, message: `warning: ${warning.message}` }), 'yellow');
}
