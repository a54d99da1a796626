import type { Position, Verdict } from '../../protocol/workflow.ts';
import type { RunRecord } from '../../store/runs.ts';
import { gateOf, type StepRecord } from '../../store/steps.ts';
import type { RunChange } from '../../store/store.ts';

/** Makes `position` the checkpoint that the run reports, with its `verdicts`, or else what its gates last said of that tree. */
export async function reportCheckpoint(
  { run, steps }: RunChange,
  position: Position,
  verdicts: Verdict[] = [],
): Promise<void> {
  const own = verdicts
    .filter(({ commit }) => commit === position.commit)
    .map(({ lease }) => steps.get(run.id, lease));
  const checks = [...(await Promise.all(own)), ...(await steps.checksOf(run.id, position.tree))];
  run.position = position;
  run.gates = run.gates.map((gate) =>
    gateStatus(
      gate,
      checks.find((check) => check && gateOf(check)?.name === gate.name),
    ),
  );
  run.confirmation = checks.find((check) => check?.confirmation)?.confirmation;
}

export function gateStatus(
  { name, level }: { name: string; level: number },
  check: StepRecord | undefined,
): RunRecord['gates'][number] {
  return {
    name,
    level,
    status: check?.evidence?.status ?? 'pending',
    summary: check?.evidence?.summary,
    lease: check?.lease,
  };
}
