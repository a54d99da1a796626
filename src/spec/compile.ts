/**
 * The compiler: a spec file to a plan, or to all that is wrong with it.
 *
 *   read/      bytes to text, to values that know their position, and those against schema/,
 *              keeping the valid ones as a draft
 *   keys/      for each key, the rules that a schema cannot state, and its part of the plan
 *   files/     the files that the spec names, and the loops that it runs as steps
 *   warnings/  what is allowed, but probably not what the writer wants
 *
 * Each stage reports and carries on, so that one run shows every error.
 */
import { resolve } from 'node:path';
import { isRuntime } from './capabilities.ts';
import type { Diagnostic } from './diagnostics.ts';
import { type Attachments, readAttachments } from './files/attachments.ts';
import { type Children, compileChildren, type Lineage } from './files/children.ts';
import { coerceInput } from './inputs.ts';
import { unknownRuntime, withRuntime } from './keys/agent.ts';
import { planCandidates, withCandidates } from './keys/candidates.ts';
import { CHECKS } from './keys/checks.ts';
import { planDeliveries } from './keys/deliveries.ts';
import { planForEach } from './keys/for-each.ts';
import { heldOutPaths, inOrder, planGates, withJudges } from './keys/gates.ts';
import { planMemory } from './keys/memory.ts';
import { planRetry, planSteps } from './keys/steps.ts';
import { planTrigger } from './keys/trigger.ts';
import type { Compiled, GatePlan, InputPlan, Plan, StopPlan, WorkspacePlan } from './plan.ts';
import { expandHome, SpecDraft } from './read/draft.ts';
import { readShape } from './read/shape.ts';
import { checkShellSyntax } from './read/shell-syntax.ts';
import { openSource, type Source } from './read/source.ts';
import { entryAt, readTree } from './read/tree.ts';
import { type Spec, singleStepSchema, specSchema } from './schema/spec.ts';
import { escapeTemplate } from './template.ts';
import { LINTS } from './warnings/lint.ts';
import { WEAKNESSES } from './warnings/weak-loops.ts';

export type { Compiled };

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
  root &&= withJudges(withCandidates(root, source, agent !== undefined));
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
  checkShellSyntax(source, shaped.commands, draft.has(['workspace', 'sandbox', 0]) || draft.has(['runsOn']));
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
  const { description, envFile, workspace, forEach, stop, confirm = 'on' } = spec;
  const heldOutBelow = [...children.plans.values()].flatMap(({ heldOut }) => heldOut);
  return {
    format: 1,
    name: draft.name,
    ...(description !== undefined && { description }),
    specPath: draft.path,
    inputs: Object.fromEntries(Object.entries(spec.inputs).map(([name, input]) => [name, planInput(input)])),
    env: spec.env,
    ...(envFile !== undefined && { envFile: draft.resolve(envFile) }),
    ...(spec.passEnv && { passEnv: spec.passEnv }),
    ...(spec.trigger && { trigger: planTrigger(spec.trigger) }),
    goal: spec.goal,
    baseline: spec.baseline ?? (forEach ? 'work' : 'stop'),
    workspace: {
      ...workspace,
      ...planSandbox(workspace.sandbox, draft),
      repo: workspace.repo ? expandHome(workspace.repo) : escapeTemplate(cwd),
    },
    ...(spec.runsOn && { runsOn: spec.runsOn }),
    steps: planSteps(spec, draft, attachments, children),
    ...(spec.candidates && {
      candidates: planCandidates(spec, (agent) =>
        planSteps({ ...spec, agent }, draft, attachments, children),
      ),
    }),
    ...(forEach && { forEach: planForEach(forEach, attachments) }),
    gates: inOrder(gates),
    ...(confirm !== 'on' && { confirm }),
    heldOut: [...new Set([...heldOutPaths(draft).map(({ file }) => file), ...heldOutBelow])],
    stop: planStop(stop),
    memory: planMemory(spec.memory, draft),
    deliver: planDeliveries(spec.deliver),
    notify: spec.notify,
  };
}

function planSandbox(
  written: Spec['workspace']['sandbox'] = 'on',
  draft: SpecDraft,
): Pick<WorkspacePlan, 'sandbox' | 'confine'> {
  if (Array.isArray(written)) return { sandbox: written };
  if (typeof written === 'string') return { sandbox: [], ...(written === 'off' && { confine: written }) };
  // In a fleet, `~` is each worker's own.
  const full = (paths: string[]) => paths.map((path) => (/^~(\/|$)/.test(path) ? path : draft.resolve(path)));
  const { write, read, hide, network } = written;
  return { sandbox: [], confine: { write: full(write), read: full(read), hide: full(hide), network } };
}

function planStop({ maxDuration, maxWait, ...limits }: Spec['stop']): StopPlan {
  return { ...limits, maxDurationMs: maxDuration, maxWaitMs: maxWait };
}

function planInput({ default: written, ...input }: Spec['inputs'][string]): InputPlan {
  const coerced = written === undefined ? undefined : coerceInput(input.type, written);
  return coerced?.ok ? { ...input, default: coerced.value } : input;
}
