/** A run's last activity. The service also calls it for a run that Temporal ended without one. */

import { rmSync } from 'node:fs';
import { describeConfirmation } from '../../protocol/confirmation-words.ts';
import { messageOf } from '../../protocol/errors.ts';
import { slug } from '../../protocol/home.ts';
import { type FinalState, isFinal } from '../../protocol/outcomes.ts';
import type { Finish, Position, RunOrder } from '../../protocol/workflow.ts';
import { isStarted, isTriggered, neverArrived, type RunRecord } from '../../run/record.ts';
import { plansOf } from '../../spec/plan.ts';
import { whereCommandsRun } from '../../spec/repo-source.ts';
import type { RunTransaction } from '../../store/store.ts';
import { removeTree } from '../../system/files.ts';
import { GitKilled } from '../../system/git/git.ts';
import { archiveSession } from '../agent/session.ts';
import { reportCheckpoint } from '../attempt/checkpoint.ts';
import { baseEnvironment } from '../attempt/environment.ts';
import { Journal, leasedWriter } from '../attempt/journal.ts';
import { clearLeftovers } from '../attempt/perform.ts';
import { handOver } from '../follow/subject.ts';
import { maskError } from '../masked-error.ts';
import { closeMemory } from '../memory/index.ts';
import { notify } from '../notify.ts';
import { lostTo, noteLosers } from '../race/take-over.ts';
import type { Call, Services } from '../services.ts';
import { brakeLoop, isRefusedAgain } from '../triggers/brakes.ts';
import { noticeEdits } from '../workspace/edits.ts';
import { Workspace } from '../workspace/workspace.ts';
import { endedWell, stopChildren } from './children.ts';
import { type Finishing, finishOf } from './course.ts';

export async function finishRun(
  services: Services,
  { runId, execution }: Omit<Call, 'signal'>,
  claimed: Finish,
): Promise<void> {
  const { store, home, engine } = services;
  const found = await store.runs.get(runId);
  if (found) {
    const finish = await finishOf(store, found, claimed);
    // A Reset to the finish can mend a run whose end was never recorded, and spoils none.
    const mends = found.state === 'failed' && endedWell(finish.ending.state);
    if (!isFinal(found.state) || mends) await endRun(services, runId, execution, finish);
  }
  // Another id could name the same folder.
  if (found || (await store.starts.get(runId))) rmSync(home.environmentFile(runId), { force: true });
  engine.dispatch();
  const pull = found && (await store.pulls.of(found));
  if (pull?.watched) await engine.wakeFollower(pull.id);
}

