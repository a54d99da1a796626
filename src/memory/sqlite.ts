/** Memory in Pawl's own store, found through its full-text index. The store may also be PostgreSQL. */
import type { Backend } from './memory.ts';
import { COMMON, matchScores, termsOf } from './ranking.ts';
import { memoryOn, newestFirst } from './shelf.ts';

/** No entry holds all of many terms, and finding that out is slow. */
const MAX_JOINED_TERMS = 5;

export const sqlite: Backend = ({ store: { memories }, repository, loop }) => {
  /** Asks for each owner whose entries are seen. */
  async function each<T>(ask: (owner: string | null) => Promise<T>): Promise<T[]> {
    const owners = loop === undefined ? await memories.owners(repository) : [loop, null];
    return Promise.all(owners.map(ask));
  }

  /** For each term. Only some holders of a common one are read, so those that hold all the common ones are sought too. */
  async function holders(owner: string | null, terms: string[]): Promise<number[][]> {
    // Most repositories share nothing, and most loops know nothing at first.
    if ((await memories.first(repository, owner, 'time', 1)).length === 0) return [];
    const singly = terms.map((term) => [term]);
    const found = await memories.holding(repository, owner, singly, COMMON);
    const isCommon = (index: number) => found[index]?.length === COMMON;
    const common = terms.filter((_, index) => isCommon(index));
    if (common.length < 2 || common.length > MAX_JOINED_TERMS) return found;
    const [withAll = []] = await memories.holding(repository, owner, [common], COMMON);
    return found.map((seqs, index) => (isCommon(index) ? [...new Set([...seqs, ...withAll])] : seqs));
  }

  const count = (owner: string | null) => memories.count(repository, owner);
  const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);

  return memoryOn(
    {
      location: null,
      get: (id) => memories.get(repository, id),
      put: (entries) =>
        memories.put(
          repository,
          entries.map((entry) => ({ entry, terms: termsOf(entry.text) })),
        ),
      forget: ({ id }) => memories.remove(id),
      ofRun: (run) => memories.ofRun(run),
      dropExpired: () => memories.removeExpired(),
      status: async () => ({ entries: sum(await each(count)) }),

      async matching(terms, limit) {
        const found = await each((owner) => holders(owner, terms));
        const scores = matchScores(terms.map((_, index) => found.flatMap((lists) => lists[index] ?? [])));
        const best = [...scores].sort((a, b) => b[1] - a[1] || b[0] - a[0]).slice(0, limit);
        const entries = await memories.bySeq(best.map(([seq]) => seq));
        return [...entries].map(([seq, entry]) => ({ entry, match: scores.get(seq) ?? 0 }));
      },

      async foremost(limit, notFor) {
        const by = (order: 'time' | 'importance') =>
          each((owner) => memories.first(repository, owner, order, limit, notFor));
        return [await by('time'), await by('importance')].flat(2);
      },

      async list(limit) {
        const entries = await each((owner) => memories.first(repository, owner, 'time', limit));
        return newestFirst(entries.flat()).slice(0, limit);
      },

      async clear() {
        let removed = 0;
        for (const owner of loop === undefined ? await memories.owners(repository) : [loop]) {
          removed += await count(owner);
          await memories.removeAll(repository, owner);
        }
        return removed;
      },
    },
    { repository, loop },
  );
};
