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
import { closeMemory } from './memory/index.ts';
import { clearLeftovers, markLive, takeLease } from './perform.ts';
import type { Call, Services } from './services.ts';
import { Workspace } from './workspace/workspace.ts';

export async function finishRun(
  services: Services,
  { runId, execution }: Omit<Call, 'signal'>,
  finish: Finish,
): Promise<void> {
  const { store, home } = services;
  const { state, reason } = finish.ending;
  const found = await store.runs.get(runId);
  const forgetEnvironment = () => rmSync(home.environmentFile(runId), { force: true });
  // After a Reset, a run that has ended can end again, and differently.
  if (!found || (isFinal(found.state) && found.execution === execution)) return forgetEnvironment();

  const run = await store.change(runId, (change) => {
    takeLease(change);
    if (isFinal(change.run.state)) markLive(change, 'running', 'Finishing');
    change.run.execution = execution;
    return change.run;
  });
  const journal = new Journal(leasedWriter(store, run));
  // A workflow that was terminated cannot say that its ratchet has a best checkpoint to end on.
  const best = finish.position ? undefined : (await store.steps.latest(runId))?.state.best?.position;
  const wanted = finish.position ?? (best ? { ...best, files: run.position?.files ?? null } : null);
  const position = await leaveWorkspace(services, run, journal, wanted);
  await closeMemory(services, run, journal, { succeeded: state === 'success', position });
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
      pausing: false,
    } satisfies Partial<RunRecord>);
    change.emit('run.state', { state: state === 'cancelled' ? 'cancelled' : 'idle' });
    change.emit('loop.finished', { state, reason: told });
  });
  await journal.flush();
}

/** Commits the work that an ended run could not, as on a full disk. */
export async function salvageRun(services: Services, runId: string): Promise<void> {
  const { store, tenancy } = services;
  const run = await store.runs.get(runId);
  if (!run?.uncommitted || !isFinal(run.state)) return;
  await tenancy.visit(runId, async () => {
    const journal = new Journal(leasedWriter(store, run));
    const position = await (await workspaceOf(services, run, journal))?.leave(null);
    journal.write(async (change) => {
      if (position) await reportCheckpoint(change, position);
      change.run.uncommitted = false;
    });
    await journal.flush();
  });
}

/** For work outside any step. Undefined for a run that never had a base. */
export async function workspaceOf(services: Services, run: RunRecord, journal: Journal) {
  if (!isStarted(run)) return undefined;
  const plan = await services.store.blobs.plan(run.plan);
  return new Workspace(services, run, plan, baseEnvironment(services, run.id), journal);
}

/** The run ends even if its worktree cannot be put in order: its checkpoints are commits already. */
async function leaveWorkspace(
  services: Services,
  run: RunRecord,
  journal: Journal,
  position: Position | null,
) {
  try {
    const workspace = await workspaceOf(services, run, journal);
    await clearLeftovers(services, run.id, workspace);
    return await workspace?.leave(position);
  } catch (error) {
    if (error instanceof GitKilled) throw error;
    services.log.error({ runId: run.id, err: error }, 'could not put the worktree in order');
    journal.notice('warning', `The worktree was left as it is: ${messageOf(error)}`);
    journal.write(({ run }) => Object.assign(run, { uncommitted: !position }));
    return position;
  }
}
