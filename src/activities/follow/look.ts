/** Turns what a forge says of an open pull request into what `decide` needs. */

import { LRUCache } from 'lru-cache';
import type { Check, Forge } from '../../forges/forge.ts';
import type { Sighting } from '../../forges/watch.ts';
import { oneLine } from '../../protocol/text.ts';
import { undoneAt } from '../../run/pull-request.ts';
import type { FollowPlan } from '../../spec/plan.ts';
import { approves, asksForSomething, byWriters } from './comments.ts';
import { commentKey, type Sight } from './decide.ts';
import type { Subject } from './subject.ts';

/** All the pull requests on one base share these. */
const baseChecks = new LRUCache<string, Check[]>({ max: 1000 });
const WORST_FIRST: Check['state'][] = ['failed', 'pending', 'cancelled', 'passed'];

/** With `fresh`, nothing comes from memory. Call it before acting. */
export async function sightOf(
  subject: Subject,
  forge: Forge,
  { pull, checks, comments }: Sighting,
  { follow, fresh }: { follow: FollowPlan; fresh: boolean },
): Promise<Sight> {
  const known = new Set(subject.pull.handled);
  const unread = comments.filter(
    (each) => follow.reviews && !known.has(commentKey(each.id)) && asksForSomething(each),
  );
  const asking = await byWriters(forge, unread);
  // So that the forge is not asked about their authors again.
  const strangers = unread.filter((each) => !asking.includes(each)).map(({ id }) => commentKey(id));
  if (strangers.length > 0) await subject.change((now) => ({ handled: [...now.handled, ...strangers] }));
  const since = follow.merge && undoneAt(subject.pull);
  const approvals = since ? comments.filter((each) => each.createdAt >= since && approves(each)) : [];

  const shared = async (what: string, ttl: number, read: () => Promise<Check[]>) => {
    const key = `${forge.address.api} ${forge.address.repository} ${what}`;
    const found = fresh ? undefined : baseChecks.get(key);
    if (found) return found;
    const anew = await read();
    baseChecks.set(key, anew, { ttl });
    return anew;
  };
  const asksBase = checks.some(({ state }) => state === 'failed') || (follow.merge && checks.length === 0);
  const { base } = subject.run.workspace;
  const onTip = async () => {
    const tip = await forge.tip(pull.base);
    return tip ? forge.checks(tip, pull.base) : [];
  };
  const onBase = asksBase ? await shared(pull.base, follow.everyMs, onTip) : [];
  const atStart = asksBase
    ? await shared(base, 30 * follow.everyMs, () => forge.checks(base, pull.base))
    : [];
  const stateIn = (all: Check[], name: string) =>
    WORST_FIRST.find((state) => all.some((check) => check.name === name && check.state === state));

  return {
    head: pull.head,
    gated: pull.head === subject.run.position?.commit,
    draft: pull.draft,
    conflict: pull.conflict,
    reviewsAllow: pull.reviewsAllow,
    checks: checks.map(({ name, state }) => ({
      name: nameOf(subject, name),
      state,
      onBase: stateIn(onBase, name),
      atStart: stateIn(atStart, name),
    })),
    baseHasChecks: onBase.length + atStart.length > 0,
    comments: asking.map(({ id }) => id),
    undone: since !== undefined && (await byWriters(forge, approvals)).length === 0,
  };
}

/** A check's name, as it may be stored and shown. */
export function nameOf(subject: Subject, name: string): string {
  return oneLine(subject.mask(name), 200);
}
