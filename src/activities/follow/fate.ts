/** A pull request's end, and what later runs learn from a rejection. */
import type { Forge, PullRequestState } from '../../forges/forge.ts';
import { DAY_MS, newEntry } from '../../memory/entries.ts';
import { openMemory } from '../../memory/index.ts';
import { within } from '../../memory/patience.ts';
import { messageOf } from '../../protocol/errors.ts';
import type { Environment } from '../../protocol/home.ts';
import { oneLine } from '../../protocol/text.ts';
import { subjectOf } from '../memory/retain.ts';
import type { Services } from '../services.ts';
import { asksForSomething, byWriters } from './comments.ts';
import { commentKey } from './decide.ts';
import { warn } from './outbox.ts';
import { Subject } from './subject.ts';

const MAX_REASONS = 3;
const MEMORY_PATIENCE_MS = 10_000;
/** How many of a loop's open pull requests its next run asks about. */
const MAX_ASKED = 20;

export async function noteFate(
  subject: Subject,
  forge: Forge,
  { state, closedBy }: PullRequestState,
): Promise<void> {
  const by = closedBy ? ` by ${oneLine(closedBy, 100)}` : '';
  const reason = state === 'closed' ? await reasonFor(subject, forge) : '';
  // First, since the same words again change nothing in a memory.
  if (state === 'closed' && subject.pull.state !== 'closed')
    await remember(subject, reason).catch((error) =>
      warn(subject, `Why ${subject.pull.url} was closed is not remembered. ${messageOf(error)}`),
    );
  if (state === 'merged') await noteAccepted(subject);
  const status =
    state === 'merged'
      ? `Merged${by}`
      : `Closed${by} without a merge${reason && `. ${oneLine(reason, 300)}`}`;
  await subject.change(() => ({ state, status, following: undefined, problem: undefined }));
}

/** Each run that has delivered to it. The work of a round that failed is not in it. */
async function noteAccepted({ services: { store }, pull }: Subject): Promise<void> {
  const latest = await store.runs.get(pull.latest);
  for (const id of new Set([pull.runId, ...(latest?.continues?.kin ?? []), pull.latest])) {
    const run = await store.runs.get(id);
    if (run?.deliveries.some(({ status, url }) => status === 'done' && url === pull.url))
      await store.apply(id, { kind: 'accepted', how: 'pullRequest' });
  }
}

/** The last things that people with write access said, and that no round has seen to. */
async function reasonFor(subject: Subject, forge: Forge): Promise<string> {
  const { number, rounds } = subject.pull;
  const met = new Set(rounds.filter(({ outcome }) => outcome === 'pushed').flatMap(({ keys }) => keys));
  const open = (await forge.comments(number)).filter(
    (each) => asksForSomething(each) && !met.has(commentKey(each.id)),
  );
  return (await byWriters(forge, open))
    .slice(-MAX_REASONS)
    .map(({ author, body }) => `${oneLine(author.name, 100)}: "${oneLine(subject.mask(body), 800)}"`)
    .join(' ');
}

async function remember(subject: Subject, reason: string): Promise<void> {
  const { services, run, plan, pull } = subject;
  if (plan.memory.backend === 'off') return;
  const text = [
    `The pull request ${pull.url} was closed without being merged.`,
    subjectOf({ plan, run }),
    reason || 'Nobody said why.',
  ];
  const entry = newEntry(pull.repository, {
    kind: reason ? 'manual' : 'attempt',
    text: subject.mask(text.filter(Boolean).join(' ')),
    loop: plan.memory.scope === 'repo' ? null : run.loop,
    importance: reason ? 0.9 : undefined,
    expiresInMs: 180 * DAY_MS,
  });
  const { store, home } = services;
  const opening = { repository: pull.repository, loop: run.loop, settings: plan.memory, store, home };
  await within(MEMORY_PATIENCE_MS, undefined, (signal) =>
    openMemory({ ...opening, env: subject.env, signal }).retain([entry]),
  );
}

/** For a run that begins: its `lastSuccess` and its memory must know of a rejection that no look has met yet. */
export async function learnFates(
  services: Services,
  key: { loop: string; repository: string },
  env: Environment,
) {
  const { store, engine, log } = services;
  const open = await store.pulls.list({ loop: key.loop, state: 'open' });
  const listed = new Map<string, number[]>();
  try {
    for (const pull of open.filter(({ repository }) => repository === key.repository).slice(0, MAX_ASKED)) {
      const subject = await Subject.of(services, pull, env);
      const forge = await subject.forge();
      const place = JSON.stringify(pull.address);
      const numbers = listed.get(place) ?? (await forge.listOpen()).map(({ number }) => number);
      listed.set(place, numbers);
      const found = numbers.includes(pull.number) ? undefined : await forge.state(pull.number);
      if (!found || found.state === 'open') continue;
      await noteFate(subject, forge, found);
      await engine.wakeFollower(pull.id);
    }
  } catch (error) {
    // A later run then goes back for what this one leaves out.
    log.warn({ loop: key.loop, kind: (error as Error).name }, 'could not learn the fate of a pull request');
  }
}
