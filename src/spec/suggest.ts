import { distance } from 'fastest-levenshtein';
import { quote } from './diagnostics.ts';

/** Makes `max_turns`, `max-turns` and `MaxTurns` the same word. */
export function fold(word: string): string {
  return word.toLowerCase().replace(/[\s_-]/g, '');
}

/** The candidate that `word` is most likely a slip for, if any is close. */
export function closest(word: string, candidates: readonly string[]): string | undefined {
  const typed = fold(word);
  let best: string | undefined;
  let least = Math.min(3, Math.max(1, Math.floor(typed.length / 3))) + 1;
  for (const candidate of candidates) {
    const edits = editsBetween(typed, fold(candidate));
    if (edits < least) [best, least] = [candidate, edits];
  }
  return best;
}

export function didYouMean(word: string, candidates: readonly string[]): string | undefined {
  const match = closest(word, candidates);
  return match === undefined ? undefined : `Did you mean ${quote(match)}?`;
}

/** Two swapped letters are one slip of the fingers, though Levenshtein counts two edits. */
function editsBetween(a: string, b: string): number {
  const edits = distance(a, b);
  return edits === 2 && [...a].sort().join('') === [...b].sort().join('') ? 1 : edits;
}
