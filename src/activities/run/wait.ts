/** Says why a run stands still. The timers and the waiting are Temporal's. */
import type { Activities, Standing } from '../../protocol/workflow.ts';
import { requestApproval, resolveApproval } from '../../store/asking.ts';
import { reportCheckpoint } from '../attempt/checkpoint.ts';
import { markLive } from '../attempt/perform.ts';
import type { Call, Services } from '../services.ts';

const PAUSED = 'Paused. `pawl resume` lets it go on.';

export function recordWait(
  { store }: Services,
  { runId, execution }: Call,
  { why, reason, until }: Parameters<Activities['recordWait']>[0],
): Promise<void> {
  return store.change(runId, (change) => {
    change.run.execution = execution;
    if (why === 'retry') markLive(change, 'running', reason);
    else markLive(change, 'waiting', `${reason}, until ${new Date(until).toISOString()}`);
    change.emit('loop.waiting', { reason, until });
  });
}

export function recordPause({ store }: Services, { runId, execution }: Call): Promise<void> {
  return store.change(runId, (change) => {
    if (change.run.state !== 'paused') change.emit('loop.paused', {});
    markLive(change, 'paused', PAUSED);
    Object.assign(change.run, { execution, pausing: false });
  });
}

/**
 * A Reset can put a workflow back into a wait, where no activity runs that would tell the store.
 * `lease` is the run's from before the workflow was asked: if a step has begun since, it has told.
 */
export function recordReset(
  { store }: Services,
  { runId, execution }: Omit<Call, 'signal'>,
  lease: number,
  standing: Standing,
): Promise<void> {
  return store.change(runId, async (change) => {
    const { run } = change;
    if (!standing || run.lease !== lease || run.execution === execution) return;
    const { next, position, verdicts, turn } = standing.state;
    if (next.kind === 'ask') {
      if (run.approval?.id !== next.approvalId) {
        await resolveApproval(change, { decision: 'expired' });
        markLive(change, 'waiting', 'Waiting for approval');
        const asked = (await change.approvals.ofRun(runId)).find(({ id }) => id === next.approvalId);
        const anew = { decision: null, by: undefined, message: undefined, resolvedAt: undefined };
        if (asked) await requestApproval(change, { ...asked, ...anew, requestedAt: Date.now() });
      }
    } else if (next.kind === 'wait' || standing.paused) {
      await resolveApproval(change, { decision: 'expired' });
      if (next.kind === 'wait') markLive(change, 'waiting', next.reason);
      else markLive(change, 'paused', PAUSED);
    } else return;
    Object.assign(run, { execution, turn });
    await reportCheckpoint(change, position, verdicts);
  });
}
