/** Runs level 1 and 2 gates again, in a clean checkout: to confirm a pass, to verify a run, or before a merge. */
import type { GatePlan, Plan } from '../../spec/plan.ts';
import type { GateEvidence } from '../../store/steps.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { type Clean, plainEvidence } from './check.ts';
import { checkGate } from './index.ts';

export interface Rechecked {
  gate: GatePlan;
  evidence: GateEvidence;
}

export function cheapGates({ gates }: Plan): GatePlan[] {
  return gates.filter(({ level }) => level <= 2);
}

/**
 * Each gate runs when its answer is asked for, so a caller can stop at a failure. `apply` says that
 * the gates' `if`s have been asked already. `earlier` gives what a gate said in such a checkout before.
 */
export async function* recheck(
  attempt: Attempt,
  gates: GatePlan[],
  clean: Clean,
  { apply = false, earlier = (_: GatePlan): GateEvidence[] => [] } = {},
): AsyncGenerator<Rechecked> {
  for (const gate of gates) {
    attempt.actAs(gate);
    const place = await clean.prepare();
    const check = await checkGate({ attempt, gate, earlier: earlier(gate), place, clean }, apply);
    const evidence =
      check.evidence ??
      plainEvidence(gate, 'failed', 'reason' in check.result ? check.result.reason : 'it gave no answer');
    yield { gate, evidence };
  }
}
