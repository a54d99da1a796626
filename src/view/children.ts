/** A run's items, candidates and child runs in words. */
import type { Child, Children } from '../protocol/children.ts';
import { FINAL_STATES, LIVE_STATES } from '../protocol/outcomes.ts';
import { shortList } from '../protocol/words.ts';

export function countChildren({ counts }: Children): { total: number; ended: number } {
  const sum = (numbers: number[]) => numbers.reduce((total, count) => total + count, 0);
  return { total: sum(Object.values(counts)), ended: sum(FINAL_STATES.map((state) => counts[state] ?? 0)) };
}

/** What those that have begun and not ended are doing. Empty if there are none. */
export function describeLive({ children }: Children): string {
  const live = children.filter(({ state }) => (LIVE_STATES as readonly string[]).includes(state));
  const word = ({ state, run }: Child) => (run?.pausing ? 'pausing' : state);
  return shortList(
    live.map((child) => `${child.label}: ${word(child)}`),
    3,
  );
}
