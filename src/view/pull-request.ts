/** A pull request's fate and rounds, in words. */
import type { PullRequestView, RoundView } from '../protocol/pull-request.ts';
import { listed, money, type Tone } from './words.ts';

const OUTCOMES: Record<RoundView['outcome'], [words: string, Tone]> = {
  running: ['under way', 'live'],
  pushed: ['pushed', 'good'],
  unchanged: ['changed nothing', 'warn'],
  failed: ['did not finish', 'bad'],
  postponed: ['postponed', 'warn'],
};

export function fateOf({ state, following, problem }: PullRequestView): [words: string, Tone] {
  if (state !== 'open') return [state, state === 'merged' ? 'good' : 'bad'];
  return following ? ['followed', problem ? 'warn' : 'live'] : ['open', 'quiet'];
}

export function describeRound({ cause, outcome, costUsd, reason }: RoundView): [words: string, Tone] {
  const [words, tone] = OUTCOMES[outcome];
  return [listed([`${cause}: ${words}${costUsd ? `, ${money(costUsd)}` : ''}`, reason], '. '), tone];
}
