/** The terms that a text is found by. */
import { stemmer } from 'stemmer';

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
