import type { FinalState } from '../../protocol/outcomes.ts';
import type { RunOrder } from '../../protocol/workflow.ts';
import type { RunTransaction } from '../../store/store.ts';

/** In the transaction that ends a run: frees its event's key, and queues the loops that run `after` it. */
export async function passOn({ run, inbox, loops, blobs }: RunTransaction, state: FinalState): Promise<void> {
  if (run.parent !== null) return;
  if (run.trigger.kind !== 'manual') await inbox.mark(run.id, 'done');
  const all = await loops.list();
  const registered = all.some(({ name, spec }) => name === run.loop && spec === run.spec);
  for (const { name, plan, branch, repository, after } of all) {
    // Another repository may have a loop of the same name.
    if (after !== run.loop || !(registered || repository === run.workspace?.repository)) continue;
    if (!(await blobs.plan(plan)).trigger?.after?.states.includes(state)) continue;
    const order: RunOrder = { trigger: { kind: 'after', key: run.id }, branch };
    await inbox.add(name, { id: `after ${run.id}`, order: await blobs.put(order) });
  }
}
