/**
 * The compiler: a spec file to a plan, or to all that is wrong with it.
 *
 *   source.ts       bytes to text
 *   tree.ts         text to values that know their place, with aliases resolved
 *   shape.ts        values against schema.ts, keeping the valid ones as a draft
 *   checks.ts       rules that span keys, and lint.ts for warnings, both on the draft
 *   attachments.ts  the files that the spec names
 *   weak-loops.ts   warnings about the loop as a whole, with exposure.ts, once it has a plan
 *
 * Each stage reports and carries on, so that one run shows every error.
 */
import { resolve } from 'node:path';
import { isRuntime, planAgent, unknownRuntime, withRuntime } from './agent.ts';
import { type Attachments, readAttachments } from './attachments.ts';
import { CHECKS } from './checks.ts';
import { planDeliveries } from './deliveries.ts';
import type { Diagnostic } from './diagnostics.ts';
import { expandHome, SpecDraft } from './draft.ts';
import { warnOfExposure } from './exposure.ts';
import { heldOutPaths, planGates } from './gates.ts';
import { coerceInput } from './inputs.ts';
import { withJudges } from './judge.ts';
import { LINTS } from './lint.ts';
import type { GatePlan, InputPlan, Plan, RetryPlan, StopPlan } from './plan.ts';
import { type Spec, specSchema } from './schema.ts';
import { readShape } from './shape.ts';
import { openSource } from './source.ts';
import { escapeTemplate } from './template.ts';
import { readTree } from './tree.ts';
import { planTrigger } from './trigger.ts';
import { WEAKNESSES } from './weak-loops.ts';

export type Compiled =
  | { ok: true; plan: Plan; warnings: Diagnostic[] }
  | { ok: false; errors: Diagnostic[]; warnings: Diagnostic[] };

export interface CompileOptions {
  /** What `path` is relative to, and the repository when the spec names none. */
  cwd: string;
  /** A runtime to use in place of the spec's own, as in `pawl run --agent NAME`. Judges keep theirs. */
  agent?: string;
}

/** Bad input is returned, never thrown. Errors come in file order: the spec's, then its scripts'. */
export function compileFile(path: string, { cwd, agent }: CompileOptions): Compiled {
  const specPath = resolve(cwd, path);
  const opened = openSource(specPath, path);
  if (opened.state === 'undecodable') return { ok: false, errors: [opened.error], warnings: [] };
  if (opened.state === 'unreadable') {
    const error = { file: path, line: 1, column: 1, message: `Cannot read the spec: ${opened.reason}.` };
    return { ok: false, errors: [error], warnings: [] };
  }

  const { source } = opened;
  let root = readTree(source);
  root &&= withJudges(root);
  if (agent !== undefined) {
    // Judges that the spec's own agent could not supply get this one.
    if (isRuntime(agent)) root &&= withJudges(withRuntime(root, agent, source));
    else source.error(0, unknownRuntime(agent));
  }
  if (!root) return { ok: false, errors: source.errors, warnings: source.warnings };

  const shaped = readShape(source, root, specSchema);
  const draft = new SpecDraft(specPath, shaped.draft ?? {}, source, root);
  for (const check of [...CHECKS, ...LINTS]) check(draft);
  const attachments = readAttachments(draft);

  const errors = [...source.errors, ...attachments.errors];
  const warnings = () => [...source.warnings, ...attachments.warnings];
  if (!shaped.value || errors.length > 0) return { ok: false, errors, warnings: warnings() };

  const gates = planGates(shaped.value, planRetry(shaped.value.retry), attachments);
  const plan = toPlan(shaped.value, gates, draft, resolve(cwd), attachments);
  for (const warn of WEAKNESSES) warn({ draft, plan, gates });
  warnOfExposure(draft, plan);
  return { ok: true, plan, warnings: warnings() };
}

function toPlan(
  spec: Spec,
  gates: GatePlan[],
  draft: SpecDraft,
  cwd: string,
  { scripts }: Attachments,
): Plan {
  const { description, envFile, workspace, retry, stop } = spec;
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
    baseline: spec.baseline,
    workspace: { ...workspace, repo: workspace.repo ? expandHome(workspace.repo) : escapeTemplate(cwd) },
    steps: [
      {
        kind: 'agent',
        name: 'work',
        agent: planAgent(spec.agent, scripts),
        retry: planRetry(retry),
      },
    ],
    gates: gates.toSorted((a, b) => a.level - b.level),
    heldOut: heldOutPaths(draft).map(({ file }) => file),
    stop: planStop(stop),
    deliver: planDeliveries(spec.deliver),
    notify: spec.notify,
  };
}

function planRetry({ backoff, sessionRiskWindowMinutes, ...counts }: Spec['retry']): RetryPlan {
  return {
    ...counts,
    sessionRiskWindowMs: Math.round(sessionRiskWindowMinutes * 60_000),
    backoffMs: backoff,
  };
}

function planStop({ maxDuration, maxWait, ...limits }: Spec['stop']): StopPlan {
  return { ...limits, maxDurationMs: maxDuration, maxWaitMs: maxWait };
}

function planInput({ default: written, ...input }: Spec['inputs'][string]): InputPlan {
  const coerced = written === undefined ? undefined : coerceInput(input.type, written);
  return coerced?.ok ? { ...input, default: coerced.value } : input;
}
