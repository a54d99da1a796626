/** Where each item, candidate or `loop` step of a run stands. The run's own record may be behind, as while it is paused. */
import type { Child, Children } from '../protocol/children.ts';
import { isFinal } from '../protocol/outcomes.ts';
import { oneLine, shortList } from '../protocol/text.ts';
import type { RunRecord } from '../run/record.ts';
import { type ItemRecord, listed } from '../store/items.ts';
import type { EngineContext } from './context.ts';
import { findRun, viewOf } from './runs.ts';

const MOST_LISTED = 1000;
const MAX_REASON_CHARS = 300;
/** The order in which a long list is cut. */
const DULL: Child['state'][] = ['pending', 'success', 'no-op'];

type Row = Pick<Child, 'label' | 'state' | 'reason'> & { run?: RunRecord };

export async function childrenOf(context: EngineContext, ref: string): Promise<Children> {
  const parent = await findRun(context, ref);
  const rows = await rowsOf(context, parent);
  const counts: Children['counts'] = {};
  for (const { state } of rows) counts[state] = (counts[state] ?? 0) + 1;
  const kept = new Set(
    rows.toSorted((a, b) => DULL.indexOf(a.state) - DULL.indexOf(b.state)).slice(0, MOST_LISTED),
  );
  const children = rows
    .filter((row) => kept.has(row))
    .map(({ label, state, reason, run }) => ({
      label: oneLine(label, MAX_REASON_CHARS),
      state,
      reason: oneLine(reason, MAX_REASON_CHARS),
      run: run ? viewOf(context, run) : null,
      inherited: run !== undefined && run.parent !== parent.id,
    }));
  return { counts, children };
}

async function rowsOf({ store }: EngineContext, parent: RunRecord): Promise<Row[]> {
  const own = new Map((await store.runs.list({ parent: parent.id })).map((run) => [run.id, run]));
  const find = async (id?: string) => (id === undefined ? id : (own.get(id) ?? store.runs.get(id)));
  const rows: Row[] = [];
  if (parent.items) {
    const all = await store.items.of(parent.id);
    const { forEach } = await store.blobs.plan(parent.plan);
    for (const item of listed(all)) {
      const run = (await find(item.runId)) ?? (await find(item.continues));
      const [state, reason] = standingOfItem(item, run, { parent, all, separate: forEach?.separate });
      const given = item.mends && `Later items broke its gate ${item.mends.gate}. `;
      rows.push({ label: item.label, state, reason: (given ?? '') + reason, run });
    }
  } else if (parent.candidates) {
    for (const { label, runId, state } of parent.candidates) {
      const run = await find(runId);
      rows.push(run ? rowOf(run, label) : { label, state: state ?? 'pending', reason: '' });
    }
  } else rows.push(...[...own.values()].toReversed().map((run) => rowOf(run)));
  return rows;
}

function rowOf(run: RunRecord, label = run.trigger.key ?? run.id): Row {
  return { label, state: run.state, reason: run.reason, run };
}

function standingOfItem(
  { status, state, heldBack, needs = [], runId }: ItemRecord,
  run: RunRecord | undefined,
  { parent, all, separate }: { parent: RunRecord; all: ItemRecord[]; separate?: boolean },
): [Child['state'], string] {
  const isOver = isFinal(parent.state);
  if (state && heldBack) return [state, `Not started. ${heldBack}`];
  if (state && run?.state === state) return [state, run.reason];
  if (state)
    return [state, state === 'exhausted' ? 'Not started: the budget was spent.' : 'It could not begin.'];
  if (status === 'open' || !run || run.id !== runId) {
    const awaited = needs.flatMap((index) =>
      all[index]?.status === 'ended' ? [] : (all[index]?.label ?? []),
    );
    if (isOver) return ['pending', 'The list ended first.'];
    if (awaited.length > 0) return ['pending', `It waits for ${shortList(awaited, 3)}.`];
    return ['pending', run ? `Its last run ended ${run.state}.` : ''];
  }
  if (separate || (run.state !== 'success' && run.state !== 'no-op')) return [run.state, run.reason];
  return ['unmerged', `It passed on its own, and ${isOver ? 'was not' : 'is yet to be'} merged.`];
}
