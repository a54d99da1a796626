/** Orders entries by match, importance and age. */
import type { Entry } from '../protocol/memory.ts';
import { DAY_MS } from './entries.ts';

export interface Match {
  entry: Entry;
  /** 0 for an entry that shares no term with the query. */
  match: number;
}

/** A term that this many entries hold says little about any, so no more of them are read. That bounds a search. */
export const COMMON = 200;
const COMMON_WEIGHT = 0.2;
const HALF_LIFE_MS = 30 * DAY_MS;
/** What an entry that matches nothing gets, beside 1 for the best match. */
const UNMATCHED: Record<Entry['kind'], number> = { manual: 0.8, note: 0.15, attempt: 0.15 };
const USUAL_CHARS = 200;

/** From the entries that hold each term: the rarer a term, the more it counts. */
export function matchScores<Id>(holders: Id[][]): Map<Id, number> {
  const all = new Set<Id>();
  for (const ids of holders) if (all.size < COMMON) for (const id of ids) all.add(id);
  const scores = new Map<Id, number>();
  for (const ids of holders) {
    const weight =
      ids.length >= COMMON ? COMMON_WEIGHT : Math.log(1 + Math.min(all.size, COMMON) / ids.length);
    for (const id of ids) scores.set(id, (scores.get(id) ?? 0) + weight);
  }
  return scores;
}

export function rank(matches: Match[]): Entry[] {
  const now = Date.now();
  // A long text holds more terms by chance.
  const density = ({ entry, match }: Match) => match / (0.75 + (0.25 * entry.text.length) / USUAL_CHARS);
  const best = matches.reduce((most, each) => Math.max(most, density(each)), Number.MIN_VALUE);
  return matches
    .map((each) => ({
      ...each,
      score: (UNMATCHED[each.entry.kind] + density(each) / best) * worth(each.entry, now),
    }))
    .sort((a, b) => b.score - a.score || b.entry.updatedAt - a.entry.updatedAt)
    .map(({ entry }) => entry);
}

/** Age takes at most half of it, and none from what a person wrote. */
function worth({ kind, importance, succeeded, seen, updatedAt }: Entry, now: number): number {
  const age = kind === 'manual' ? 0 : Math.max(0, now - updatedAt);
  const proven = (succeeded ? 1.25 : 1) * (1 + 0.05 * Math.min(seen - 1, 4));
  return (0.25 + importance) * proven * (0.5 + 0.5 * 2 ** (-age / HALF_LIFE_MS));
}
