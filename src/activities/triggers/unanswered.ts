/** Keeps a triggered loop from paying to ask again what nobody has answered. */
import { isDeepStrictEqual } from 'node:util';
import { needsVouching } from '../../protocol/confirmation-words.ts';
import { asksAPerson } from '../../protocol/outcomes.ts';
import { oneLine, shellWord } from '../../protocol/text.ts';
import type { Refusal } from '../../protocol/workflow.ts';
import { standsAlone } from '../../run/loose-end.ts';
import type { RunRecord, StartedRun } from '../../run/record.ts';
import type { Plan } from '../../spec/plan.ts';
import { DAY_MS } from '../../store/history.ts';
import type { Services } from '../services.ts';

/** Pawl cannot see what changes outside the repository, so a question holds its loop for no longer. */
const HOLDS_FOR_MS = 7 * DAY_MS;

/** A worklist may have new items, so it is each item that is refused. */
export async function unansweredRefusal(
  { store }: Services,
  run: StartedRun,
  plan: Plan,
  parent: RunRecord | undefined,
): Promise<Refusal | undefined> {
  const top = parent ?? run;
  if (['manual', 'parent'].includes(top.trigger.kind) || plan.forEach || !standsAlone(run)) return undefined;
  const asked = await store.looseEnds.blockedLike(run);
  if (!asked?.endedAt || Date.now() - asked.endedAt > HOLDS_FOR_MS) return undefined;
  if (!(asksAPerson(asked.reason) || asked.reason.startsWith('Nobody answered') || needsVouching(asked)))
    return undefined;
  const { repository } = run.workspace;
  const keyOf = ({ trigger }: RunRecord) => (trigger.kind === 'after' ? undefined : trigger.key);
  const given = (each: RunRecord) => [each.plan, each.workspace?.baseTree, each.inputs, each.item];
  const toldAt = [
    (await store.loops.get(top.loop))?.resumedAt,
    await store.memories.lastAddedByHand(repository, run.loop),
  ];
  const isSame =
    isDeepStrictEqual(given(run), given(asked)) &&
    // A rerun has no key of its own.
    (keyOf(asked) === undefined || keyOf(asked) === keyOf(run)) &&
    toldAt.every((time = 0) => time < asked.startedAt);
  if (!isSame) return undefined;
  const rerun = `pawl rerun ${(asked.absorbed && asked.parent) || asked.id}`;
  return {
    state: 'blocked',
    reason:
      `${asked.id} still waits for a person, and nothing has changed since, so no agent ran. ` +
      `\`${rerun}\` goes on with it, and \`pawl loops trigger ${shellWord(top.loop)}\` starts afresh. ` +
      oneLine(asked.reason, 400),
  };
}
