/** What is due for a pull request that is open and followed, from its record and one look at its forge. Pure. */
import type { Check } from '../../forges/forge.ts';
import { plural, shortList } from '../../protocol/words.ts';
import type { PullRecord, Round } from '../../run/pull-request.ts';
import { formatDuration } from '../../spec/duration.ts';
import type { FollowPlan } from '../../spec/plan.ts';

/** Comments are one round if they come within this of one another, up to ten times as long. */
const TOGETHER_MS = 30_000;
/** However often a spec looks, a head's checks must stand still for this long before a merge. */
const LEAST_QUIET_MS = 15_000;
/** How long a head is given for checks that it seems to lack, and the forge for showing a push. */
const PATIENCE_MS = 10 * 60_000;

/** Any more are the next round's. */
const MAX_COMMENTS = 40;

type CheckState = Check['state'];

/** One look. Its comments and reviews are only those of people who may write to the repository. */
export interface Sight {
  head: string;
  /** The head is a commit that passed the run's gates. */
  gated: boolean;
  draft: boolean;
  /** Undefined while the forge works it out. */
  conflict: boolean | undefined;
  reviewsAllow: boolean;
  /** `onBase` is the same check on the base branch now, and `atStart` on the commit that the work stands on. */
  checks: { name: string; state: CheckState; onBase?: CheckState; atStart?: CheckState }[];
  /** Whether the base has checks. It need be known only if the head has none. */
  baseHasChecks: boolean;
  /** The ids of those that ask for something. */
  comments: string[];
  /** A comment was left undone, and nobody has approved since. */
  undone: boolean;
}

export interface Rules extends FollowPlan {
  /** Why no more may be spent on it. */
  spent?: string;
}

/** What a round is for. */
export interface Due {
  keys: string[];
  checks: string[];
  comments: string[];
  conflict: boolean;
  mergeBase: boolean;
  cause: string;
}

export type Move =
  | { kind: 'wait'; status: string; ms: number }
  | { kind: 'round'; due: Due }
  | { kind: 'merge' }
  | { kind: 'stop'; reason: string };

export const commentKey = (id: string) => `comment ${id}`;

/** Call it while no run works on the pull request. `notes` are for the record, whatever the move. */
export function decide(before: PullRecord, rules: Rules, sight: Sight, now: number) {
  const due = dueOf(before, rules, sight);
  const notes = { ...noteHead(before, sight, now), gathering: gather(before, due, now) };
  return { notes, move: moveOf({ ...before, ...notes }, rules, sight, due, now) };
}

/** The rounds that count against the limits. */
function countedRounds({ rounds, following }: PullRecord): Round[] {
  return rounds.slice(following?.rounds).filter(({ outcome }) => outcome !== 'postponed');
}

export function whyTimeIsUp({ following }: PullRecord, { forMs }: FollowPlan, now: number) {
  return following && now - following.since >= forMs
    ? `Its ${formatDuration(forMs)} are over (pullRequest.follow.for).`
    : undefined;
}

function moveOf(pull: PullRecord, rules: Rules, sight: Sight, due: Due, now: number): Move {
  const wait = (status: string, ms = rules.everyMs): Move => ({ kind: 'wait', status, ms });
  const timeIsUp = whyTimeIsUp(pull, rules, now);
  if (timeIsUp) return { kind: 'stop', reason: timeIsUp };
  const last = pull.rounds.at(-1);
  const together = Math.min(rules.everyMs, TOGETHER_MS);
  if (last?.outcome === 'pushed' && last.head === sight.head && now < (last.endedAt ?? 0) + PATIENCE_MS)
    return wait('Waiting for the forge to show the push', together);

  if (pull.gathering) {
    const used = countedRounds(pull).length;
    const spent =
      used >= rules.maxRounds
        ? `It has had ${plural(used, 'round')} (pullRequest.follow.maxRounds).`
        : rules.spent;
    // A second look also keeps a passing state of the forge's from being taken for a conflict.
    const ready = Math.min(pull.gathering.last + together, pull.gathering.first + 10 * together);
    if (now < ready) return wait(`Gathering a round: ${due.cause}`, ready - now);
    if (spent) return { kind: 'stop', reason: `${spent} Left to do: ${due.cause}.` };
    return now < (pull.restUntil ?? 0)
      ? wait(`A postponed round waits for another try: ${due.cause}`)
      : { kind: 'round', due };
  }
  const obstacle = obstacleOf(pull, rules, sight, now);
  if (obstacle) return wait(obstacle);
  if (!rules.merge) return wait('Waiting for a review or a merge');
  return { kind: 'merge' };
}

