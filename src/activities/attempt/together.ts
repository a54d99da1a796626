/**
 * Steps, or judges, that run at once. The workflow still asks for them one by one, so each has its own
 * activity, retries and waits. The first that finds no answer stored runs itself and all after it that
 * have none, each in a lane. An answer is stored as it comes, and is taken when its own step is asked for.
 */

import { digestOf } from '../../protocol/digest.ts';
import type { Position, Result } from '../../protocol/workflow.ts';
import type { RunRecord } from '../../run/record.ts';
import type { Attempt } from './attempt.ts';

export interface Member {
  index: number;
  plan: { name: string };
}

/** With a `result`, it has failed or was stopped. */
type Answer = { result?: Result };

interface Stored<T> {
  answer: T;
  sessionId?: string;
}

/** The answer of the first of `members`, whose attempt this is. */
export async function together<T extends Answer>(
  attempt: Attempt,
  members: [Member, ...Member[]],
  position: Position,
  work: (lane: Attempt) => Promise<T>,
): Promise<T> {
  const { state, journal, services, step } = attempt;
  const keyOf = ({ plan }: Member) => digestOf(JSON.stringify([state.turn, position.tree, plan]));
  const own = keyOf(members[0]);
  // Any other is of an earlier checkpoint, or of an earlier spec.
  const ahead = Object.fromEntries(
    Object.entries(attempt.run.ahead ?? {}).filter(([key]) => members.some((each) => keyOf(each) === key)),
  );

  const sayWhoWorks = () => {
    const names = members.flatMap((member) => (ahead[keyOf(member)] ? [] : member.plan.name));
    const reason = `Turn ${state.turn}: ${state.next.kind}${names.length > 1 ? 's' : ''} ${names.join(', ')}`;
    if (names.length > 0) journal.write({ kind: 'doing', reason });
  };
  if (!ahead[own]) sayWhoWorks();
  const failure = new AbortController();
  const run = async (member: Member) => {
    const lane = await attempt.lane(member.index, member.plan.name, position, failure.signal);
    const answer = await work(lane);
    const stored: Stored<T> = { answer, sessionId: lane.step.sessionId };
    const digest = await services.store.blobs.put(stored);
    ahead[keyOf(member)] = { digest, failed: answer.result !== undefined, name: member.plan.name };
    journal.note({ ahead: { ...ahead } });
    sayWhoWorks();
    await journal.flush();
  };
  // No lane may outlive the attempt.
  const open = ahead[own] ? [] : members.filter((member) => !ahead[keyOf(member)]);
  await Promise.all(open.map((member) => run(member).catch((error) => failure.abort(error))));
  failure.signal.throwIfAborted();

  const { [own]: taken, ...rest } = ahead;
  if (!taken) throw new Error(`${step.name} has no answer.`);
  const { answer, sessionId } = await services.store.blobs.get<Stored<T>>(taken.digest);
  step.sessionId = sessionId;
  attempt.finishing.push({ kind: 'noted', notes: { ahead: rest } });
  return answer.result ? { ...answer, result: asOwn(attempt, answer.result, position) } : answer;
}

/** A lane's words are whole, and its position is from before the steps that have since been taken. */
export function asOwn(attempt: Attempt, result: Result, position: Position): Result {
  if (result.kind === 'attempt-failed') return attempt.failed(result.failure, { position });
  if (result.kind === 'broken') return { ...result, reason: attempt.brief(result.reason) };
  return 'position' in result ? { ...result, position } : result;
}

/** What a rerun need not pay for again. The cause of a failure may have been mended. */
export function finishedAhead({ ahead = {} }: RunRecord): RunRecord['ahead'] {
  return Object.fromEntries(Object.entries(ahead).filter(([, { failed }]) => !failed));
}
