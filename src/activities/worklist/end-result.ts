/** Checks what the items made together, and gives one that no longer passes back to its agent, once in a run. */
import { PawlError } from '../../protocol/errors.ts';
import { oneLine, plural } from '../../protocol/text.ts';
import type { ItemRecord } from '../../store/items.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { checkAside } from '../gates/aside.ts';
import { endedWell } from '../run/children.ts';
import { itemRounds } from './checks.ts';
import type { Worklist } from './worklist.ts';

export type EndResult =
  | { kind: 'nothing-new' }
  | { kind: 'given-back' }
  | { kind: 'fails'; state: 'stalled' | 'failed'; reason: string };

/** For when every item has ended. */
export async function checkEndResult(attempt: Attempt, list: Worklist): Promise<EndResult> {
  const { run, services, shellEnv, signal, journal } = attempt;
  const items = await list.items();
  const mends = items.flatMap((item) => item.mends ?? []);
  // That item is known to be broken, and a rerun takes it up again.
  if (items.some((item) => item.mends && !endedWell(item.state))) return { kind: 'nothing-new' };

  const { commit, tree } = list.tip;
  // Going on from the last broken item keeps many of them from costing a pass over the list each.
  const wanted = { commit, tree, trusting: true, after: mends.at(-1)?.index };
  const rounds = itemRounds(services, run, shellEnv, wanted);
  const aside = { name: `end-${run.id}`, commit, tree, shellEnv, signal };
  let count = 0;
  let broken: { item: ItemRecord; gate: string; summary: string } | undefined;
  try {
    for await (const { round, check } of checkAside(services, rounds, aside)) {
      count++;
      if (check.status !== 'failed') continue;
      broken = { item: round.item, ...check };
      break;
    }
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    return {
      kind: 'fails',
      state: 'failed',
      reason: `The end result could not be checked: ${error.message}`,
    };
  }
  if (!broken) {
    if (count > 0)
      journal.notice('info', `The end result passes ${plural(count, 'check')} of earlier items.`);
    return { kind: 'nothing-new' };
  }

  const { item, gate, summary } = broken;
  const index = item.mends?.index ?? item.index;
  const what = `With the work of later items, the item ${oneLine(item.label, 120)} fails its gate ${gate} (${summary}).`;
  if (mends.some((each) => each.index === index && each.by === run.id)) {
    const next = `It was given back once already. \`pawl rerun ${run.id}\` gives it back again.`;
    return { kind: 'fails', state: 'stalled', reason: `${what} ${next}` };
  }
  journal.notice('warning', `${what} It goes back to its agent.`);
  const { value, label } = item;
  await list.save({ index: items.length, value, label, status: 'open', mends: { index, gate, by: run.id } });
  return { kind: 'given-back' };
}
