/**
 * The two activities of the workflow that follows a pull request. Both find what is due, from the
 * store and the forge. A look only names what is to be done, and an act reads the forge anew and does it.
 */
import { type Forge, ForgeError } from '../../forges/forge.ts';
import { isListed, type Sighting, watch } from '../../forges/watch.ts';
import { messageOf, PawlError } from '../../protocol/errors.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import { markdownLine, oneLine } from '../../protocol/text.ts';
import type { FollowStep } from '../../protocol/workflow.ts';
import { deliveredBranch, type Round, roundUnderWay } from '../../run/pull-request.ts';
import { type FollowPlan, followOf } from '../../spec/plan.ts';
import { DAY_MS } from '../../store/history.ts';
import type { Services } from '../services.ts';
import { decide, whyTimeIsUp } from './decide.ts';
import { noteFate } from './fate.ts';
import { sightOf } from './look.ts';
import { message, postComments, sendNotifications } from './outbox.ts';
import { budgetOf, type Hold, holdOn, noteRound, postpone, settleRound, startRound } from './rounds.ts';
import { isRefusal, Subject } from './subject.ts';

/** One that is not followed is asked about after a quarter of its age, within these bounds, for this long. */
const FATE = { leastMs: 10_000, mostMs: 3_600_000, forMs: 90 * DAY_MS };
/** In a fleet the next look may fall to a worker that has the token. */
const LOOKS_BEFORE_TELLING = 3;
const OUTAGE_BEFORE_TELLING_MS = 3_600_000;
const MOST_BACKOFF = 8;

type Next = FollowStep | { kind: 'due'; label: string; act(): Promise<unknown> };

export async function followPullRequest(services: Services, id: string, acts: boolean): Promise<FollowStep> {
  const pull = await services.store.pulls.get(id);
  if (!pull?.watched) return { kind: 'end', label: pull?.status ?? 'Pawl follows no such pull request' };
  const subject = await Subject.of(services, pull);
  try {
    const next = await nextFor(subject, acts);
    if (next.kind === 'due' && acts) await next.act();
    // A look that only finds something due has not shown that it can be done.
    if (next.kind !== 'due' || acts) await subject.change(() => ({ problem: undefined }));
    return next.kind === 'due' ? { kind: 'act', label: next.label } : next;
  } catch (error) {
    if (!(error instanceof ForgeError || error instanceof PawlError)) throw error;
    return afterProblem(subject, error);
  }
}

async function nextFor(subject: Subject, fresh: boolean): Promise<Next> {
  const { store } = subject.services;
  const round = roundUnderWay(subject.pull);
  const run = round && (await store.runs.get(round.runId));
  if (round && run && isFinal(run.state)) await settleRound(subject, round, run);
  const follow = subject.pull.following && followOf(subject.plan);
  const timeIsUp = follow && !roundUnderWay(subject.pull) && whyTimeIsUp(subject.pull, follow, Date.now());
  if (timeIsUp) await stop(subject, timeIsUp);

  const { outbox } = subject.pull;
  if (outbox.some(({ notify }) => notify))
    return { kind: 'due', label: 'notify', act: () => sendNotifications(subject) };
  if (outbox.length > 0) return { kind: 'due', label: 'answer', act: () => postComments(subject) };
  if (!follow || timeIsUp) return untilItEnds(subject);

  const forge = await subject.forge();
  const { number } = subject.pull;
  const sighting = fresh ? await readAnew(forge, number) : await watch(forge, number, follow.everyMs);
  if (sighting.pull.state !== 'open') {
    await noteFate(subject, forge, sighting.pull);
    return untilItEnds(subject);
  }
  if (subject.pull.state !== 'open') await subject.change(() => ({ state: 'open' }));
  return (await whileBusy(subject, follow)) ?? moveFor(subject, forge, sighting, follow, fresh);
}

async function readAnew(forge: Forge, number: number): Promise<Sighting> {
  const pull = await forge.state(number);
  return { pull, checks: await forge.checks(pull.head, pull.branch), comments: await forge.comments(number) };
}

