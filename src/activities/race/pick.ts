/** Who wins a race. Nothing here reads the store. */
import type { FinalState } from '../../protocol/outcomes.ts';

export interface Finisher {
  id: string;
  index: number;
  state: FinalState;
  endedAt: number | null;
  /** Of the metric or score that the loop improves. */
  value: number | null;
  /** The place in the judge's list of the agent that gave that score. */
  by?: number;
  /** Its gates pass, with a doubt that only a person can judge. */
  doubted: boolean;
}

/**
 * The first confirmed pass or, with a `direction` to improve in, the best once all have ended. If none
 * is confirmed, a doubted one is taken, so that a person is asked about one only.
 */
export function pickWinner(
  finishers: Finisher[],
  isOver: boolean,
  direction?: 'min' | 'max',
): Finisher | undefined {
  if (direction && !isOver) return undefined;
  const cost = ({ value }: Finisher) =>
    !direction || value === null ? Number.MAX_VALUE : direction === 'min' ? value : -value;
  // Two agents' scores cannot be compared, so those of the earlier in the list count.
  const scorer = ({ value, by = 0 }: Finisher) => (value === null ? Number.MAX_VALUE : by);
  const ranked = finishers.toSorted(
    (a, b) =>
      (direction ? scorer(a) - scorer(b) : 0) || cost(a) - cost(b) || (a.endedAt ?? 0) - (b.endedAt ?? 0),
  );
  return (
    ranked.find(({ state }) => state === 'success') ??
    (isOver ? ranked.find(({ doubted }) => doubted) : undefined)
  );
}
