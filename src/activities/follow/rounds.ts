/** A round from its start to its answers. It is noted before it starts, under an id that a repeat finds. */
import type { Forge } from '../../forges/forge.ts';
import type { Sighting } from '../../forges/watch.ts';
import { PawlError } from '../../protocol/errors.ts';
import { type Limit, usedOf, usedOfLimit } from '../../protocol/limits.ts';
import { type FailureKind, subtractUsage, sumUsage, type Usage } from '../../protocol/outcomes.ts';
import { cutEnd, markdownLine, oneLine } from '../../protocol/text.ts';
import {
  handledWithout,
  type Message,
  type PullRecord,
  type Round,
  type RoundOrder,
  roundUnderWay,
} from '../../run/pull-request.ts';
import { isTriggered, type RunRecord } from '../../run/record.ts';
import { limitsOf } from '../../spec/limits.ts';
import { followOf } from '../../spec/plan.ts';
import { storedFile } from '../../store/blobs.ts';
import { dayTotals, limitReached } from '../../store/history.ts';
import { ANSWERS_FILE, orderFor, parseAnswers } from './briefing.ts';
import { quoted } from './comments.ts';
import type { Due } from './decide.ts';
import { message } from './outbox.ts';
import type { Subject } from './subject.ts';

/** The agent could not work, which says nothing of the work. */
const POSTPONING: FailureKind[] = ['auth', 'billing', 'usage-limit'];
/** A round that fails before any agent works, as on a fetch or an install, has cost nothing. It is tried this often again. */
const MAX_FALSE_STARTS = 2;
const LONGEST_REST_MS = 6 * 3_600_000;

/**
 * The run's own limits hold for it and its rounds together. `pawl follow` grants them anew. Where a
 * worklist has a limit for each item, its rounds together count as one more.
 */
export async function budgetOf({ services, pull, plan }: Subject) {
  const first = pull.following?.renewed ? undefined : await services.store.runs.get(pull.runId);
  const rounds = pull.rounds.slice(pull.following?.rounds).map((round) => round.usage ?? {});
  const defaults = { run: true, day: false };
  const isWritten = ({ of }: Limit) =>
    limitsOf(plan, { ...defaults, run: false }).some((each) => each.of === of);
  const limits = limitsOf({ ...plan, forEach: undefined }, defaults)
    .filter(({ over }) => over === 'run')
    .map((limit) => {
      const before = first && (!first.items || isWritten(limit)) ? first.usage : {};
      return { limit, used: usedOf(sumUsage([before, ...rounds]), limit.of) };
    });
  const reached = limits.find(({ limit, used }) => used >= limit.most);
  const key = reached?.limit.of === 'costUsd' ? 'maxCostUsd' : 'maxTokens';
  return {
    spent:
      reached &&
      `The run and its rounds have used ${usedOfLimit(reached.used, reached.limit)} (stop.${key}).`,
    left: limits.map(({ limit, used }) => ({ ...limit, most: Math.round((limit.most - used) * 1e6) / 1e6 })),
  };
}

/** Why no round may start for now, though one will later. People know of a pause already. */
export type Hold = { status: string; tell: boolean };

export async function holdOn({
  services: { store, engine },
  pull,
  plan,
}: Subject): Promise<Hold | undefined> {
  const top = await store.runs.get(pull.parent ?? pull.runId);
  if (!top) return undefined;
  if (isTriggered(top) && (await engine.isPaused(top.loop)))
    return {
      status: `The loop is paused. A round waits for \`pawl loops resume ${top.loop}\`.`,
      tell: false,
    };
  const day = dayTotals(await store.history.ofDay({ loop: top.loop, repository: pull.repository }));
  return limitReached(limitsOf(plan, { run: false, day: true }), undefined, day)
    ? {
        status: "The loop's budget for 24 hours is spent (stop.perDay). A round waits until it allows one.",
        tell: true,
      }
    : undefined;
}

export async function noteRound(subject: Subject, forge: Forge, sighting: Sighting, due: Due): Promise<void> {
  const { pull, services } = subject;
  const comments = sighting.comments.filter(({ id }) => due.comments.includes(id));
  const order = {
    ...(await orderFor(subject, forge, sighting, due, comments)),
    limits: (await budgetOf(subject)).left,
  };
  const round: Round = {
    runId: `${pull.runId}-round-${pull.rounds.length + 1}`,
    cause: due.cause,
    outcome: 'running',
    head: sighting.pull.head,
    keys: due.keys,
    comments: comments.map(({ id, author, createdAt: at, thread, file, line, url }) => ({
      id,
      author: author.name,
      at,
      thread,
      file,
      line,
      url,
    })),
    order: await services.store.blobs.put(order satisfies RoundOrder),
  };
  await subject.change(({ following, rounds, handled }) =>
    following && rounds.length === pull.rounds.length
      ? { rounds: [...rounds, round], handled: [...handled, ...due.keys], gathering: undefined }
      : {},
  );
}

export async function startRound(subject: Subject, round: Round): Promise<void> {
  const { store, engine } = subject.services;
  const order = await store.blobs.get<RoundOrder>(round.order);
  try {
    await engine.startRound(round.runId, order, subject.shell);
  } catch (error) {
    if (
      !(error instanceof PawlError) ||
      error.code === 'unavailable' ||
      (await store.starts.get(round.runId))
    )
      throw error;
    const reason = oneLine(subject.mask(error.message), 600);
    // A person may have continued the run in the same moment.
    if (error.code === 'conflict') return postpone(subject, round, { reason });
    await close(
      subject,
      round,
      { outcome: 'failed', reason },
      repliesTo(round, 'Pawl could not start a round for this.'),
      round.comments,
    );
  }
}

