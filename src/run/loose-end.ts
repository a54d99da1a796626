/** What an ended run leaves for a person to do. Pure: the store keeps a row for each, for the inbox. */
import { needsVouching } from '../protocol/confirmation-words.ts';
import { digestOf } from '../protocol/digest.ts';
import type { RunRecord } from './record.ts';

export type LooseEnd = 'doubt' | 'blocked' | 'success';

/** A loop among the steps, or a candidate, is its parent's business. An item stands for itself. */
export function standsAlone({ parent, item, candidate }: RunRecord): boolean {
  return parent === null || (item !== undefined && !candidate);
}

export function looseEndOf(run: RunRecord): LooseEnd | undefined {
  const { state, endedAt, refused, acceptedAt, items, absorbed, deliveries, workspace, position } = run;
  if (endedAt === null || refused || acceptedAt !== undefined || !standsAlone(run)) return undefined;
  if (state === 'success') {
    const isTaken = absorbed || deliveries.some(({ status }) => status === 'done');
    return position && position.tree !== workspace?.baseTree && !isTaken ? 'success' : undefined;
  }
  // A worklist's blocked items speak for it.
  if (isTakenOver(run) || (items?.ended.blocked && !run.itemConflict)) return undefined;
  if (needsVouching(run)) return 'doubt';
  return state === 'blocked' ? 'blocked' : undefined;
}

/** A rerun has started on its work. */
export function isTakenOver({ successor, reruns }: RunRecord): boolean {
  return successor !== undefined && reruns.includes(successor.id);
}

/** It got past whatever blocked earlier runs of its task. */
export function gotThrough(run: RunRecord): boolean {
  return (run.state === 'success' || run.state === 'no-op') && !run.refused && standsAlone(run);
}

/** Runs with the same task repeat one another. A continuation's is the work that it goes on from. `item` may be empty. */
export function taskOf(run: RunRecord): { task: string; item: string } {
  const { workspace, loop, spec, inputs, item, continues } = run;
  const short = (value: unknown) => digestOf(JSON.stringify(value)).slice(-16);
  return {
    task: short([workspace?.checkout ?? workspace?.repository, loop, spec, inputs, continues?.kin[0]]),
    item: item === undefined ? '' : short(item),
  };
}
