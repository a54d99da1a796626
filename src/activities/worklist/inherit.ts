import { tallyOf } from '../../store/items.ts';
import type { RunRecord } from '../../store/runs.ts';
import type { RunChange } from '../../store/store.ts';
import { endedWell } from '../run/children.ts';

/** Opens again the items of `first` that did not end well. With `recheck`, all that was not delivered is checked anew. */
export async function inheritItems(
  { run, items }: RunChange,
  first: RunRecord,
  recheck: boolean,
): Promise<void> {
  if (!first.items) return;
  const list = (await items.of(first.id)).map((item) => {
    // Without a tip the items were separate, and a success has been delivered.
    const stays = recheck ? item.state === 'success' && !first.tip : endedWell(item.state);
    return stays ? item : { ...item, status: 'open' as const, state: undefined };
  });
  await items.save(run.id, list);
  run.items = tallyOf(list);
  if (!recheck) Object.assign(run, { tip: first.tip, gates: first.gates });
}
