/** What the adapters share about reviews. */

import type { Comment, Forge, Person } from './forge.ts';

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
