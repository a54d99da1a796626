import { isDeepStrictEqual } from 'node:util';
import type { DeliveryPlan, Plan } from '../../spec/plan.ts';
import type { RunRecord } from '../../store/runs.ts';

/** A name such as `run` only says where in the list it stands, so a corrected spec can give it to another. */
function effectOf(delivery: DeliveryPlan | undefined) {
  return { ...delivery, name: null, timeoutMs: null };
}

/** For a rerun. What was delivered is not delivered again, and a pull request keeps its branch. */
export function inheritDeliveries(run: RunRecord, first: RunRecord, plan: Plan, before: Plan): void {
  const done = new Map([...first.deliveries.entries()].filter(([, { status }]) => status === 'done'));
  run.deliveries = run.deliveries.map((own, index) => {
    for (const [was, entry] of done)
      if (isDeepStrictEqual(effectOf(before.deliver[was]), effectOf(plan.deliver[index])) && done.delete(was))
        return { ...entry, name: own.name };
    return own;
  });
  const began = first.deliveries.some(({ status }) => status !== 'pending');
  run.pushesAs = first.pushesAs ?? (began ? first.workspace?.branch : undefined);
}
