/**
 * The compiler: a spec file to a plan, or to all that is wrong with it.
 *
 *   source.ts       bytes to text
 *   tree.ts         text to values that know their place, with aliases resolved
 *   shape.ts        values against schema.ts, keeping the valid ones as a draft
 *   checks.ts       rules that span keys, and lint.ts for warnings, both on the draft
 *   attachments.ts  the files that the spec names
 *   children.ts     the loops that it runs as steps, each through all these stages
 *   weak-loops.ts   warnings about the loop as a whole, with exposure.ts, once it has a plan
 *
 * Each stage reports and carries on, so that one run shows every error.
 */
import { resolve } from 'node:path';
import { isRuntime, unknownRuntime, withRuntime } from './agent.ts';
import { type Attachments, readAttachments } from './attachments.ts';
import { CHECKS } from './checks.ts';
import { type Children, compileChildren, type Lineage } from './children.ts';
import { planDeliveries } from './deliveries.ts';
import type { Diagnostic } from './diagnostics.ts';
import { expandHome, SpecDraft } from './draft.ts';
import { warnOfExposure } from './exposure.ts';
import { planForEach } from './for-each.ts';
import { heldOutPaths, planGates } from './gates.ts';
import { coerceInput } from './inputs.ts';
import { withJudges } from './judge.ts';
import { LINTS } from './lint.ts';
import { planMemory } from './memory.ts';
import type { GatePlan, InputPlan, Plan, StopPlan } from './plan.ts';
import { type Spec, singleStepSchema, specSchema } from './schema.ts';
import { readShape } from './shape.ts';
import { openSource, type Source } from './source.ts';
import { planRetry, planSteps } from './steps.ts';
import { escapeTemplate } from './template.ts';
import { entryAt, readTree } from './tree.ts';
import { planTrigger } from './trigger.ts';
import { WEAKNESSES } from './weak-loops.ts';

export type Compiled =
  | { ok: true; plan: Plan; warnings: Diagnostic[] }
  | { ok: false; errors: Diagnostic[]; warnings: Diagnostic[] };

export interface CompileOptions {
  /** What `path` is relative to, and the repository when the spec names none. */
  cwd: string;
  /** A runtime to use in place of that of every step, as in `pawl run --agent NAME`. Judges keep theirs. */
  agent?: string;
}

/** Bad input is returned, never thrown. Errors come in file order: the spec's, then its scripts' and children's. */
export function compileFile(path: string, options: CompileOptions): Compiled {
  const specPath = resolve(options.cwd, path);
  const opened = openSource(specPath, path);
  if (opened.state === 'undecodable') return { ok: false, errors: [opened.error], warnings: [] };
  if (opened.state === 'unreadable') {
    const error = { file: path, line: 1, column: 1, message: `Cannot read the spec: ${opened.reason}.` };
    return { ok: false, errors: [error], warnings: [] };
  }
  return compileSource(specPath, opened.source, options, { ancestors: [], tally: { children: 0 } });
}

function compileSource(
  specPath: string,
  source: Source,
  options: CompileOptions,
  lineage: Lineage,
): Compiled {
  const { cwd, agent } = options;
  let root = readTree(source);
  root &&= withJudges(root);
  if (agent !== undefined) {
    // Judges that the spec's own agent could not supply get this one.
    if (isRuntime(agent)) root &&= withJudges(withRuntime(root, agent, source));
    else if (lineage.ancestors.length === 0) source.error(0, unknownRuntime(agent));
  }
  if (!root) return { ok: false, errors: source.errors, warnings: source.warnings };

  const steps = entryAt(root, ['steps']);
  const shaped = readShape(
    source,
    root,
    steps.found && steps.node.kind !== 'empty' ? specSchema : singleStepSchema,
  );
  const draft = new SpecDraft(specPath, shaped.draft ?? {}, source, root);
  for (const check of [...CHECKS, ...LINTS]) check(draft);
  const attachments = readAttachments(draft);
  const children = compileChildren(draft, lineage, (path, child, below) =>
    compileSource(path, child, options, below),
  );

  const errors = distinct([...source.errors, ...attachments.errors, ...children.errors]);
  const warnings = () => distinct([...source.warnings, ...attachments.warnings, ...children.warnings]);
  if (!shaped.value || errors.length > 0) return { ok: false, errors, warnings: warnings() };

  const gates = planGates(shaped.value, planRetry(shaped.value.retry), attachments);
  const plan = toPlan(shaped.value, gates, draft, resolve(cwd), attachments, children);
  for (const warn of WEAKNESSES) warn({ draft, plan, gates });
  warnOfExposure(draft, plan);
  return { ok: true, plan, warnings: warnings() };
}

/** A file that is named twice is compiled twice. */
function distinct(found: Diagnostic[]): Diagnostic[] {
  return [...new Map(found.map((diagnostic) => [JSON.stringify(diagnostic), diagnostic])).values()];
}

function toPlan(
  spec: Spec,
  gates: GatePlan[],
  draft: SpecDraft,
  cwd: string,
  attachments: Attachments,
  children: Children,
): Plan {
  const { description, envFile, workspace, forEach, stop } = spec;
  const heldOutBelow = [...children.plans.values()].flatMap(({ heldOut }) => heldOut);
  return {
    format: 1,
    name: draft.name,
    ...(description !== undefined && { description }),
    specPath: draft.path,
    inputs: Object.fromEntries(Object.entries(spec.inputs).map(([name, input]) => [name, planInput(input)])),
    env: spec.env,
    ...(envFile !== undefined && { envFile: draft.resolve(envFile) }),
    ...(spec.trigger && { trigger: planTrigger(spec.trigger) }),
    goal: spec.goal,
    baseline: spec.baseline ?? (forEach ? 'work' : 'stop'),
    workspace: { ...workspace, repo: workspace.repo ? expandHome(workspace.repo) : escapeTemplate(cwd) },
    ...(spec.runsOn && { runsOn: spec.runsOn }),
    steps: planSteps(spec, draft, attachments, children),
    ...(forEach && { forEach: planForEach(forEach) }),
    gates: gates.toSorted((a, b) => a.level - b.level),
    heldOut: [...new Set([...heldOutPaths(draft).map(({ file }) => file), ...heldOutBelow])],
    stop: planStop(stop),
    memory: planMemory(spec.memory, draft),
    deliver: planDeliveries(spec.deliver),
    notify: spec.notify,
  };
}

function planStop({ maxDuration, maxWait, ...limits }: Spec['stop']): StopPlan {
  return { ...limits, maxDurationMs: maxDuration, maxWaitMs: maxWait };
}

function planInput({ default: written, ...input }: Spec['inputs'][string]): InputPlan {
  const coerced = written === undefined ? undefined : coerceInput(input.type, written);
  return coerced?.ok ? { ...input, default: coerced.value } : input;
}
