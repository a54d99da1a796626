import type { Position } from '../protocol/workflow.ts';
import type { StepRecord } from '../store/steps.ts';
import type { RunChange } from '../store/store.ts';

/** Makes `position` the checkpoint that the run reports, with what its gates have said of that tree. */
export async function reportCheckpoint({ run, steps }: RunChange, position: Position): Promise<void> {
  const checks = await steps.checksOf(run.id, position.tree);
  run.checkpoint = position.commit;
  run.changed = position.tree !== run.workspace?.baseTree;
  run.gates = run.gates.map(({ name, level }) =>
    gateStatus(
      name,
      level,
      checks.find((check) => check.name === name),
    ),
  );
}

export function gateStatus(name: string, level: number, check: StepRecord | undefined) {
  if (!check?.evidence) return { name, level, status: 'pending' as const };
  const { passed, summary } = check.evidence;
  return { name, level, status: passed ? ('passed' as const) : ('failed' as const), summary };
}
