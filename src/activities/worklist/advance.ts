/**
 * Moves a worklist on: notes the items that have ended, merges those whose turn it is, and orders
 * more. All that it knows is in the store, so it may be called at any time, and again.
 */

import type { FinalState } from '../../protocol/outcomes.ts';
import { plural, shortList } from '../../protocol/text.ts';
import type { Position, Result } from '../../protocol/workflow.ts';
import { type ItemRecord, listed, tallyOf } from '../../store/items.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { Budgets } from '../attempt/budgets.ts';
import type { RunScope } from '../attempt/scope.ts';
import { confirmationOfItems } from '../confirm/items.ts';
import { endedWell } from '../run/children.ts';
import { ensureWorkspace } from '../workspace/setup.ts';
import { checkEndResult, type EndResult } from './checks.ts';
import { storeList } from './list.ts';
import { Worklist } from './worklist.ts';

const WORST_FIRST = ['failed', 'blocked', 'exhausted', 'stalled', 'cancelled', 'success', 'no-op'] as const;
const MOST_NAMED = 10;

export async function advanceItems(attempt: Attempt): Promise<Result> {
  const { plan, run } = attempt;
  if (!plan.forEach) throw new Error('The plan has no forEach.');
  const obstacle =
    (await ensureWorkspace(attempt)) ?? (run.items ? undefined : await storeList(attempt, plan.forEach));
  if (obstacle) return obstacle;

  // stop.maxDuration is for each item, so a long list must not use it up.
  return attempt.clock.pausedFor(advance(attempt, new Worklist(attempt, plan.forEach)));
}

async function advance(attempt: Attempt, list: Worklist): Promise<Result> {
  const { workspace, state } = attempt;
  await attempt.readCaps();
  await list.collect();
  let endResult: EndResult | undefined;
  do {
    do await list.merge();
    while (await list.startNext());
    const isOver = (await list.items(['open', 'running', 'passed'], 1)).length === 0;
    endResult = isOver && !attempt.plan.forEach?.separate ? await checkEndResult(attempt, list) : undefined;
  } while (endResult?.kind === 'given-back');

  const position = { commit: list.tip.commit, tree: list.tip.tree, files: state.position.files };
  await workspace.enter(position, null, state.position.commit);
  attempt.finishing.push({ kind: 'moved', position });
  const running = await list.items(['running']);
  if (running.length === 0) return conclude(attempt, await list.items(), position, endResult);
  const children = [];
  for (const { start } of running)
    if (start && !(await attempt.services.store.runs.get(start.id))) children.push(start);
  return { kind: 'delegated', children, position };
}

async function conclude(
  attempt: Attempt,
  all: ItemRecord[],
  position: Position,
  endResult: EndResult | undefined,
): Promise<Result> {
  const items = listed(all);
  const confirmation = await confirmationOfItems(attempt, all, position);
  attempt.finishing.push({ kind: 'itemsCounted', items: tallyOf(all) }, { kind: 'confirmed', confirmation });
  const count = (state: FinalState) => items.filter((item) => item.state === state).length;
  const states = WORST_FIRST.filter((state) => count(state) > 0);
  const [worst] = states;
  if (!worst)
    return {
      kind: 'over',
      state: 'no-op',
      reason: 'The list is empty, so there was nothing to do and no agent ran.',
    };
  if (items.some(({ state }) => !state)) throw new Error('An item has neither ended nor a run.');
  const headline = `${plural(items.length, 'item')}: ${states
    .toReversed()
    .map((state) => `${count(state)} ${state}`)
    .join(', ')}.${await putOff(attempt, items)}`;
  const failure = endResult?.kind === 'fails' ? endResult : undefined;
  if (worst === 'success' && !failure) return { kind: 'items-passed', reason: headline, position };
  const bad = states.flatMap((state) =>
    endedWell(state) ? [] : items.filter((item) => item.state === state),
  );
  const lines = bad.slice(0, MOST_NAMED).map(({ label, state, runId, mends, heldBack }) => {
    if (heldBack) return `${state}: ${label} (not started). ${heldBack}`;
    const why = mends ? `. Later items broke its gate ${mends.gate}, and it was not mended.` : '';
    return `${state}: ${label} (${runId ?? 'not started'})${why}`;
  });
  if (bad.length > MOST_NAMED) lines.push(`and ${bad.length - MOST_NAMED} more`);
  const why = count('exhausted') > 0 ? await budgetSpent(attempt, items) : '';
  return {
    kind: 'over',
    state: worst === 'success' ? (failure?.state ?? 'failed') : worst,
    reason: attempt.brief([...(failure ? [failure.reason] : []), headline + why, ...lines].join('\n')),
    position,
  };
}

/** The budget that they share, or else the first item's own. */
async function budgetSpent(
  { budgets, usage, plan, services }: Attempt,
  items: ItemRecord[],
): Promise<string> {
  const shared = budgets.spent(usage);
  if (shared)
    return ` ${shared.budget === 'shared' ? shared.sentence : `The budget for all of them is spent (stop.${shared.budget}).`}`;
  for (const { state, runId } of items) {
    const child = state === 'exhausted' && runId ? await services.store.runs.get(runId) : undefined;
    const own = child && new Budgets(child, plan).spent(child.usage);
    if (own) return ` ${runId}: ${own.sentence}`;
  }
  return '';
}

/** An item that met `maxOpen` is a no-op, but unlike other no-ops its work is still to do. */
async function putOff({ plan, services }: RunScope, items: ItemRecord[]): Promise<string> {
  if (!plan.forEach?.separate) return '';
  const ids: string[] = [];
  for (const { state, runId } of items)
    if (state === 'no-op' && runId && (await services.store.runs.get(runId))?.refused) ids.push(runId);
  if (ids.length === 0) return '';
  return ` ${plural(ids.length, 'item')} did not start (pullRequest.maxOpen): ${shortList(ids, 3)}. \`pawl rerun\` starts each.`;
}
