/** A run's last activity. The service also calls it for a run that Temporal ended without one. */

import { rmSync } from 'node:fs';
import { describeConfirmation } from '../../protocol/confirmation-words.ts';
import { messageOf } from '../../protocol/errors.ts';
import { type FinalState, isFinal } from '../../protocol/outcomes.ts';
import type { Finish, Position } from '../../protocol/workflow.ts';
import { isStarted, isTriggered, neverArrived, type RunRecord } from '../../run/record.ts';
import { plansOf } from '../../spec/plan.ts';
import { GitKilled } from '../../system/git/git.ts';
import { archiveSession } from '../agent/session.ts';
import { reportCheckpoint } from '../attempt/checkpoint.ts';
import { baseEnvironment } from '../attempt/environment.ts';
import { Journal, leasedWriter } from '../attempt/journal.ts';
import { clearLeftovers } from '../attempt/perform.ts';
import { maskError } from '../masked-error.ts';
import { closeMemory } from '../memory/index.ts';
import { notify } from '../notify.ts';
import type { Call, Services } from '../services.ts';
import { brakeLoop } from '../triggers/brakes.ts';
import { passOn } from '../triggers/followers.ts';
import { noticeEdits } from '../workspace/edits.ts';
import { discard, leave } from '../workspace/ending.ts';
import { Workspace } from '../workspace/workspace.ts';
import { stopChildren } from './children.ts';

export async function finishRun(
  services: Services,
  { runId, execution }: Omit<Call, 'signal'>,
  finish: Finish,
): Promise<void> {
  const { store, home, engine } = services;
  const found = await store.runs.get(runId);
  // After a Reset, a run that has ended can end again, and differently.
  if (found && !(isFinal(found.state) && found.execution === execution))
    await endRun(services, runId, execution, finish);
  rmSync(home.environmentFile(runId), { force: true });
  if (found?.parent) await engine.tellParent(found.parent);
  engine.dispatch();
}

async function endRun(services: Services, runId: string, execution: string, finish: Finish): Promise<void> {
  const { store, home } = services;
  const { state, reason } = finish.ending;
  const run = await store.apply(runId, { kind: 'finishing', execution });
  const journal = new Journal(leasedWriter(store, run));
  const plan = await store.blobs.plan(run.plan);
  if (plan.forEach || plansOf(plan).length > 1) await stopChildren(services, runId);
  // A workflow that was stopped cannot say where its ratchet or its worklist has got to.
  const best = finish.position
    ? undefined
    : (run.tip ?? (await store.steps.latest(runId))?.state.best?.position);
  const files = run.position?.files ?? null;
  const wanted = finish.position ?? (best ? { commit: best.commit, tree: best.tree, files } : null);
  const position = await leaveWorkspace(services, run, journal, wanted);
  await closeMemory(services, run, journal, { succeeded: state === 'success', position });
  const leavesNothing =
    run.refused || (state === 'no-op' && isTriggered(run)) || (run.absorbed && state === 'success');
  if (position && leavesNothing && !neverArrived(run))
    await discardWorkspace(services, run, journal, position);

  const told = explain(run, state, reason);
  const braked = await brakeLoop(services, run, plan, state);
  if (braked) journal.notice('warning', braked);
  for (const warning of await notify(services, run, plan, {
    on: state,
    text: [told, ...describeConfirmation(run.confirmation), braked].filter(Boolean).join('\n'),
  }))
    journal.notice('warning', warning);
  rmSync(home.environmentFile(runId), { force: true });

  journal.write(async (tx) => {
    tx.apply({ kind: 'answered', decision: 'expired' });
    if (position && run.items) tx.apply({ kind: 'moved', position });
    else if (position) await reportCheckpoint(tx, position, finish.verdicts);
    for (const session of await tx.sessions.ofRun(runId))
      if (session.endedAt === null) await archiveSession(tx, session);
    await passOn(tx, state);
    tx.apply({ kind: 'ended', state, reason: told });
  });
  await journal.flush();
}

function explain(
  { detail, advice, deliveries, items }: RunRecord,
  state: FinalState,
  reason: string,
): string {
  const wentWrong = state === 'failed' || state === 'stalled' || state === 'exhausted';
  const undelivered = state !== 'success' && deliveries.some(({ status }) => status !== 'pending');
  return [
    reason,
    (wentWrong || state === 'blocked' || (state === 'cancelled' && items)) && detail,
    wentWrong && !undelivered && advice,
    undelivered && 'The gates have passed. A rerun does only the deliveries that are left.',
  ]
    .filter(Boolean)
    .join('\n');
}

async function discardWorkspace(
  services: Services,
  run: RunRecord,
  journal: Journal,
  position: Position,
): Promise<void> {
  try {
    const workspace = await workspaceOf(services, run, journal);
    if (workspace) await discard(workspace, position);
    journal.write({ kind: 'removed', what: { worktree: true, branch: true } });
  } catch (error) {
    services.log.warn({ runId: run.id, err: error }, 'could not remove the worktree');
  }
}

/** Commits the work that an ended run could not, as on a full disk. */
export async function salvageRun(services: Services, runId: string): Promise<void> {
  const { store, tenancy } = services;
  const run = await store.runs.get(runId);
  if (!run?.uncommitted || !isFinal(run.state) || run.host?.id !== services.member?.id) return;
  await tenancy.visit(runId, async () => {
    const journal = new Journal(leasedWriter(store, run));
    const workspace = await workspaceOf(services, run, journal);
    const position = workspace && (await leave(workspace, null));
    if (position) journal.write((tx) => reportCheckpoint(tx, position));
    journal.note({ uncommitted: false });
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
  if (neverArrived(run)) return position;
  try {
    const workspace = await workspaceOf(services, run, journal);
    await clearLeftovers(services, run.id, workspace);
    if (!workspace) return undefined;
    // A person may have worked there while the run stood still.
    const last = ['paused', 'waiting'].includes(run.state)
      ? await services.store.steps.latest(run.id)
      : undefined;
    if (last) await noticeEdits(workspace, { now: last.endedAt ?? last.startedAt });
    return await leave(workspace, position);
  } catch (error) {
    if (error instanceof GitKilled) throw error;
    await maskError(services, run.id, error);
    services.log.error({ runId: run.id, err: error }, 'could not put the worktree in order');
    journal.notice('warning', `The worktree was left as it is: ${messageOf(error)}`);
    journal.note({ uncommitted: !position });
    return position;
  }
}