/** Undefined unless a round, or a run of a person's, works on the pull request. Its end wakes the workflow. */
async function whileBusy(subject: Subject, { everyMs }: FollowPlan): Promise<Next | undefined> {
  const { store } = subject.services;
  const { pull } = subject;
  const round = roundUnderWay(pull);
  if (round && !(await store.runs.get(round.runId)))
    return { kind: 'due', label: labelOf(subject, round), act: () => startRound(subject, round) };
  if (round) return wait(subject, `In ${labelOf(subject, round)}`, everyMs);
  const live = await store.runs.list({ repository: pull.repository, live: true });
  const other = live.find((run) => deliveredBranch(run) === pull.branch);
  if (other) return wait(subject, `Waiting for the run ${other.id}`, everyMs);
  // One may have delivered and ended since this look began.
  const moved = (await store.pulls.get(pull.id))?.latest !== subject.run.id;
  return moved ? { kind: 'wait', label: pull.status, ms: 1 } : undefined;
}

async function moveFor(
  subject: Subject,
  forge: Forge,
  sighting: Sighting,
  follow: FollowPlan,
  fresh: boolean,
): Promise<Next> {
  const sight = await sightOf(subject, forge, sighting, { follow, fresh });
  const { spent } = await budgetOf(subject);
  const { move, notes } = decide(subject.pull, { ...follow, spent }, sight, Date.now());
  await subject.change(() => notes);
  switch (move.kind) {
    case 'wait':
      return wait(subject, move.status, move.ms);
    case 'stop':
      return { kind: 'due', label: 'stop following', act: () => stop(subject, move.reason) };
    case 'merge':
      return {
        kind: 'due',
        label: `merge ${sight.head.slice(0, 10)}`,
        act: () => merge(subject, forge, follow, sight.head),
      };
    case 'round': {
      const hold = await holdOn(subject);
      if (hold) return held(subject, hold, follow);
      const act = async () => {
        await noteRound(subject, forge, sighting, move.due);
        const round = roundUnderWay(subject.pull);
        if (round) await startRound(subject, round);
      };
      return { kind: 'due', label: `round ${subject.pull.rounds.length + 1}: ${move.due.cause}`, act };
    }
  }
}

function labelOf({ pull }: Subject, round: Round): string {
  return `round ${pull.rounds.indexOf(round) + 1}: ${round.cause}`;
}

async function wait(subject: Subject, status: string, ms: number): Promise<FollowStep> {
  await subject.change(({ following }) => (following ? { status } : {}));
  return { kind: 'wait', label: oneLine(status, 160), ms };
}

async function held(subject: Subject, { status, tell }: Hold, { everyMs }: FollowPlan) {
  // Once for each round that has to wait.
  const key = `held ${subject.pull.rounds.length}`;
  const isNews = tell && !subject.pull.handled.includes(key);
  if (isNews)
    await subject.change(({ handled, outbox }) => ({
      handled: [...handled, key],
      outbox: [...outbox, message(status, 'exhausted'), message(status)],
    }));
  return wait(subject, status, isNews ? 1 : everyMs);
}

async function merge(subject: Subject, forge: Forge, { merge: method, everyMs }: FollowPlan, head: string) {
  const { id, number } = subject.pull;
  if (!method || !(await subject.services.store.pulls.get(id))?.following) return;
  const merging = await forge.merge(number, method, head);
  if (merging.kind === 'merged') {
    const found = await forge.state(number);
    return noteFate(subject, forge, { ...found, state: 'merged' });
  }
  const reason = merging.kind === 'refused' ? oneLine(subject.mask(merging.reason), 300) : undefined;
  await subject.change(({ refusal, outbox }) => ({
    refusal: { reason, until: Date.now() + (reason ? MOST_BACKOFF : 1) * everyMs },
    outbox:
      reason && !refusal?.reason
        ? [...outbox, message(`The forge refuses the merge. ${reason}`, 'blocked')]
        : outbox,
  }));
}

