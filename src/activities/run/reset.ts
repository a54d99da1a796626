import type { Standing } from '../../protocol/workflow.ts';
import { reportCheckpoint } from '../attempt/checkpoint.ts';
import type { Call, Services } from '../services.ts';
import { courseOf, isSameStep } from './course.ts';

/**
 * A Reset can put a workflow back into a wait, where no activity runs that would tell the store.
 * `lease` is the run's from before the workflow was asked: if a step has begun since, it has told.
 */
export async function recordReset(
  { store, engine }: Services,
  { runId, execution }: Omit<Call, 'signal'>,
  lease: number,
  standing: Standing,
): Promise<void> {
  const earlier = (await store.runs.get(runId))?.execution;
  if (earlier === undefined || !(await engine.descendsFrom({ runId, execution }, earlier))) return;
  return store.change(runId, async (tx) => {
    if (!standing || tx.run.lease !== lease || tx.run.execution === execution) return;
    const state = (await courseOf(tx, tx.run, standing.state.serial))?.state;
    if (!state || !isSameStep(state, standing.state)) return;
    const { next, position, verdicts } = state;
    if (next.kind !== 'ask' && next.kind !== 'wait' && !standing.paused) return;
    const asked = (await tx.approvals.ofRun(runId)).find(
      ({ id }) => next.kind === 'ask' && id === next.approvalId,
    );
    tx.apply({ kind: 'reset', execution, standing: { ...standing, state }, asked });
    await reportCheckpoint(tx, position, verdicts);
  });
}
