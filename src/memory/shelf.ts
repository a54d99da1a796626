/** The memory of the backends that only keep and find entries, and leave merging, ranking and reflecting to Pawl. */
import type { Entry } from '../protocol/memory.ts';
import { entryLine, isVisible, merge, withFewTurns } from './entries.ts';
import type { Key, Memory } from './memory.ts';
import { type Match, queryTerms, rank } from './ranking.ts';

export interface Shelf extends Pick<Memory, 'location' | 'get' | 'forget' | 'clear' | 'list' | 'status'> {
  /** Adds each, or replaces the one with its id. */
  put(entries: Entry[]): Promise<void>;
  /** Entries that hold any of the terms. It may leave out all but the best `limit`. */
  matching(terms: string[], limit: number): Promise<Match[]>;
  /** At least the newest and the most important `limit` that this run did not retain. */
  foremost(limit: number, notFor?: string): Promise<Entry[]>;
  ofRun(run: string): Promise<Entry[]>;
  dropExpired(): Promise<void>;
}

/** How many matches are ranked, beyond those asked for. */
const SHORTLIST = 100;
/** Of a long run, only the last turns are worth keeping. */
const TURNS_KEPT = 10;
const REFLECTED = 15;

const GROUPS: [title: string, belongs: (entry: Entry) => boolean][] = [
  ['From people', ({ run }) => run === null],
  ['From runs that succeeded', ({ run, succeeded }) => run !== null && succeeded === true],
  ['From runs that did not', ({ run, succeeded }) => run !== null && succeeded === false],
  ['From runs that have not ended', ({ run, succeeded }) => run !== null && succeeded === null],
];

export function memoryOn(shelf: Shelf, key: Key): Memory {
  const { location, forget, clear, list, status } = shelf;

  async function matching(query: string, limit: number): Promise<Match[]> {
    const terms = queryTerms(query);
    const matches = terms.length > 0 ? await shelf.matching(terms, limit + SHORTLIST) : [];
    return matches.filter(({ entry }) => isVisible(key, entry));
  }

  const search = async (query: string, limit: number) => rank(await matching(query, limit)).slice(0, limit);

  return {
    location,
    forget,
    clear,
    list,
    status,
    search,

    async get(id) {
      const entry = await shelf.get(id);
      return entry && isVisible(key, entry) ? entry : undefined;
    },

    async recall(query, limit, notFor) {
      const others = (await shelf.foremost(limit, notFor)).map((entry) => ({ entry, match: 0 }));
      const all = new Map(
        [...others, ...(await matching(query, limit))].map((each) => [each.entry.id, each]),
      );
      return withFewTurns(rank([...all.values()].filter(({ entry }) => entry.run !== notFor))).slice(
        0,
        limit,
      );
    },

    async retain(entries) {
      const kept = new Map<string, Entry>();
      for (const entry of entries) kept.set(entry.id, merge(await shelf.get(entry.id), entry));
      await shelf.put([...kept.values()]);
      return [...kept.values()];
    },

    async consolidate(run, succeeded) {
      const own = await shelf.ofRun(run);
      const turns = own.filter(({ kind, seen }) => kind === 'attempt' && seen === 1);
      const surplus = turns.sort((a, b) => (b.turn ?? 0) - (a.turn ?? 0)).slice(TURNS_KEPT);
      for (const entry of surplus) await shelf.forget(entry);
      const untold = own.filter((entry) => entry.succeeded !== succeeded && !surplus.includes(entry));
      await shelf.put(untold.map((entry) => ({ ...entry, succeeded })));
      await shelf.dropExpired();
    },

    async reflect(query) {
      const found = await search(query, REFLECTED);
      const parts = GROUPS.flatMap(([title, belongs]) =>
        found.some(belongs) ? `${title}:\n${found.filter(belongs).map(entryLine).join('\n')}` : [],
      );
      return parts.join('\n\n') || 'Nothing is remembered about that.';
    },
  };
}

export function newestFirst(entries: Entry[]): Entry[] {
  return entries.toSorted((a, b) => b.updatedAt - a.updatedAt || (b.turn ?? 0) - (a.turn ?? 0));
}
