/** Gives a run a host. It keeps that one until it is lost, and any worker may then name another. */

import { setTimeout as sleep } from 'node:timers/promises';
import { PawlError } from '../../protocol/errors.ts';
import { type FleetWorker, isAway } from '../../protocol/fleet.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import type { PlaceOrder } from '../../protocol/workflow.ts';
import { formatDuration } from '../../spec/duration.ts';
import type { RunChange, Store } from '../../store/store.ts';
import { REPORT_MS } from '../../store/workers.ts';
import { archiveSession } from '../agent/session.ts';
import { type Member, queueOf } from './member.ts';
import { childWithoutWorker, lacking, whyNone } from './needs.ts';
import { cutOff } from './takeover.ts';

const LEAST_PATIENCE_MS = 60_000;

/** Waits, up to `stop.maxWait`, for a worker that fits. Gives its task queue. */
export async function placeRun(
  store: Store,
  member: Member,
  runId: string,
  order: PlaceOrder,
  signal: AbortSignal,
): Promise<string> {
  for (;;) {
    const id = await store.change(runId, (change) => place(change, member, order));
    if (id) return queueOf(id);
    await sleep(REPORT_MS, undefined, { signal });
  }
}

/** Gives the host's id, or nothing while there is none. */
export async function place(
  change: RunChange,
  member: Member,
  { ending, deaf }: PlaceOrder,
): Promise<string | undefined> {
  const { run } = change;
  if (!run.host && run.unplacedSince === undefined) await change.workers.lockPlacements();
  const [plan, workers] = [await change.blobs.plan(run.plan), await change.workers.list()];
  const fitting = workers.filter((worker) => ending || lacking(plan, worker).length === 0);
  const others = fitting.filter(({ id, state }) => state === 'up' && id !== run.host?.id);
  const present = fitting.find(({ id }) => id === run.host?.id);
  const gone =
    present && (isAway(present) ? member.canJudge : queueOf(present.id) === deaf && others.length > 0);
  if (present && !gone) {
    run.unplacedSince = undefined;
    return present.id;
  }

  // A rerun's conversations are where the first run left them.
  const origin = run.host ?? (await change.runs.get(run.lineage.at(-1)?.id ?? ''))?.host;
  const [chosen] = others
    .map((worker) => ({
      worker,
      rank: worker.id === (ending ? member.id : origin?.id) ? -1 : worker.working + Math.random(),
    }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ worker }) => worker);
  // A child loop that could run nowhere would be found out only after the steps before it were paid for.
  const homeless = run.host || ending ? undefined : childWithoutWorker(plan, workers);
  if (!chosen || homeless) {
    const reason =
      chosen && homeless
        ? whyNone(`the loop ${homeless.name}`, homeless, workers)
        : whyNone('this run', plan, workers);
    return wait(change, reason, Math.max(plan.stop.maxWaitMs, LEAST_PATIENCE_MS));
  }
  if (chosen.id !== origin?.id) await strandSessions(change);
  await assign(change, chosen);
  return chosen.id;
}

async function assign(change: RunChange, { id, name }: FleetWorker): Promise<void> {
  const { run } = change;
  const from = run.host?.name;
  run.host = { id, name, tookOver: from !== undefined };
  run.unplacedSince = undefined;
  if (from !== undefined) await cutOff(change);
  await change.workers.place(run.id, id);
  change.emit('loop.placed', { worker: name, from });
}

async function strandSessions(change: RunChange): Promise<void> {
  for (const session of await change.sessions.ofRun(change.run.id)) {
    await change.sessions.save({ ...session, stranded: true });
    if (change.run.host) await archiveSession(change, session);
  }
}

function wait(change: RunChange, reason: string, patienceMs: number): undefined {
  const { run } = change;
  run.unplacedSince ??= Date.now();
  const until = run.unplacedSince + patienceMs;
  if (Date.now() > until)
    throw new PawlError(
      'unavailable',
      `${reason} It waited ${formatDuration(patienceMs)}. Start a worker that fits, then run \`pawl rerun ${run.id}\`.`,
    );
  if (isFinal(run.state) || run.reason === reason) return;
  Object.assign(run, { state: 'waiting', reason });
  change.emit('loop.waiting', { reason, until });
}
