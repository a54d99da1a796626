/**
 * Polling many pull requests within a small part of a rate limit.
 *
 * A few are simply read each time, since a 304 is free. With many that is not enough: 304s count against GitHub's
 * limit for a minute, and any push to the repository changes the ETag of every pull request in it. So one list for
 * each repository tells which have changed and another which conflict. What neither shows, as a check that was run again,
 * is read less often the more there are. This memory is only a saving: a process without it reads everything once.
 */

import { LRUCache } from 'lru-cache';
import {
  type Check,
  type Comment,
  type Forge,
  ForgeError,
  type PullRequest,
  type PullRequestState,
} from './forge.ts';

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
const lists = new LRUCache<string, { at: number; entries: Promise<unknown[]> }>({ max: 1000 });

/** A pull request as it stands, for a caller that asks every `everyMs`. Before acting on it for good, as by a merge, ask the forge itself. */
export async function watch(forge: Forge, number: number, everyMs: number): Promise<Sighting> {
  const key = `${forge.address.api} ${forge.address.repository} ${number}`;
  const now = Date.now();
  // A limit is one server's.
  const watched = [...memories.keys()].filter((each) => each.startsWith(`${forge.address.api} `));
  const crowd = Math.max(0, watched.length - FEW);
  const known = memories.get(key);

  const fresh = known?.settled && now - known.readAt < crowd * FULL_READING_MS;
  const listed = fresh && (await openOnes(forge, everyMs)).find((each) => each.number === number);
  const stands =
    known &&
    listed &&
    alike(listed, known.pull) &&
    (known.pull.conflict || !(await conflicting(forge, everyMs)).includes(number));
  const memory = stands ? known : await read(forge, number, known);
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
  return (await openOnes(forge, everyMs)).some((each) => each.number === number);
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

function openOnes(forge: Forge, everyMs: number): Promise<PullRequest[]> {
  return shared(forge, 'open', everyMs / 2, () => forge.listOpen());
}

/** Where the forge will not tell, a full reading still finds a conflict. */
function conflicting(forge: Forge, everyMs: number): Promise<number[]> {
  return shared(forge, 'conflicting', 2 * everyMs, () =>
    forge.listConflicting().catch((error) => (error instanceof ForgeError ? [] : Promise.reject(error))),
  );
}

/** All who ask for a repository's list within `forMs` share one reading. */
function shared<T>({ address }: Forge, name: string, forMs: number, list: () => Promise<T[]>): Promise<T[]> {
  const key = `${address.api} ${address.repository} ${name}`;
  const known = lists.get(key);
  if (known && Date.now() - known.at < forMs) return known.entries as Promise<T[]>;
  const entries = list();
  lists.set(key, { at: Date.now(), entries });
  entries.catch(() => lists.delete(key));
  return entries;
}
