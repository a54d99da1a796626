/** A run's last activity. The service also calls it for a run that Temporal ended without one. */
import { rmSync } from 'node:fs';
import { messageOf } from '../protocol/errors.ts';
import { isFinal } from '../protocol/outcomes.ts';
import type { Finish, Position } from '../protocol/workflow.ts';
import { resolveApproval } from '../store/asking.ts';
import { isStarted, type RunRecord } from '../store/runs.ts';
import { GitKilled } from '../system/git/git.ts';
import { archiveSession } from './agent/session.ts';
import { reportCheckpoint } from './checkpoint.ts';
import { baseEnvironment } from './environment.ts';
import { Journal, leasedWriter } from './journal.ts';
import { clearLeftovers, takeLease } from './perform.ts';
import type { Services } from './services.ts';
import { Workspace } from './workspace/workspace.ts';

export async function finishRun(services: Services, runId: string, finish: Finish): Promise<void> {
  const { store, home } = services;
  const { state, reason } = finish.ending;
  const found = await store.runs.get(runId);
  const forgetEnvironment = () => rmSync(home.environmentFile(runId), { force: true });
  if (!found || isFinal(found.state)) return forgetEnvironment();

  const run = await store.change(runId, (change) => {
    takeLease(change);
    return change.run;
  });
  const journal = new Journal(leasedWriter(store, run));
  const position = await leaveWorkspace(services, run, journal, finish.position);
  forgetEnvironment();

  journal.write(async (change) => {
    await resolveApproval(change, { decision: 'expired' });
    if (position) await reportCheckpoint(change, position, finish.verdicts);
    for (const session of await change.sessions.ofRun(runId))
      if (session.endedAt === null) await archiveSession(change, session);
    const { detail, advice } = change.run;
    const wentWrong = state === 'failed' || state === 'stalled' || state === 'exhausted';
    const told = [reason, (wentWrong || state === 'blocked') && detail, wentWrong && advice]
      .filter(Boolean)
      .join('\n');
    Object.assign(change.run, {
      state,
      reason: told,
      endedAt: Date.now(),
      busy: false,
    } satisfies Partial<RunRecord>);
    change.emit('run.state', { state: state === 'cancelled' ? 'cancelled' : 'idle' });
    change.emit('loop.finished', { state, reason: told });
  });
  await journal.flush();
}

/** The run ends even if its worktree cannot be put in order: its checkpoints are commits already. */
async function leaveWorkspace(
  services: Services,
  run: RunRecord,
  journal: Journal,
  position: Position | null,
) {
  try {
    const plan = await services.store.blobs.plan(run.plan);
    const env = baseEnvironment(services, run.id);
    const workspace = isStarted(run) ? new Workspace(services, run, plan, env, journal) : undefined;
    await clearLeftovers(services, run.id, workspace);
    return await workspace?.leave(position);
  } catch (error) {
    if (error instanceof GitKilled) throw error;
    services.log.error({ runId: run.id, err: error }, 'could not put the worktree in order');
    journal.notice('warning', `The worktree was left as it is: ${messageOf(error)}`);
    return position;
  }
}
