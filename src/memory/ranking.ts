/** How entries are found: the terms of a text, and the order of matches by rarity, importance and age. */
import { stemmer } from 'stemmer';
import type { Entry } from '../protocol/memory.ts';
import { DAY_MS } from './entries.ts';

const UNSPACED = '\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Hangul}\\p{sc=Thai}ー';
const LETTER = `(?:(?![${UNSPACED}])[\\p{L}\\p{N}\\p{M}])`;
const WORDS = new RegExp(`([${UNSPACED}]+)|${LETTER}+(?:[_-]+${LETTER}+)*`, 'gu');
const SEAMS = /[_-]+|(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})/u;
const LONGEST_TERM = 64;
const MAX_QUERY_TERMS = 128;

const STOP_WORDS = new Set(
  (
    'a an and are as at be but by can do does for from has have how i if in is it its of on or so ' +
    'that the then there this to was we were what when which why will with you'
  ).split(' '),
);

/**
 * An identifier gives its parts and its whole, so `parseConfig`, `parse_config` and "config" find
 * each other. Chinese has no spaces to split at, and gives each character and each pair.
 */
export function termsOf(text: string): string[] {
  return scan(text, (characters) => [...characters, ...pairsOf(characters)]);
}

/** Too many are thinned evenly, so that a long goal does not push out the failure after it. */
export function queryTerms(query: string): string[] {
  const terms = scan(query, (characters) => (characters.length > 1 ? pairsOf(characters) : characters));
  const share = MAX_QUERY_TERMS / terms.length;
  return terms.filter((_, index) => Math.floor((index + 1) * share) > Math.floor(index * share));
}

function scan(text: string, split: (characters: string[]) => string[]): string[] {
  const terms = [...text.normalize('NFKC').matchAll(WORDS)].flatMap(([word, unspaced]) => {
    if (unspaced) return split([...unspaced]);
    const parts = word.split(SEAMS).map((part) => part.toLowerCase());
    return [...parts, parts.join('')].filter((part) => !STOP_WORDS.has(part)).map(stem);
  });
  return [...new Set(terms)];
}

function stem(word: string): string {
  if (word.length > LONGEST_TERM) return [...word].slice(0, LONGEST_TERM).join('');
  return /^[a-z]+$/.test(word) ? stemmer(word) : word;
}

function pairsOf(characters: string[]): string[] {
  return characters.slice(1).map((character, index) => characters[index] + character);
}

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
