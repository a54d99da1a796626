/** The `deliver` key: its rules, and its part of the plan. */

import type * as z from 'zod';
import { quote } from '../diagnostics.ts';
import { uniqueNames } from '../names.ts';
import type { DeliveryPlan, FollowPlan } from '../plan.ts';
import type { SpecDraft } from '../read/draft.ts';
import type { Path } from '../read/tree.ts';
import { followSchema, GIT_DELIVERIES } from '../schema/delivery.ts';
import type { Spec } from '../schema/spec.ts';

export function checkDeliveries(draft: SpecDraft): void {
  if (draft.spec.workspace?.repo !== 'none') return;
  for (const [index, delivery] of (draft.spec.deliver ?? []).entries()) {
    const [kind] = typeof delivery === 'string' ? [delivery] : Object.keys(delivery ?? {});
    if (kind === undefined || !Object.hasOwn(GIT_DELIVERIES, kind)) continue;
    draft.errorAtKey(['deliver', index], {
      message: `${quote(kind)} needs a repository, and \`workspace.repo\` is \`none\`.`,
      hint: 'Name a repository, or deliver with `run`.',
    });
  }
}

export function deliveryTemplates(draft: SpecDraft): { path: Path; text: string | undefined }[] {
  return (draft.spec.deliver ?? []).flatMap((delivery, index) => {
    if (typeof delivery !== 'object') return [];
    const at = (kind: string, key: string, text?: string) => ({ path: ['deliver', index, kind, key], text });
    if ('push' in delivery) return [at('push', 'branch', delivery.push?.branch)];
    if ('merge' in delivery) return [at('merge', 'into', delivery.merge?.into)];
    if (!('pullRequest' in delivery)) return [];
    return (['base', 'title'] as const).map((key) => at('pullRequest', key, delivery.pullRequest?.[key]));
  });
}

export function planDeliveries(deliveries: Spec['deliver']): DeliveryPlan[] {
  const unique = uniqueNames([]);
  const named = <Kind extends string>(kind: Kind) => ({ kind, name: unique(kind) });
  return deliveries.map((delivery): DeliveryPlan => {
    if (typeof delivery === 'string')
      return { ...named(delivery), ...GIT_DELIVERIES[delivery].parse({}) } as DeliveryPlan;
    if ('pullRequest' in delivery) {
      const { follow: _, merge: __, ...rest } = delivery.pullRequest;
      const follow = planFollow(delivery.pullRequest);
      return { ...named('pullRequest'), ...rest, ...(follow && { follow }) };
    }
    if ('push' in delivery) return { ...named('push'), ...delivery.push };
    if ('merge' in delivery) return { ...named('merge'), ...delivery.merge };
    return { ...named('run'), run: delivery.run, timeoutMs: delivery.timeout };
  });
}

function planFollow({ follow, merge }: z.output<typeof GIT_DELIVERIES.pullRequest>): FollowPlan | undefined {
  if (!follow && !merge) return undefined;
  const on = follow === true;
  const written =
    typeof follow === 'object' ? follow : followSchema.parse({ checks: on, reviews: on, conflicts: on });
  const { every: everyMs, for: forMs, ...rest } = written;
  return { ...rest, everyMs, forMs, ...(merge && { merge }) };
}
