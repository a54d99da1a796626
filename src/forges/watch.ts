/**
 * Polling many pull requests within a small part of a rate limit.
 *
 * A few are simply read each time, since a 304 is free. With many that is not enough: 304s count against GitHub's
 * limit for a minute, and any push to the repository changes the ETag of every pull request in it. So one list for
 * each repository tells which have changed, and what a list does not show, a conflict or a check that was run again,
 * is read less often the more there are. This memory is only a saving: a process without it reads everything once.
 */

import { LRUCache } from 'lru-cache';
import type { Check, Comment, Forge, PullRequest, PullRequestState } from './forge.ts';

export interface Sighting {
  pull: PullRequestState;
  /** On its head. None once it is merged or closed. */
  checks: Check[];
  comments: Comment[];
}

/** So many are read in full at every poll. */
const FEW = 5;
/** Each one more adds this to the time between full readings, which keeps those at about 200 an hour. */
const FULL_READING_MS = 18_000;
/** And this to the time between readings of checks that have ended. */
const CHECKS_READING_MS = 3000;
/** How long after a push a commit without checks may still get some. */
const CHECKS_START_MS = 10 * 60_000;

interface Memory extends Sighting {
  readAt: number;
  checkedAt: number;
  headSeenAt: number;
  /** Read twice alike. Times are in whole seconds, so a first reading can miss a comment of the same second. */
  settled: boolean;
}

const memories = new LRUCache<string, Memory>({
  max: 5000,
  maxSize: 32 * 2 ** 20,
  sizeCalculation: (memory) => JSON.stringify(memory).length,
});
const lists = new LRUCache<string, { at: number; pulls: Promise<PullRequest[]> }>({ max: 500 });

/** A pull request as it stands, for a caller that asks every `everyMs`. Before acting on it for good, as by a merge, ask the forge itself. */
export async function watch(forge: Forge, number: number, everyMs: number): Promise<Sighting> {
  const repository = `${forge.address.api} ${forge.address.repository}`;
  const key = `${repository} ${number}`;
  const now = Date.now();
  // A limit is one server's.
  const watched = [...memories.keys()].filter((each) => each.startsWith(`${forge.address.api} `));
  const crowd = Math.max(0, watched.length - FEW);
  const known = memories.get(key);

  const fresh = known?.settled && now - known.readAt < crowd * FULL_READING_MS;
  const listed = fresh && (await listOf(forge, repository, everyMs)).find((each) => each.number === number);
  const memory = known && listed && alike(listed, known.pull) ? known : await read(forge, number, known);
  const { pull, comments } = memory;
  if (pull.state !== 'open') {
    memories.delete(key);
    return { pull, checks: [], comments };
  }

  const awaited =
    memory.checks.some(({ state }) => state === 'pending') || now - memory.headSeenAt < CHECKS_START_MS;
  const due = memory !== known || now - memory.checkedAt >= (crowd * CHECKS_READING_MS) / (awaited ? 3 : 1);
  const checks = due ? await forge.checks(pull.head, pull.branch) : memory.checks;
  // Checks are among the rules that allow a merge, so a change in them is a reason to read the rest again.
  const settled = memory.settled && JSON.stringify(checks) === JSON.stringify(memory.checks);
  const checkedAt = due ? now : memory.checkedAt;
  memories.set(key, { ...memory, checks, settled, checkedAt }, { ttl: 3 * everyMs + 60_000 });
  return { pull, checks, comments };
}

/** Whether it is still open, for a caller that wants no more. One request serves a whole repository. */
export async function isListed(forge: Forge, number: number, everyMs: number): Promise<boolean> {
  const pulls = await listOf(forge, `${forge.address.api} ${forge.address.repository}`, everyMs);
  return pulls.some((each) => each.number === number);
}

async function read(forge: Forge, number: number, known?: Memory): Promise<Memory> {
  const now = Date.now();
  const pull = await forge.state(number);
  const sameHead = known?.pull.head === pull.head;
  // A forge starts to look for a conflict when it is asked, and has the answer by the next poll.
  const asksAgain = pull.conflict === undefined && known?.pull.conflict !== undefined;
  return {
    pull,
    comments: await forge.comments(number),
    checks: sameHead ? known.checks : [],
    readAt: now,
    checkedAt: 0,
    headSeenAt: sameHead ? known.headSeenAt : now,
    settled: sameHead && alike(pull, known.pull) && !asksAgain,
  };
}

function alike(a: PullRequest, b: PullRequest): boolean {
  return a.updatedAt === b.updatedAt && a.head === b.head && a.base === b.base;
}

/** All who poll in the same half of a period share one request. */
function listOf(forge: Forge, repository: string, everyMs: number): Promise<PullRequest[]> {
  const known = lists.get(repository);
  if (known && Date.now() - known.at < everyMs / 2) return known.pulls;
  const pulls = forge.listOpen();
  lists.set(repository, { at: Date.now(), pulls });
  pulls.catch(() => lists.delete(repository));
  return pulls;
}