function stop(subject: Subject, reason: string): Promise<void> {
  const again = `\`pawl follow ${subject.pull.runId}\` takes it up again.`;
  const told = (why: string) => `Pawl no longer follows this pull request. ${why} ${again}`;
  return subject.change(({ following, outbox }) =>
    following
      ? {
          following: undefined,
          status: `No longer followed. ${reason}`,
          outbox: [...outbox, message(told(reason), 'exhausted'), message(told(markdownLine(reason, 1000)))],
        }
      : {},
  );
}

/** For one that is not followed, or no longer. */
async function untilItEnds(subject: Subject): Promise<Next> {
  const round = roundUnderWay(subject.pull);
  if (round) {
    const by = subject.pull.state === 'open' ? 'Pawl' : `the pull request, which is ${subject.pull.state}`;
    if (!(await subject.services.engine.cancelRound(round.runId, by)))
      await postpone(subject, round, { reason: 'It never started.' });
    return { kind: 'wait', label: `Cancelling ${labelOf(subject, round)}`, ms: FATE.leastMs };
  }
  // A person may have asked for it again since this look began.
  await subject.change(() => ({}));
  if (subject.pull.following) return { kind: 'wait', label: subject.pull.status, ms: 1 };
  subject.dropShell();
  const { state, number, openedAt } = subject.pull;
  const age = Date.now() - openedAt;
  if (state === 'open' && age < FATE.forMs) {
    const ms = fateRest(age);
    const forge = await subject.forge();
    const found = (await isListed(forge, number, ms)) ? undefined : await forge.state(number);
    if (!found || found.state === 'open') return { kind: 'wait', label: 'Waiting to learn its fate', ms };
    await noteFate(subject, forge, found);
    subject.dropShell();
  }
  await subject.change(({ following }) => ({ watched: following !== undefined }));
  if (subject.pull.watched) return { kind: 'wait', label: subject.pull.status, ms: 1 };
  return { kind: 'end', label: `It is ${subject.pull.state}` };
}

function fateRest(age: number): number {
  return Math.round(Math.min(Math.max(age / 4, FATE.leastMs), FATE.mostMs));
}

/** Nothing is lost meanwhile: what was due is found again. */
async function afterProblem(subject: Subject, error: ForgeError | PawlError): Promise<FollowStep> {
  const now = Date.now();
  const needsPerson = isRefusal(error) || (error instanceof PawlError && error.code !== 'unavailable');
  const fix = subject.services.hosting.shared
    ? 'Give the workers what it needs.'
    : `Mend that, or run \`pawl follow ${subject.pull.runId}\` in a shell that has what it needs.`;
  const text =
    oneLine(subject.mask(messageOf(error)), 600) + (needsPerson && subject.pull.following ? ` ${fix}` : '');
  await subject.change(({ problem, following, outbox }) => {
    const { looks = 0, since = now, told = false } = problem ?? {};
    const lasts = needsPerson ? looks + 1 >= LOOKS_BEFORE_TELLING : now - since >= OUTAGE_BEFORE_TELLING_MS;
    const tells = following !== undefined && lasts && !told;
    const news = tells ? [message(`Pawl cannot follow its pull request for now. ${text}`, 'blocked')] : [];
    return { problem: { text, looks: looks + 1, since, told: told || tells }, outbox: [...outbox, ...news] };
  });
  await sendNotifications(subject).catch(() => {});
  const { following, problem, openedAt } = subject.pull;
  // What is left to post is given up, or the shell's environment would stay on disk for good.
  if (!following && now - (problem?.since ?? now) > DAY_MS) await subject.change(() => ({ outbox: [] }));
  const everyMs = following && followOf(subject.plan)?.everyMs;
  const usual = everyMs
    ? everyMs * Math.min(2 ** ((problem?.looks ?? 1) - 1), MOST_BACKOFF)
    : fateRest(now - openedAt);
  const resetAt = (error instanceof ForgeError && error.resetAt) || now;
  // Spread out, so that all do not ask in the same second when a limit lifts.
  const ms = resetAt > now ? Math.min(resetAt - now, DAY_MS) + Math.ceil(Math.random() * usual) : usual;
  return {
    kind: 'wait',
    label: needsPerson ? 'Waiting for access to the forge' : 'Waiting for the forge',
    ms,
  };
}
