/** Gives a run a host. It keeps that one until it is lost, and any worker may then name another. */

import { setTimeout as sleep } from 'node:timers/promises';
import { archiveSession } from '../activities/agent/session.ts';
import { PawlError } from '../protocol/errors.ts';
import { type FleetWorker, isAway } from '../protocol/fleet.ts';
import { shortList } from '../protocol/text.ts';
import { queueOf } from '../run/hosting.ts';
import { choicesOf } from '../spec/agent-plan.ts';
import { formatDuration } from '../spec/duration.ts';
import { type Plan, plansOf } from '../spec/plan.ts';
import type { RunTransaction, Store } from '../store/store.ts';
import { type Member, REPORT_MS, Workers } from './workers.ts';
import type { PlaceOrder } from './workflow.ts';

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
    const id = await store.change(runId, (tx) => chooseHost(tx, member, order));
    if (id) return queueOf(id);
    await sleep(REPORT_MS, undefined, { signal });
  }
}

/** Gives the host's id, or nothing while there is none. */
export async function chooseHost(
  tx: RunTransaction,
  member: Member,
  { ending, unanswered }: PlaceOrder,
): Promise<string | undefined> {
  const { run } = tx;
  if (!run.host && run.unplacedSince === undefined) await new Workers(tx.db).lockPlacements();
  const [plan, workers] = [await tx.blobs.plan(run.plan), await new Workers(tx.db).list()];
  const fitting = workers.filter((worker) => ending || lacking(plan, worker).length === 0);
  const others = fitting.filter(({ id, state }) => state === 'up' && id !== run.host?.id);
  const present = fitting.find(({ id }) => id === run.host?.id);
  const gone =
    present && (isAway(present) ? member.canJudge : queueOf(present.id) === unanswered && others.length > 0);
  if (present && !gone) {
    tx.apply({ kind: 'hosted', id: present.id, name: present.name });
    return present.id;
  }

  // A rerun's conversations are where the first run left them.
  const origin = run.host ?? (await tx.runs.get(run.lineage.at(-1)?.id ?? run.continues?.of ?? ''))?.host;
  const [chosen] = others
    .map((worker) => ({
      worker,
      rank: worker.id === (ending ? member.id : origin?.id) ? -1 : worker.working + Math.random(),
    }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ worker }) => worker);
  // A child loop that could run nowhere would be found out only after the steps before it were paid for.
  const unfit = run.host || ending ? undefined : childWithoutWorker(plan, workers);
  if (!chosen || unfit) {
    const reason =
      chosen && unfit
        ? whyNone(`the loop ${unfit.name}`, unfit, workers)
        : whyNone('this run', plan, workers);
    return wait(tx, reason, Math.max(plan.stop.maxWaitMs, LEAST_PATIENCE_MS));
  }
  if (chosen.id !== origin?.id) await strandSessions(tx);
  await assign(tx, chosen);
  return chosen.id;
}

async function assign(tx: RunTransaction, { id, name }: FleetWorker): Promise<void> {
  const { run, steps } = tx;
  const step = run.host && (await steps.get(run.id, run.lease));
  // An agent that had finished must work again, since its files are in the old host's worktree.
  if (step && !step.outcome)
    await steps.save(run.id, { ...step, agentDone: undefined, usageWhenCutOff: run.usage });
  await new Workers(tx.db).place(run.id, id);
  tx.apply({ kind: 'hosted', id, name });
}

async function strandSessions(tx: RunTransaction): Promise<void> {
  for (const session of await tx.sessions.ofRun(tx.run.id)) {
    await tx.sessions.save({ ...session, stranded: true });
    if (tx.run.host) await archiveSession(tx, session);
  }
}

function wait(tx: RunTransaction, reason: string, patienceMs: number): undefined {
  const { id, unplacedSince = Date.now() } = tx.apply({ kind: 'noHost', reason, patienceMs });
  if (Date.now() > unplacedSince + patienceMs)
    throw new PawlError(
      'unavailable',
      `${reason} It waited ${formatDuration(patienceMs)}. Start a worker that fits, then run \`pawl rerun ${id}\`.`,
    );
}

/** What the plan needs that the worker has not, in words. Its child loops are placed by themselves. */
function lacking(plan: Plan, worker: Pick<FleetWorker, 'runtimes' | 'labels'>): string[] {
  const { steps, gates, env, runsOn = [] } = plan;
  // It may have to take more turns with whichever candidate wins.
  const rivals = plan.candidates?.flatMap((each) => each.steps) ?? [];
  const agents = [...steps, ...rivals, ...gates].flatMap((each) => ('agent' in each ? [each.agent] : []));
  const runtimes = agents
    .map(choicesOf)
    // A spec that says where its program is does not depend on the worker's PATH.
    .filter((list) => !env.PATH && !list.some(({ bin, runtime }) => bin || worker.runtimes.includes(runtime)))
    .map((list) => list.map(({ runtime }) => runtime).join(' or '));
  const labels = runsOn.filter((label) => !worker.labels.includes(label));
  return [
    ...new Set([
      ...runtimes.map((name) => `the runtime ${name}`),
      ...labels.map((name) => `the label ${name}`),
    ]),
  ];
}

function childWithoutWorker(plan: Plan, workers: FleetWorker[]): Plan | undefined {
  const fits = (child: Plan) =>
    workers.some((worker) => worker.state === 'up' && lacking(child, worker).length === 0);
  return plansOf(plan)
    .slice(1)
    .find((child) => !fits(child));
}

function whyNone(what: string, plan: Plan, workers: FleetWorker[]): string {
  const reasons = workers.map((worker) => {
    const lacks = lacking(plan, worker);
    return `${worker.name} ${lacks.length > 0 ? `lacks ${lacks.join(' and ')}` : 'is down'}`;
  });
  return `No worker can take ${what}: ${shortList(reasons, 5)}.`;
}
