/** Adds runs up by loop, counting nothing twice: a rerun inherits spend and turns, and a parent holds its children's spend. */
import { NO_USAGE, subtractUsage, sumUsage } from '../protocol/outcomes.ts';
import type { LoopStats } from '../protocol/stats.ts';
import type { Restart } from '../protocol/workflow.ts';
import { type RunRecord, winnerOf } from '../run/record.ts';
import { filesBetween, repositoryOf } from './changes.ts';
import type { EngineContext } from './context.ts';

type Lines = LoopStats['lines'];

/** The lines between two commits never change, and each count costs a git process. */
const measured = new Map<string, Lines>();
const MAX_MEASURED = 50_000;

/** `sinceMs` counts back from now, to the start of a run. */
export interface StatsFilter {
  loop?: string;
  sinceMs?: number;
}

/** Runs by their parent's id. Those under null fit the filter. */
export type ByParent = Map<string | null, RunRecord[]>;

export async function runsByParent(context: EngineContext, filter: StatsFilter): Promise<ByParent> {
  const since = filter.sinceMs === undefined ? 0 : Date.now() - filter.sinceMs;
  const all = await context.store.runs.startedSince(since);
  const children: ByParent = new Map();
  for (const run of all) {
    if (run.parent === null && filter.loop !== undefined && run.loop !== filter.loop) continue;
    if (!children.has(run.parent)) children.set(run.parent, []);
    children.get(run.parent)?.push(run);
  }
  return children;
}

/** By name. */
export async function loopStats(context: EngineContext, filter: StatsFilter) {
  const children = await runsByParent(context, filter);
  const loops = new Map<string, LoopStats>();
  for (const run of children.get(null) ?? []) {
    const stats = loops.get(run.loop) ?? blank(run.loop);
    loops.set(run.loop, stats);
    const turnsBefore = stats.turns;
    await addWork(context, stats, run, children, { lines: false, accepted: false });
    stats.runs += 1;
    stats.states[run.state] = (stats.states[run.state] ?? 0) + 1;
    stats.usage = sumUsage([stats.usage, subtractUsage(run.usage, run.inherited)]);
    if (stats.turns > turnsBefore && run.usage.costUsd === null) stats.unpriced += 1;
    if (run.scripted) stats.scripted += 1;
  }
  for (const stats of loops.values()) {
    const { costUsd } = stats.usage;
    if (costUsd !== null && stats.accepted > 0)
      stats.costPerAcceptedUsd = Math.round((costUsd / stats.accepted) * 1e6) / 1e6;
  }
  return [...loops.values()].sort((a, b) => a.loop.localeCompare(b.loop));
}

/** `counted` says what a run above this one has counted already, since a child's commits become its parent's. */
async function addWork(
  context: EngineContext,
  stats: LoopStats,
  run: RunRecord,
  children: ByParent,
  counted: { lines: boolean; accepted: boolean },
): Promise<void> {
  const { workspace, position } = run;
  const start = await startOf(context, run);
  const changed = Boolean(workspace && position && position.tree !== workspace.baseTree);
  const accepted = changed && (await isAccepted(context, run));
  // The turns of a race's winner are counted with its own run.
  const winner = await context.store.runs.get(winnerOf(run)?.runId ?? '');
  stats.turns += Math.max(0, run.turn - Math.max(start.turns, winner?.turn ?? 0));
  if (changed && !counted.lines) {
    const written = await linesSince(context, run, start.commit);
    if (written) add(stats.lines, written);
    else stats.unmeasured += 1;
  }
  if (accepted && !counted.accepted) {
    stats.accepted += 1;
    add(stats.acceptedLines, await linesSince(context, run, workspace?.base));
  }
  const below = { lines: counted.lines || changed, accepted: counted.accepted || accepted };
  for (const child of children.get(run.id) ?? []) await addWork(context, stats, child, children, below);
}

/** A pull request counts once it is merged, and for the run that opened it. */
export async function isAccepted({ store }: EngineContext, run: RunRecord): Promise<boolean> {
  const done = run.deliveries.filter(({ status }) => status === 'done');
  const pull = await store.pulls.of(run);
  const taken = run.acceptedAt !== undefined || done.some(({ name }) => !pull || name.startsWith('merge'));
  return pull?.state === 'merged' ? pull.runId === run.id : taken;
}

/** The commit that a run's own work starts from, and the turns that were over by then. */
async function startOf({ store }: EngineContext, { id, restart, workspace, continues, lineage }: RunRecord) {
  const first = continues && lineage.length === 0 ? (await store.steps.atSerial(id, 0))?.outcome : undefined;
  if (first?.kind === 'caught-up') return { commit: first.position.commit, turns: 0 };
  if (restart === undefined) return { commit: workspace?.base, turns: 0 };
  const { state, outcome } = await store.blobs.get<Restart>(restart);
  const { commit } = (outcome && 'position' in outcome && outcome.position) || state.position;
  return { commit, turns: state.turn - (state.next.kind === 'step' && !outcome ? 1 : 0) };
}

async function linesSince(context: EngineContext, run: RunRecord, from?: string) {
  const { position } = run;
  if (!position || !from || !repositoryOf(context, run)) return undefined;
  const key = `${from}..${position.commit}`;
  if (measured.has(key)) return measured.get(key);
  const files = await filesBetween(context, run, from, position.commit).catch(() => undefined);
  if (!files) return undefined;
  const lines = { added: 0, removed: 0 };
  for (const { added, removed } of files) add(lines, { added: added ?? 0, removed: removed ?? 0 });
  if (measured.size >= MAX_MEASURED) measured.clear();
  measured.set(key, lines);
  return lines;
}

function add(sum: Lines, more: Lines | undefined): void {
  sum.added += more?.added ?? 0;
  sum.removed += more?.removed ?? 0;
}

function blank(loop: string): LoopStats {
  return {
    loop,
    runs: 0,
    states: {},
    turns: 0,
    usage: NO_USAGE,
    accepted: 0,
    costPerAcceptedUsd: null,
    lines: { added: 0, removed: 0 },
    acceptedLines: { added: 0, removed: 0 },
    unpriced: 0,
    unmeasured: 0,
    scripted: 0,
  };
}