async function endRun(
  services: Services,
  runId: string,
  execution: string,
  finish: Finishing,
): Promise<void> {
  const { store, home } = services;
  const { state, reason } = finish.ending;
  const run = await store.apply(runId, { kind: 'finishing', execution, ground: finish.ground });
  const journal = new Journal(leasedWriter(store, run));
  const plan = await store.blobs.plan(run.plan);
  if (plan.forEach || run.candidates || plansOf(plan).length > 1) await stopChildren(services, runId);
  if (run.candidates) journal.write(noteLosers);
  // A worklist that was stopped has got as far as its tip.
  const { tip } = run;
  const files = run.position?.files ?? null;
  const wanted = finish.position ?? (tip ? { commit: tip.commit, tree: tip.tree, files } : null);
  const position = await leaveWorkspace(services, run, journal, wanted);
  await closeMemory(services, run, journal, { succeeded: state === 'success', position });
  const leavesNothing =
    run.refused || (state === 'no-op' && isTriggered(run)) || (run.absorbed && state === 'success');
  if (position && leavesNothing && !neverArrived(run))
    await discardWorkspace(services, run, journal, position);

  const told = (state === 'cancelled' && (await lostTo(store, run))) || explain(run, state, reason);
  const braked = await brakeLoop(services, run, plan, state);
  if (braked) journal.notice('warning', braked);
  const text = [told, ...describeConfirmation(run.confirmation), braked].filter(Boolean).join('\n');
  if (braked || !(await isRefusedAgain(services, run, state)))
    for (const warning of await notify(services, run, plan, { on: state, text }))
      journal.notice('warning', warning);
  await handOver(services, run, state);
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
  { detail, advice, refusal, deliveries, items, calledIn }: RunRecord,
  state: FinalState,
  reason: string,
): string {
  const wentWrong = state === 'failed' || state === 'stalled' || state === 'exhausted';
  const undelivered = state !== 'success' && deliveries.some(({ status }) => status !== 'pending');
  return [
    reason,
    (wentWrong || state === 'blocked' || (state === 'cancelled' && items)) && detail,
    wentWrong && !undelivered && (refusal ?? advice),
    state === 'blocked' && !undelivered && refusal,
    (state === 'no-op' || (wentWrong && !undelivered)) && calledIn && whereCommandsRun(calledIn),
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

/** Does what an ended run could not, as on a full disk or without its repository: commits its work, and frees its branch. */
export async function salvageRun(services: Services, runId: string): Promise<void> {
  const { store, activityLock } = services;
  const run = await store.runs.get(runId);
  if (!run || !isFinal(run.state) || !services.hosting.isHere(run)) return;
  const journal = new Journal(leasedWriter(store, run));
  const workspace = await workspaceOf(services, run, journal);
  if (!workspace || !(run.uncommitted || workspace.worktree.hasClaim())) return;
  await activityLock.ifFree(runId, async () => {
    if (run.uncommitted) {
      const position = await leave(workspace, null);
      if (position) journal.write((tx) => reportCheckpoint(tx, position));
      journal.note({ uncommitted: false });
    } else
      await leaveAtCheckpoint(workspace).catch((error) =>
        services.log.warn({ runId, err: error }, 'could not put the worktree in order'),
      );
    await journal.flush();
  });
}

/** Under a ratchet the run's checkpoint stays the best one, so a finished step keeps its own for a rerun. */
async function leaveAtCheckpoint(workspace: Workspace): Promise<void> {
  const { services, run, journal, worktree, holding } = workspace;
  if (!workspace.isReady() || holding.read().visitor !== 'agent')
    return worktree.release(run.position?.commit ?? workspace.base);
  const position = await workspace.salvage();
  const step = await services.store.steps.latest(run.id);
  if (step?.agentDone)
    journal.write(({ steps }) => steps.save(run.id, { ...step, agentDone: { ...step.agentDone, position } }));
  await leave(workspace, run.position);
}

/** For work outside any step. Undefined for a run that never had a base. */
export async function workspaceOf(services: Services, run: RunRecord, journal: Journal) {
  if (!isStarted(run)) return undefined;
  const plan = await services.store.blobs.plan(run.plan);
  return new Workspace(services, run, plan, baseEnvironment(services, run), journal);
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
    workspace.assertRepository();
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

// What becomes of a run's worktree when the run ends.

/** Leaves the branch at `wanted` or, for null, wherever the work has got to. Returns where that is. */
async function leave(workspace: Workspace, wanted: Position | null): Promise<Position | null> {
  const { worktree, holding, base } = workspace;
  const ready = workspace.isReady();
  const position = wanted ?? (ready ? await workspace.salvage() : holding.find()?.position);
  if (!position) {
    if (worktree.exists()) await worktree.release(base);
    return null;
  }
  if (ready) await workspace.enter(position, null);
  await worktree.release(position.commit);
  return position;
}

/** For a run that leaves nothing to come back to. A checkpoint with changes stays under a ref. */
async function discard(workspace: Workspace, { commit }: Position): Promise<void> {
  const { worktree, run, base, dir } = workspace;
  const { branch, uncommitted } = run.workspace;
  const own = `refs/pawl/${slug(run.id)}`;
  const needsBase = commit !== base || uncommitted;
  const input = `delete refs/heads/${branch}\n${needsBase ? `update ${own}/end ${commit}` : `delete ${own}/end`}\ndelete ${own}/base\n`;
  await worktree.repo.bytes(['update-ref', '--stdin'], { input });
  if (!needsBase) await workspace.unshare();
  worktree.destroy();
  removeTree(dir);
}

/** In the transaction that ends a run: frees its event's key, and queues the loops that run `after` it. */
async function passOn({ run, arrivals, loops, blobs }: RunTransaction, state: FinalState): Promise<void> {
  if (run.parent !== null) return;
  if (run.trigger.kind !== 'manual') await arrivals.mark(run.id, 'done');
  const all = await loops.list();
  const registered = all.some(({ name, spec }) => name === run.loop && spec === run.spec);
  for (const { name, plan, branch, repository, after } of all) {
    // Another repository may have a loop of the same name.
    if (after !== run.loop || !(registered || repository === run.workspace?.repository)) continue;
    if (!(await blobs.plan(plan)).trigger?.after?.states.includes(state)) continue;
    const order: RunOrder = { trigger: { kind: 'after', key: run.id }, branch };
    await arrivals.add(name, { id: `after ${run.id}`, order: await blobs.put(order) });
  }
}
