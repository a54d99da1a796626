/** What the four questions are given, and what they find. */

import type { Doubt } from '../../protocol/confirmation.ts';
import { digestOf } from '../../protocol/digest.ts';
import type { GatePlan } from '../../spec/plan.ts';
import type { GateEvidence } from '../../store/steps.ts';

/** A level 1 or 2 gate that has passed, or whose metric has gained. */
export interface Pass {
  gate: GatePlan;
  evidence: GateEvidence;
  baseline?: GateEvidence;
}

export interface Finding extends Omit<Doubt, 'acceptedBy'> {
  /** The lines, or the output, that raised it. */
  detail: string;
}

/** `subject` is what is doubted, without line numbers or output, so that an answer holds while it stays the same. */
export function finding(kind: Doubt['kind'], subject: unknown, summary: string, detail = ''): Finding {
  return { id: digestOf(JSON.stringify([kind, subject])).slice(-16), kind, summary, detail };
}

export function holds({ status, gain }: GateEvidence): boolean {
  return status === 'passed' || gain === true;
}
