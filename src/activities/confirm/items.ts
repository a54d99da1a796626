/** A worklist has no pass of its own to confirm. It shows those of its items as one. */

import type { Confirmation } from '../../protocol/confirmation.ts';
import type { Position } from '../../protocol/workflow.ts';
import type { ConfirmationRecord } from '../../run/record.ts';
import type { ItemRecord } from '../../store/items.ts';
import type { RunScope } from '../attempt/scope.ts';

const WORST_FIRST = ['doubted', 'accepted', 'confirmed'] as const;
const MOST = 100;

export async function confirmationOfItems(
  { services }: RunScope,
  items: ItemRecord[],
  { commit, tree }: Position,
): Promise<ConfirmationRecord | undefined> {
  const all: Confirmation[] = [];
  for (const { state, runId } of items) {
    const counts = runId && (state === 'success' || state === 'blocked');
    const { confirmation } = (counts && (await services.store.runs.get(runId))) || {};
    if (confirmation && (state === 'success' || confirmation.status === 'doubted')) all.push(confirmation);
  }
  const status = WORST_FIRST.find((each) => all.some((confirmation) => confirmation.status === each));
  if (!status) return undefined;
  const distinct = <T>(lists: T[][], key: (each: T) => string) =>
    [...new Map(lists.flat().map((each) => [key(each), each])).values()].slice(0, MOST);
  // Open doubts come first, so that the limit hides none of them behind settled ones.
  all.sort((a, b) => Number(b.status === 'doubted') - Number(a.status === 'doubted'));
  return {
    checkpoint: commit,
    tree,
    status,
    changedChecks: distinct(
      all.map(({ changedChecks }) => changedChecks),
      ({ path }) => path,
    ),
    doubts: distinct(
      all.map(({ doubts }) => doubts),
      ({ id }) => id,
    ),
    notChecked: distinct(
      all.map(({ notChecked }) => notChecked),
      String,
    ),
    cleanCheckout: all.every(({ cleanCheckout }) => cleanCheckout),
    durationMs: all.reduce((sum, { durationMs }) => sum + durationMs, 0),
  };
}
