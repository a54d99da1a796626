/** The `verification` key: rules for its gates, and their part of the plan. */

import { quote } from '../diagnostics.ts';
import type { Attachments } from '../files/attachments.ts';
import type { GatePlan, Isolation, RetryPlan } from '../plan.ts';
import type { SpecDraft } from '../read/draft.ts';
import type { Path } from '../read/tree.ts';
import type { GateSpec } from '../schema/gate.ts';
import type { Spec } from '../schema/spec.ts';
import { planAgent } from './agent.ts';
import { asJudge } from './judge.ts';
import { gateNamer } from './names.ts';

export function checkGateNames(draft: SpecDraft): void {
  const firstUse = new Map<string, number>();
  for (const [index, gate] of (draft.spec.verification ?? []).entries()) {
    const name = gate?.name?.trim();
    if (name === undefined) continue;
    const first = firstUse.get(name);
    if (first === undefined) firstUse.set(name, index);
    else {
      const problem = {
        message: `Two gates are named ${quote(name)}.`,
        hint: `The other is on line ${draft.lineOf(['verification', first])}. Rename one of them.`,
      };
      // A name that comes through an alias is written once, so only the entry tells the gates apart.
      const path = ['verification', index, 'name'];
      if (draft.lineOf(path) < draft.lineOf(['verification', index]))
        draft.errorAtKey(path.slice(0, 2), problem);
      else draft.error(path, problem);
    }
  }
}

export function checkHiddenFiles(draft: SpecDraft): void {
  for (const { path, gate } of draft.gates) {
    const isVisible = gate.hidden === false || !draft.has([...path, 'hidden']);
    if (gate.files === undefined || !isVisible) continue;
    draft.errorAtKey([...path, 'files'], {
      message: '`files` works only on a hidden gate.',
      hint: 'Add `hidden: true`, or put the files in the repository and list them under `workspace.protect`.',
    });
  }
}

/** Absolute paths that give hidden gates away, each with the place that makes it so. */
export function heldOutPaths(draft: SpecDraft): { file: string; namedAt: Path }[] {
  const found = new Map<string, Path>();
  for (const { path, gate } of draft.gates) {
    if (!gate.hidden) continue;
    if (!found.has(draft.path)) found.set(draft.path, [...path, 'hidden']);
    if (gate.files !== undefined) found.set(draft.resolve(gate.files), [...path, 'files']);
  }
  return [...found].map(([file, namedAt]) => ({ file, namedAt }));
}

/** In the order they are written. */
export function planGates(spec: Spec, retry: RetryPlan, attachments: Attachments): GatePlan[] {
  const nameOf = gateNamer(spec.verification);
  return spec.verification.map((gate): GatePlan => {
    const base = { name: nameOf(gate), ...(gate.if !== undefined && { if: gate.if }) };
    if (!('judge' in gate)) return planCheck(gate, { ...base, timeoutMs: gate.timeout }, attachments);
    const agent = asJudge(planAgent(gate.agent ?? spec.agent, attachments.scripts), gate.timeout);
    return { kind: 'judge', ...base, timeoutMs: agent.timeoutMs, level: 4, rubric: gate.judge, agent, retry };
  });
}

function planCheck(
  gate: Exclude<GateSpec, { judge: string }>,
  base: Pick<GatePlan, 'name' | 'if' | 'timeoutMs'>,
  { schemas, folders }: Attachments,
): GatePlan {
  if ('run' in gate) {
    const { level, run, repeat, report, knownFailures, onFail } = gate;
    const tests = { ...(report && { report }), ...(knownFailures === 'allow' && { knownFailures }) };
    const isolation = planIsolation(gate, folders);
    return { kind: 'run', ...base, level, run, repeat, ...tests, onFail, ...isolation };
  }
  if ('metric' in gate) {
    const { metric: run, direction, target, minGain, samples } = gate;
    const aim = { direction, ...(target !== undefined && { target }), minGain, samples };
    return { kind: 'metric', ...base, level: 1, run, ...aim, ...planIsolation(gate, folders) };
  }
  if ('diff' in gate) return { kind: 'diff', ...base, level: 2, ...gate.diff };
  if ('file' in gate) {
    const schema = gate.schema === undefined ? undefined : schemas.get(gate.schema);
    return { kind: 'file', ...base, level: 2, file: gate.file, ...(schema !== undefined && { schema }) };
  }
  if ('wait' in gate) {
    const { wait: run, start, pendingExit, every: everyMs } = gate;
    return { kind: 'wait', ...base, level: 3, run, ...(start && { start }), pendingExit, everyMs };
  }
  return { kind: 'approval', ...base, level: 5, question: gate.approval };
}

function planIsolation(
  { fresh, hidden, files: folder }: Extract<GateSpec, { hidden: boolean }>,
  folders: Attachments['folders'],
): Isolation {
  const files = folder === undefined ? undefined : folders.get(folder);
  return { fresh: fresh || hidden, hidden, ...(files && { files }) };
}
