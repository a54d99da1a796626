/** Finding runs, and reading what they have done. */

import type { Approval, LogPage, Run, RunFilter } from '../protocol/api.ts';
import type { Confirmation } from '../protocol/confirmation.ts';
import { PawlError } from '../protocol/errors.ts';
import type { PawlEvent } from '../protocol/events.ts';
import type { Environment } from '../protocol/home.ts';
import { isFinal } from '../protocol/outcomes.ts';
import type { Mask } from '../protocol/secrets.ts';
import { oneLine, shortList } from '../protocol/text.ts';
import { pullRequestOf } from '../run/pull-request.ts';
import {
  type ApprovalRecord,
  type ConfirmationRecord,
  neverArrived,
  type RunRecord,
  repoOf,
} from '../run/record.ts';
import { maskOfRun } from '../system/run-secrets.ts';
import { itemsEnded } from '../view/run.ts';
import type { EngineContext } from './context.ts';
import { fullDisk } from './disk.ts';

const NOTHING_SPENT = { inputTokens: 0, cachedInputTokens: 0, outputTokens: 0, costUsd: 0 };

/** `ref` is an id, a unique prefix, or `last`. */
export async function findRun({ store }: EngineContext, ref: string): Promise<RunRecord> {
  const exact = await store.runs.get(ref);
  if (exact) return exact;
  const matches = await store.runs.list(
    ref === 'last' ? { parent: null, limit: 1 } : { prefix: ref, parent: null, limit: 4 },
  );
  // A child's id starts with its parent's.
  if (matches.length === 0) matches.push(...(await store.runs.list({ prefix: ref, limit: 4 })));
  const [match] = matches;
  if (match && matches.length === 1) return match;
  if (ref === 'last')
    throw new PawlError('not-found', 'There are no runs yet. Start one with `pawl run FILE`.');
  const quoted = `"${oneLine(ref, 200)}"`;
  if (!match)
    throw new PawlError('not-found', `No run's id starts with ${quoted}. \`pawl list\` shows the runs.`);
  const ids = shortList(matches.map(({ id }) => id));
  throw new PawlError('bad-request', `${quoted} fits several runs, such as ${ids}. Give more of the id.`);
}

/** As {@link findRun}, with the run's commits on this machine. */
export async function findRunHere(context: EngineContext, ref: string): Promise<RunRecord> {
  return context.hosting.withCommits(await findRun(context, ref), context.workerEnv);
}

export async function getRun(context: EngineContext, ref: string): Promise<Run> {
  return wholeViewOf(context, await findRun(context, ref));
}

/** A search also finds children, such as a worklist's items. */
export async function listRuns(context: EngineContext, filter: RunFilter): Promise<Run[]> {
  const search = filter.search?.trim() || undefined;
  const parent = filter.parent === undefined ? undefined : (await findRun(context, filter.parent)).id;
  const runs = await context.store.listing.runs({
    ...filter,
    search,
    parent: parent ?? (search ? undefined : null),
    startedSince: filter.sinceMs === undefined ? undefined : Date.now() - filter.sinceMs,
  });
  return Promise.all(runs.map((run) => wholeViewOf(context, run)));
}

export interface Page {
  afterId: number;
  limit: number;
}

export async function runEvents(context: EngineContext, ref: string, page: Page): Promise<PawlEvent[]> {
  return context.store.events.ofRun((await findRun(context, ref)).id, page.afterId, page.limit);
}

/** A follower that has caught up gets its next page no sooner, so that a run is not slowed by being watched. */
const GATHER_MS = 100;

/** Waits up to `waitMs` for there to be something after `afterId`. */
export async function runLog(
  context: EngineContext,
  ref: string,
  page: Page,
  waitMs: number,
): Promise<LogPage> {
  const { store } = context;
  const { id } = await findRun(context, ref);
  const withNews = (least: number) => async () => {
    const run = await findRun(context, id);
    return run.lastEventId - page.afterId >= least || isFinal(run.state) ? run : undefined;
  };
  const gatherMs = Math.min(waitMs, GATHER_MS);
  const run =
    (await store.until(id, withNews(page.limit), AbortSignal.timeout(gatherMs))) ??
    (await store.until(id, withNews(1), AbortSignal.timeout(waitMs - gatherMs))) ??
    (await findRun(context, id));
  const events = await store.events.ofRun(id, page.afterId, page.limit);
  const standstill = events.length === 0 && !isFinal(run.state) && fullDisk(context.home);
  if (standstill) throw standstill;
  const receipts = await store.events.receipts(
    id,
    events.flatMap((event) => executionOf(event) ?? []),
  );
  const entries = events.map((event) => ({ event, receipt: receipts.get(executionOf(event) ?? '') }));
  return { run: await wholeViewOf(context, run), entries };
}