function dueOf({ handled }: PullRecord, rules: Rules, sight: Sight): Due {
  const known = new Set(handled);
  const checkKey = (name: string) => `check ${sight.head} ${name}`;
  const conflictKey = `conflict ${sight.head}`;
  const failed = sight.checks.filter(
    (check) =>
      rules.checks && check.state === 'failed' && !isRedOnBase(check) && !known.has(checkKey(check.name)),
  );
  const checks = [...new Set(failed.map(({ name }) => name))];
  const comments = sight.comments
    .filter((id) => rules.reviews && !known.has(commentKey(id)))
    .slice(0, MAX_COMMENTS);
  const conflict = rules.conflicts && sight.conflict === true && !known.has(conflictKey);
  const causes = [
    checks.length > 0 && `the ${checks.length > 1 ? 'checks' : 'check'} ${shortList(checks)}`,
    comments.length > 0 && plural(comments.length, 'comment'),
    conflict && 'a conflict',
  ];
  return {
    keys: [...checks.map(checkKey), ...comments.map(commentKey), ...(conflict ? [conflictKey] : [])],
    checks,
    comments,
    conflict,
    // Where the base was red and is green now, it holds the fix.
    mergeBase: conflict || failed.some(({ atStart }) => atStart === 'failed'),
    cause: causes.filter(Boolean).join(', '),
  };
}

function isRedOnBase({ onBase, atStart }: Sight['checks'][number]): boolean {
  return onBase === 'failed' || (onBase !== 'passed' && atStart === 'failed');
}

function gather({ gathering }: PullRecord, { keys }: Due, now: number): PullRecord['gathering'] {
  if (keys.length === 0) return undefined;
  if (gathering && keys.every((key) => gathering.keys.includes(key))) return gathering;
  return { keys, first: gathering?.first ?? now, last: now };
}

/** A workflow that has no job yet is a check under the name that its jobs begin with. */
function isAmong(checks: Sight['checks'], name: string): boolean {
  return checks.some((check) => check.name === name || check.name.startsWith(`${name} / `));
}

function noteHead({ seen, expected = [], red = [] }: PullRecord, { head, checks }: Sight, now: number) {
  const those = (state: CheckState) => checks.filter((check) => check.state === state);
  const stillRed = red.filter((name) => !isAmong(those('passed'), name));
  const states = JSON.stringify(checks.map(({ name, state }) => [name, state]).sort());
  return {
    seen: seen?.head === head && seen.checks === states ? seen : { head, checks: states, since: now },
    expected: [...new Set([...checks.map(({ name }) => name), ...expected])].sort().slice(0, 500),
    red: [...new Set([...stillRed, ...those('failed').map(({ name }) => name)])].sort().slice(0, 500),
  };
}

/** What stands between it and a merge. */
function obstacleOf(pull: PullRecord, rules: Rules, sight: Sight, now: number): string | undefined {
  const named = (holds: (check: Sight['checks'][number]) => boolean) =>
    shortList(sight.checks.filter(holds).map(({ name }) => name));
  const inherited = named((check) => check.state === 'failed' && isRedOnBase(check));
  const red = named(({ state }) => state === 'failed' || state === 'cancelled');
  const pending = named(({ state }) => state === 'pending');
  if (sight.conflict) return 'It conflicts with its base, and needs a person';
  if (inherited) return `Red on the base too: ${inherited}`;
  if (red) return `Not passing, and needs a person: ${red}`;
  if (pending) return `Waiting for checks: ${pending}`;
  if (!rules.merge) return undefined;

  if (sight.draft) return 'It is a draft';
  if (sight.undone) return 'A comment was left undone, so the merge waits for an approval';
  const quietMs = now - (pull.seen?.since ?? now);
  const none = sight.checks.length === 0;
  if (none && !sight.gated) return 'Neither a check nor the gates have passed its head, so it needs a person';
  const lacks = none || pull.expected?.some((name) => !isAmong(sight.checks, name));
  if (
    (none && (sight.baseHasChecks || pull.expected?.length)) ||
    quietMs < (lacks ? PATIENCE_MS : Math.max(rules.everyMs, LEAST_QUIET_MS))
  )
    return 'Waiting for checks to appear';
  // To delete or skip a check is no way to pass it.
  if (pull.red?.length)
    return `Failed before and has not run since, so it needs a person: ${shortList(pull.red)}`;
  if (sight.conflict === undefined) return 'Waiting for the forge to say whether it conflicts';
  if (!sight.reviewsAllow) return "Waiting for its reviews, and the forge's rules, to allow a merge";
  const { reason, until = 0 } = pull.refusal ?? {};
  return now < until ? `The forge did not merge it. ${reason ?? 'Its head had moved.'}` : undefined;
}