/** Records how a round ended, and queues its answers. */
export async function settleRound(subject: Subject, round: Round, run: RunRecord): Promise<void> {
  const { store } = subject.services;
  const steps = (await store.steps.since(run.id, 0)).filter(({ startedAt }) => startedAt >= run.startedAt);
  const usage: Usage = subtractUsage(run.usage, run.inherited);
  const reason = oneLine(run.reason, 600);
  const last = steps.at(-1);
  const failure =
    last?.outcome?.kind === 'attempt-failed' &&
    last.state.next.kind !== 'deliver' &&
    last.outcome.failure.kind;
  const work = steps.filter(({ state }) => state.next.kind === 'step');
  const mayPass = work.length === 0 && postponedInARow(subject.pull.rounds.slice(0, -1)) < MAX_FALSE_STARTS;
  if (run.state !== 'cancelled' && (run.refused || mayPass || (failure && POSTPONING.includes(failure))))
    return postpone(subject, round, { reason, usage });

  const delivered = run.deliveries.find(
    ({ url, status }) => url === subject.pull.url && status === 'done',
  )?.commit;
  if (!delivered && run.state !== 'success' && run.state !== 'no-op') {
    const fact = `Pawl's round for this did not finish: it ended \`${run.state}\`. \`pawl status ${run.id}\` says why.`;
    return close(
      subject,
      round,
      { outcome: 'failed', reason, usage },
      repliesTo(round, fact),
      round.comments,
    );
  }

  const pushed = delivered !== undefined && delivered !== round.head;
  // A merge of the base is a push too, and answers no comment.
  const changed =
    pushed &&
    work.some(
      ({ state, outcome }) => outcome?.kind === 'worked' && outcome.position.tree !== state.turnStart.tree,
    );
  const written = await storedFile(store.blobs, run.position?.files ?? null, ANSWERS_FILE);
  const answers = parseAnswers(subject.mask(written?.toString() ?? ''));
  const said = cutEnd(subject.mask(work.findLast((step) => step.said)?.said ?? ''), 2000);
  const isDone = (index: number) => changed && !answers.get(index + 1)?.declined;
  const replies =
    round.comments.length > 0
      ? answersTo(round, (index) => ({
          fact: isDone(index)
            ? `Pawl pushed ${delivered}, which passes the loop's gates.`
            : 'Pawl changed nothing for this.',
          words: answers.get(index + 1)?.text || (answers.size === 0 ? said : ''),
        }))
      : pushed
        ? []
        : repliesTo(round, 'Pawl had a round for this, and changed nothing.', said);
  const undone = round.comments.filter((_, index) => !isDone(index));
  await close(subject, round, { outcome: pushed ? 'pushed' : 'unchanged', usage }, replies, undone);
}

/** The same for each thread or, without comments, on the pull request. */
function repliesTo(round: Round, fact: string, words = ''): Message[] {
  if (round.comments.length > 0) return answersTo(round, () => ({ fact, words }));
  return [message(paragraphs(`On ${markdownLine(round.cause, 500)}: ${fact}`, words && quoted(words)))];
}

/** One reply for each thread. */
function answersTo(
  { comments }: Round,
  answer: (index: number) => { fact: string; words: string },
): Message[] {
  const threads = new Map<string, { to: Round['comments'][number]; parts: Set<string> }>();
  for (const [index, comment] of comments.entries()) {
    const { fact, words } = answer(index);
    const thread = threads.get(comment.thread) ?? { to: comment, parts: new Set() };
    threads.set(comment.thread, thread);
    thread.parts.add(paragraphs(fact, words && quoted(words)));
  }
  return [...threads.values()].map(({ to: { thread, file, line, author, url }, parts }) => {
    const whose = `${markdownLine(author, 100)}'s comment`;
    const lead = file === undefined && `On ${url ? `[${whose}](<${encodeURI(url)}>)` : whose}:`;
    return { ...message(paragraphs(lead, ...parts)), to: { thread, file, line } };
  });
}

function paragraphs(...parts: (string | false)[]): string {
  return parts.filter(Boolean).join('\n\n');
}

function ending(pull: PullRecord, { runId }: Round, fields: Partial<Round>): Round[] | undefined {
  if (roundUnderWay(pull)?.runId !== runId) return undefined;
  return pull.rounds.map((each) =>
    each.runId === runId ? { ...each, ...fields, endedAt: Date.now() } : each,
  );
}

function close(
  subject: Subject,
  round: Round,
  fields: Partial<Round>,
  replies: Message[],
  undone: Round['comments'],
) {
  return subject.change((pull) => {
    const comments = round.comments.map((each) => ({ ...each, undone: undone.includes(each) }));
    const rounds = ending(pull, round, { ...fields, comments });
    if (!rounds) return {};
    // What a stop cut short is still to do, should it be followed again.
    if (!pull.following && fields.outcome === 'failed')
      return { rounds, handled: handledWithout(pull, round) };
    return { rounds, outbox: [...pull.outbox, ...replies] };
  });
}

/** Its causes start another round, after a rest that doubles. */
export function postpone(subject: Subject, round: Round, fields: Partial<Round>): Promise<void> {
  return subject.change((pull) => {
    const rounds = ending(pull, round, { ...fields, outcome: 'postponed' });
    if (!rounds) return {};
    const restMs = Math.min(
      (followOf(subject.plan)?.everyMs ?? 0) * 2 ** postponedInARow(rounds),
      LONGEST_REST_MS,
    );
    return { rounds, handled: handledWithout(pull, round), restUntil: Date.now() + restMs };
  });
}

function postponedInARow(rounds: Round[]): number {
  return rounds.length - 1 - rounds.findLastIndex(({ outcome }) => outcome !== 'postponed');
}