export function executionOf({ data }: PawlEvent): string | undefined {
  return 'executionId' in data ? data.executionId : undefined;
}

/** With its pull request. Never call it inside a change. */
export async function wholeViewOf(context: EngineContext, run: RunRecord): Promise<Run> {
  const pull = await context.store.pulls.of(run);
  const view = { ...viewOf(context, run), ...(pull && { pullRequest: pullRequestOf(pull) }) };
  return withItemsAtWork(context, view);
}

/** A worklist's record has an item's time and end only once it has looked, which a paused or cancelled one does not. */
async function withItemsAtWork({ store }: EngineContext, view: Run): Promise<Run> {
  if (!view.items || itemsEnded(view) === view.items.total) return view;
  const ended = { ...view.items.ended };
  let { workedMs } = view;
  for (const { runId = '', mends } of await store.items.of(view.id, ['running'])) {
    const child = await store.runs.get(runId);
    if (!child) continue;
    const { state, absorbed } = child;
    const isToBeMerged = absorbed && (state === 'success' || state === 'no-op');
    if (isFinal(state) && !isToBeMerged && !mends) ended[state] = (ended[state] ?? 0) + 1;
    workedMs += await store.runs.ownWorkedMs(child);
  }
  return { ...view, items: { ...view.items, ended }, workedMs };
}

export function viewOf({ home, temporal, temporalUiUrl }: EngineContext, run: RunRecord): Run {
  const { id, loop, state, reason, maxTurns, scripted, spec, position, health, workedMs, workspace } = run;
  const path = `/namespaces/${encodeURIComponent(temporal.options.namespace)}/workflows/${encodeURIComponent(id)}`;
  return {
    id,
    loop,
    state,
    reason: (!isFinal(state) && fullDisk(home)?.message) || reason,
    turns: run.turn,
    maxTurns,
    limits: run.limits,
    scripted,
    spec,
    repo: repoOf(run),
    worktree:
      workspace && !run.removed.worktree && !neverArrived(run)
        ? (run.host?.worktree ?? home.worktree(id))
        : null,
    worker: run.host?.name ?? null,
    branch: workspace && !run.removed.branch ? workspace.branch : null,
    base: workspace?.base ?? null,
    checkpoint: position?.commit ?? null,
    changed: position !== null && position.tree !== workspace?.baseTree,
    acceptable: Boolean(workspace?.checkout ?? run.startedFrom),
    accepted:
      run.acceptedAt === undefined
        ? null
        : { at: new Date(run.acceptedAt).toISOString(), how: run.acceptedHow ?? 'accept' },
    usage: hasSpentNothing(run) ? NOTHING_SPENT : run.usage,
    gates: run.gates.map(({ lease: _, ...gate }) => gate),
    confirmation: run.confirmation ? confirmationOf(run.confirmation) : null,
    approval: run.approval && approvalOf(run.approval),
    health,
    pausing: run.pausing,
    steering: run.steering.flatMap(({ text, stage }) => (stage === 'carried' ? [] : text)),
    lineage: run.lineage,
    continues: run.continues?.of ?? null,
    reruns: run.reruns,
    trigger: run.continues?.unasked && run.lineage.length === 0 ? { kind: 'round' } : run.trigger,
    parent: run.parent,
    absorbed: run.absorbed,
    items: run.items,
    candidates: run.candidates?.map(({ start: _, ...candidate }) => candidate),
    deliveries: run.deliveries.map(({ commit: _, ...delivery }) => delivery),
    startedAt: new Date(run.startedAt).toISOString(),
    endedAt: run.endedAt === null ? null : new Date(run.endedAt).toISOString(),
    workedMs: workedMs + (run.itemsWorkedMs ?? 0),
    temporalUrl: temporalUiUrl && temporalUiUrl + path,
  };
}

export function approvalOf({ sessionId: _, given: __, ...approval }: ApprovalRecord): Approval {
  return approval;
}

export function confirmationOf({
  tree: _,
  details: __,
  approved: ___,
  occasion: ____,
  ...shown
}: ConfirmationRecord): Confirmation {
  return shown;
}

/** For what a person says to a run, and for what leaves with its export. Never call it inside a change. */
export async function maskFor(
  context: EngineContext,
  run: RunRecord,
  callerEnv?: Environment,
): Promise<Mask> {
  return maskOfRun(context, run, await context.store.blobs.plan(run.plan), callerEnv);
}

/** Before any turn, only an agent that makes a worklist can have spent. */
function hasSpentNothing({ turn, lineage, items, candidates, usage }: RunRecord): boolean {
  return (
    turn === 0 &&
    lineage.length === 0 &&
    !items &&
    !candidates &&
    usage.costUsd === null &&
    usage.inputTokens === null
  );
}
