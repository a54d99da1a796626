/** What the adapters share. */

import { z } from 'zod';
import type { Comment, Forge, ForgeError, Merging, Person, PullRequest } from './forge.ts';

/** As GitHub and Gitea give one. A deleted account is null. */
export const User = z
  .object({ login: z.string(), id: z.number() })
  .nullish()
  .transform((user): Person => ({ name: user?.login ?? 'ghost', id: user?.id ?? 0 }));

/** For each key, the one with the highest id. */
export function latest<T extends { id: number }>(all: T[], keyOf: (each: T) => string): T[] {
  return [...new Map(all.toSorted((a, b) => a.id - b.id).map((each) => [keyOf(each), each])).values()];
}

/** A refusal's status says little, so the pull request is asked what became of it. */
export function whyNotMerged(pull: PullRequest, head: string, refusal: ForgeError): Merging {
  if (pull.state === 'merged') return { kind: 'merged' };
  return pull.head === head ? { kind: 'refused', reason: refusal.message } : { kind: 'moved' };
}

export function oldestFirst(comments: Comment[]): Comment[] {
  return comments.filter(({ body, verdict }) => body || verdict).sort((a, b) => a.createdAt - b.createdAt);
}

/** Whether someone with write access asks for changes. `reviews` are oldest first, and each one's last verdict stands. */
export async function changesRequested(
  forge: Forge,
  reviews: { author: Person; verdict?: Comment['verdict'] | 'dismissed' }[],
): Promise<boolean> {
  const last = new Map(reviews.filter(({ verdict }) => verdict).map((each) => [each.author.id, each]));
  for (const { author, verdict } of last.values())
    if (verdict === 'changes-requested' && (await forge.canWrite(author))) return true;
  return false;
}
