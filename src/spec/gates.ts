/**
 * The table of the kinds of gate. Each has the keys that a user writes, the plan that they become, and all
 * that the rest of Pawl asks about it. How each is checked is in activities/gates, which the CLI must not load.
 */

import type * as z from 'zod';
import { approvalGate } from './gate-kinds/approval.ts';
import { checklistGate } from './gate-kinds/checklist.ts';
import { diffGate } from './gate-kinds/diff.ts';
import { fileGate } from './gate-kinds/file.ts';
import { judgeGate } from './gate-kinds/judge.ts';
import type { Kind, Planning, Reads } from './gate-kinds/kind.ts';
import { metricGate } from './gate-kinds/metric.ts';
import { runGate } from './gate-kinds/run.ts';
import { waitGate } from './gate-kinds/wait.ts';
import * as field from './schema/fields.ts';

export type { HiddenFiles, Planning } from './gate-kinds/kind.ts';

export const GATE_KINDS = {
  run: runGate,
  metric: metricGate,
  diff: diffGate,
  file: fileGate,
  checklist: checklistGate,
  wait: waitGate,
  judge: judgeGate,
  approval: approvalGate,
};

type Kinds = typeof GATE_KINDS;
export type GateKind = keyof Kinds;

export type GatePlan<Name extends GateKind = GateKind> = {
  [Each in Name]: { kind: Each; name: string; if?: string; until?: true } & ReturnType<Kinds[Each]['plan']>;
}[Name];

export const gateSchema = field.oneOfKinds(
  Object.fromEntries(Object.entries(GATE_KINDS).map(([name, { schema }]) => [name, schema])) as {
    [Name in GateKind]: Kinds[Name]['schema'];
  },
);

export type GateSpec = z.output<typeof gateSchema>;

export const GATE_TEMPLATES = new Set(Object.values(GATE_KINDS).flatMap(({ templates }) => templates));

/** How the checks see a gate that may be wrong. */
export type AnyWrittenGate = field.AllKinds<typeof gateSchema>;

/** The entry of this gate's kind, whose functions are to be given the same gate. */
export function kindOf({ kind }: Pick<GatePlan, 'kind'>) {
  return GATE_KINDS[kind] as unknown as Kind<z.ZodObject, GatePlan>;
}

export function readsOf(gate: GatePlan): Reads {
  return kindOf(gate).reads(gate);
}

/** `unique` numbers a default name that is taken. */
export function planGate(written: GateSpec, planning: Planning, unique: (name: string) => string): GatePlan {
  const kind = Object.keys(GATE_KINDS).find((key) => key in written) as GateKind;
  const { defaultName, plan } = kindOf({ kind });
  // The agent sees every gate's name.
  const name =
    written.name ?? unique('hidden' in written && written.hidden ? 'hidden' : defaultName(written));
  const head = { kind, name, ...(written.if !== undefined && { if: written.if }) };
  return { ...head, ...plan(written, planning) };
}
