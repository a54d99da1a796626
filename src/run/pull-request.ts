/**
 * What the store keeps of a pull request that a run opened. It outlives the run. Whatever Pawl is
 * about to do for it, a round or a comment, is written here first, so a crash repeats none and loses none.
 */
import type { Comment, ForgeAddress } from '../forges/forge.ts';
import type { Limit } from '../protocol/limits.ts';
import type { Usage } from '../protocol/outcomes.ts';
import type { PullRequestView, RoundView } from '../protocol/pull-request.ts';
import type { RunRecord } from './record.ts';

export interface PullRecord
  extends Pick<PullRequestView, 'url' | 'number' | 'state' | 'status' | 'followable'> {
  /** Also its workflow's. */
  id: string;
  address: ForgeAddress;
  branch: string;
  /** The run that opened it. The next three repeat that run's record. */
  runId: string;
  loop: string;
  parent: string | null;
  repository: string;
  /** The run that last delivered to it, from which a round goes on. */
  latest: string;
  openedAt: number;
  /** A workflow looks at it, if only to learn its fate. */
  watched: boolean;
  /** Set while Pawl acts on it. Its limits count from that time and that many rounds. A person may have `renewed` them. */
  following?: { since: number; rounds: number; renewed?: boolean };
  rounds: Round[];
  /** The keys of the comments, failed checks and conflicts that start no further round. */
  handled: string[];
  /** What its head and that commit's checks were at the last look, and since when. */
  seen?: { head: string; checks: string; since: number };
  /** The names of the checks that its heads have had, which a new one is expected to get too. */
  expected?: string[];
  /** The names of those that have failed, and not passed since. */
  red?: string[];
  /** The keys of what waits for a round, and when the first and the last of them came. */
  gathering?: { keys: string[]; first: number; last: number };
  /** No round starts before then. */
  restUntil?: number;
  /** The last merge that the forge did not make, and when to try again. */
  refusal?: { reason?: string; until: number };
  outbox: Message[];
  problem?: { text: string; looks: number; since: number; told: boolean };
}

export type Thread = Pick<Comment, 'thread' | 'file' | 'line'>;

export interface Round extends Omit<RoundView, 'costUsd'> {
  /** The head that it answers. */
  head: string;
  keys: string[];
  /** In the order that the agent has them. */
  comments: (Thread & { id: string; author: string; at: number; url?: string; undone?: boolean })[];
  /** The digest of its {@link RoundOrder}. */
  order: string;
  usage?: Usage;
  endedAt?: number;
}

export interface RoundOrder {
  of: string;
  message: string;
  evidence: { title: string; text: string }[];
  mergeBase?: boolean;
  /** What is left of the budget. */
  limits: Limit[];
}

/** A comment, or with `notify` a notification, that is still to be sent. */
export interface Message {
  /** Random, and in the comment's mark, by which a repeat finds that it was posted. */
  key: string;
  text: string;
  to?: Thread;
  notify?: 'exhausted' | 'blocked';
}

/** The branch on the remote. Runs that continue one another share it. */
export function deliveredBranch({ pushesAs, workspace }: RunRecord): string | undefined {
  return pushesAs ?? workspace?.branch;
}

export function roundUnderWay({ rounds }: PullRecord): Round | undefined {
  return rounds.find(({ outcome }) => outcome === 'running');
}

/** False while Pawl works on it, or waits for its checks. */
export function waitsForPerson(pull: PullRecord): boolean {
  const { following, problem, gathering, seen } = pull;
  if (!following || problem) return true;
  const checks: [name: string, state: string][] | undefined = seen && JSON.parse(seen.checks);
  return !roundUnderWay(pull) && !gathering && checks?.every(([, state]) => state !== 'pending') === true;
}

/** So that the causes of that round start another. */
export function handledWithout({ handled }: PullRecord, { keys }: Round): string[] {
  return handled.filter((key) => !keys.includes(key));
}

/** When the newest comment was written that its last round left undone. */
export function undoneAt({ rounds }: PullRecord): number | undefined {
  const latest = new Map(rounds.flatMap(({ comments }) => comments.map((each) => [each.id, each] as const)));
  const times = [...latest.values()].filter(({ undone }) => undone).map(({ at }) => at);
  return times.length > 0 ? Math.max(...times) : undefined;
}

export function pullRequestOf(pull: PullRecord): PullRequestView {
  const { url, number, state, status, followable, following, problem, rounds } = pull;
  return {
    ...{ url, number, state, status, followable },
    following: following !== undefined,
    problem: problem?.text ?? null,
    rounds: rounds.map(({ runId, cause, outcome, reason, usage }) => ({
      runId,
      cause,
      outcome,
      reason,
      costUsd: usage?.costUsd ?? null,
    })),
  };
}
