import type { Position, Verdict } from '../../protocol/workflow.ts';
import type { GateRecord } from '../../run/record.ts';
import type { Checked } from '../../run/work.ts';
import { gateOf, type StepRecord } from '../../store/steps.ts';
import type { RunTransaction } from '../../store/store.ts';

/** Makes `position` the checkpoint that the run reports. */
export async function reportCheckpoint(
  tx: RunTransaction,
  position: Position,
  verdicts?: Verdict[],
): Promise<void> {
  tx.apply({ kind: 'checkpointed', ...(await checkedAt(tx, position, verdicts)) });
}

/** By its `verdicts`, or else by what the run's gates last said of that tree. */
export async function checkedAt(
  { run, steps }: RunTransaction,
  position: Position,
  verdicts: Verdict[] = [],
): Promise<Checked> {
  const own = verdicts
    .filter(({ commit }) => commit === position.commit)
    .map(({ lease }) => steps.get(run.id, lease));
  const checks = [...(await Promise.all(own)), ...(await steps.checksOf(run.id, position.tree))];
  const checkOf = ({ name }: GateRecord) => checks.find((check) => check && gateOf(check)?.name === name);
  return {
    position,
    gates: run.gates.map((gate) => gateStatus(gate, checkOf(gate))),
    confirmation: checks.find((check) => check?.confirmation)?.confirmation,
  };
}

export function gateStatus(
  { name, level }: { name: string; level: number },
  check: StepRecord | undefined,
): GateRecord {
  const { status = 'pending', summary } = check?.evidence ?? {};
  return { name, level, status, summary, lease: check?.lease };
}
