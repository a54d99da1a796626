/** What needs a person. Ended runs come from the store's loose ends, and the rest from what is live now. */
import { digestOf } from '../protocol/digest.ts';
import { ENTRY_KINDS } from '../protocol/entry-kinds.ts';
import { PawlError } from '../protocol/errors.ts';
import type { Inbox, InboxEntry } from '../protocol/inbox.ts';
import { type Limit, usedOf } from '../protocol/limits.ts';
import type { Usage } from '../protocol/outcomes.ts';
import { oneLine, shortList } from '../protocol/text.ts';
import type { LooseEnd } from '../run/loose-end.ts';
import { waitsForPerson } from '../run/pull-request.ts';
import { type RunRecord, repoOf } from '../run/record.ts';
import { DAY_MS, ownUsage } from '../store/history.ts';
import { mergedByHand } from '../system/git/by-hand.ts';
import type { EngineContext } from './context.ts';
import { goalOf } from './outline.ts';
import { maskFor, wholeViewOf } from './runs.ts';
import { pullsHolding } from './triggers/loops.ts';
import { pausedInTemporal, pauseIn } from './triggers/schedules.ts';

const MOST_OF_A_KIND = 20;
const MOST_QUESTIONS = 100;
/** Of a fold. */
const MOST_RUNS = 4;
/** Any further runs that were merged by hand are found at the next look. */
const MOST_SEARCHES = 5;
const NEAR_A_CAP = 0.8;
const LAST_LOOK = 'look';

/** An entry before it is filled in from its run. */
interface Matter extends Partial<Omit<InboxEntry, 'id' | 'kind' | 'at' | 'run'>> {
  kind: InboxEntry['kind'];
  /** What it is about, and all about that which is news when it changes. */
  about: unknown[];
  at?: number | null;
  run?: RunRecord;
}

/** `since` takes the place of the last look. */
export async function readInbox(context: EngineContext, { since }: { since?: number } = {}): Promise<Inbox> {
  const live = await context.store.runs.list({ live: true });
  const { matters, more } = await findMatters(context, live);
  return {
    news: await newsOf(context, live, since),
    entries: await Promise.all(matters.map((matter) => entryOf(context, matter))),
    more,
  };
}

/** As {@link readInbox}, and the next one's news begin now. */
export async function lookAtInbox(context: EngineContext): Promise<Inbox> {
  const now = Date.now();
  const inbox = await readInbox(context);
  await context.store.marks.set(LAST_LOOK, now);
  return inbox;
}

export async function dismissEntries(context: EngineContext, ids: string[]): Promise<InboxEntry[]> {
  const { store } = context;
  const { matters } = await findMatters(context, await store.runs.list({ live: true }));
  const meant = matters.filter((matter) => ids.includes(idOf(matter)));
  const unknown = ids.filter((id) => !meant.some((matter) => idOf(matter) === id));
  if (unknown.length > 0)
    throw new PawlError(
      'not-found',
      `The inbox has no entry ${oneLine(shortList(unknown), 200)}: it may be settled, or have news. Nothing was dismissed. \`pawl inbox\` shows the entries.`,
    );
  for (const matter of meant) {
    const { kind, run } = matter;
    await (run && isLooseEnd(kind)
      ? store.looseEnds.dismiss(run.id)
      : store.marks.set(idOf(matter), Date.now()));
  }
  return Promise.all(meant.map((matter) => entryOf(context, matter)));
}

function isLooseEnd(kind: Matter['kind']): kind is LooseEnd {
  return kind === 'doubt' || kind === 'blocked' || kind === 'success';
}

function idOf({ kind, about }: Matter): string {
  return digestOf(JSON.stringify([kind, about])).slice(-8);
}

async function findMatters(context: EngineContext, live: RunRecord[]) {
  const current = [
    ...questions(live),
    ...pausedRuns(live),
    ...(await pullRequests(context)),
    ...(await pausedLoops(context)),
    ...(await spendNearCaps(context, live)),
  ];
  const dismissed = await context.store.marks.of(current.map(idOf));
  const matters: Matter[] = [];
  let more = 0;
  for (const kind of ENTRY_KINDS) {
    const found = isLooseEnd(kind)
      ? await looseEnds(context, kind)
      : { matters: current.filter((each) => each.kind === kind && !dismissed.has(idOf(each))), more: 0 };
    const shown = found.matters.slice(0, kind === 'question' ? MOST_QUESTIONS : MOST_OF_A_KIND);
    matters.push(...shown);
    more += found.more + found.matters.length - shown.length;
  }
  return { matters, more };
}

/** The first to expire comes first. One that has been answered stays open until the run's next step. */
function questions(live: RunRecord[]): Matter[] {
  return live
    .flatMap((run) => (run.approval && !run.approval.given ? { run, asked: run.approval } : []))
    .sort((a, b) => a.asked.expiresAt - b.asked.expiresAt)
    .map(({ run, asked: { id, requestedAt: at } }) => ({
      kind: 'question',
      about: [run.id, id, at],
      at,
      run,
    }));
}

/** A child that is paused with its parent is resumed with it. */
function pausedRuns(live: RunRecord[]): Matter[] {
  const held = new Set(live.flatMap(({ id, state, held }) => (state === 'paused' || held ? id : [])));
  return live
    .filter(({ state, parent }) => state === 'paused' && !held.has(parent ?? ''))
    .map((run) => ({ kind: 'pausedRun', about: [run.id, run.lease], run }));
}

async function looseEnds({ store, workerEnv }: EngineContext, kind: LooseEnd) {
  for (let searches = 0; ; searches++) {
    const { folds, more } = await store.looseEnds.folds(kind, MOST_OF_A_KIND, MOST_RUNS);
    const shown = folds.flatMap(({ runs }) => runs);
    const merged = searches < MOST_SEARCHES ? await mergedByHand(shown, workerEnv) : [];
    for (const { id } of merged) await store.apply(id, { kind: 'accepted', how: 'hand' });
    if (merged.length > 0) continue;
    const matters = folds.map(
      ({ count, runs: [run, ...earlier] }): Matter => ({
        ...{ kind, about: [run.id, run.endedAt], at: run.endedAt, run, count },
        earlier: earlier.map(({ id }) => id),
        worklist: (run.absorbed && run.parent) || undefined,
      }),
    );
    return { matters, more };
  }
}

/** Those that hold up a loop come first. */
async function pullRequests(context: EngineContext): Promise<Matter[]> {
  const { store } = context;
  const open = await store.pulls.list({ state: 'open' });
  const holding = new Set<string>();
  for (const loop of open.length > 0 ? await store.loops.list() : [])
    for (const { id } of pullsHolding(loop, await store.blobs.plan(loop.plan), open)) holding.add(id);
  const matters: Matter[] = [];
  for (const pull of open.filter((each) => waitsForPerson(each))) {
    const { id, latest, following, problem, openedAt: at } = pull;
    const holdsUp = holding.has(id);
    const about = [id, latest, holdsUp, following === undefined, problem === undefined, pull.rounds.length];
    const run = await store.runs.get(latest);
    if (run) matters.push({ kind: 'pullRequest', about, at, run, holdsUp });
  }
  return matters.sort((a, b) => Number(b.holdsUp) - Number(a.holdsUp));
}

async function pausedLoops(context: EngineContext): Promise<Matter[]> {
  const { store } = context;
  const loops = await store.loops.list();
  const schedules = await pausedInTemporal(context, loops);
  const matters: Matter[] = [];
  for (const loop of loops) {
    const { name, resumedAt, repository, checkout } = loop;
    const schedule = schedules.get(name);
    const paused = pauseIn(loop, schedule);
    if (paused === null) continue;
    // Temporal's token changes with each pause and resume there, of which the store knows nothing.
    const about = [name, paused, schedule?.raw.conflictToken?.join() ?? resumedAt];
    const [run] = await store.history.latest({ loop: name, repository }, 1);
    matters.push({
      ...{ kind: 'pausedLoop', about, run, pausedReason: paused },
      ...{ loop: name, repo: checkout ?? repository, item: null },
    });
  }
  return matters;
}

/** Of a live run, and of a loop's last 24 hours. Each shows only the limit that it is nearest to. */
async function spendNearCaps({ store }: EngineContext, live: RunRecord[]): Promise<Matter[]> {
  const near = (run: RunRecord, over: Limit['over'], usage: Usage): Matter[] => {
    const [spend] = (run.limits ?? [])
      .filter((limit) => limit.over === over)
      .map((limit) => ({ limit, used: usedOf(usage, limit.of) }))
      .sort((a, b) => b.used / b.limit.most - a.used / a.limit.most);
    if (!spend || spend.used < NEAR_A_CAP * spend.limit.most) return [];
    const about = [run.id, over, spend.used >= spend.limit.most];
    return [{ kind: 'spend', about, run, spend, ...(over === 'day' && { item: null }) }];
  };
  const ended = await store.listing.spendersSince(Date.now() - DAY_MS);
  const days = new Map<string, RunRecord[]>();
  for (const run of [...live, ...ended].sort((a, b) => b.startedAt - a.startedAt)) {
    if (run.parent !== null || run.refused) continue;
    const key = JSON.stringify([run.loop, run.workspace?.repository]);
    if (!days.has(key)) days.set(key, []);
    days.get(key)?.push(run);
  }
  return [
    ...[...days.values()].flatMap((runs) => {
      const capped = runs.find(({ limits }) => limits?.some(({ over }) => over === 'day'));
      return capped ? near(capped, 'day', ownUsage(runs)) : [];
    }),
    ...live.flatMap((run) => near(run, 'run', run.usage)),
  ];
}

async function entryOf(context: EngineContext, matter: Matter): Promise<InboxEntry> {
  const { about: _, at, run, ...given } = matter;
  const goal = run && goalOf(await context.store.blobs.plan(run.plan), run);
  return {
    id: idOf(matter),
    at: at ? new Date(at).toISOString() : null,
    loop: run?.loop ?? '',
    item: run ? await itemOf(context, run) : null,
    goal: run && goal ? oneLine((await maskFor(context, run))(goal), 200) : null,
    run: run ? await wholeViewOf(context, run) : null,
    count: 1,
    earlier: [],
    ...given,
    repo: given.repo ?? (run && repoOf(run)) ?? null,
  };
}

/** A rerun or a continuation has that of the run that it comes from. */
async function itemOf({ store }: EngineContext, run: RunRecord): Promise<string | null> {
  const first = run.continues?.kin[0] ?? run.lineage[0]?.id;
  const { trigger } = (first !== undefined && (await store.runs.get(first))) || run;
  return (trigger.kind !== 'after' && trigger.key) || null;
}

async function newsOf({ store }: EngineContext, live: RunRecord[], given?: number): Promise<Inbox['news']> {
  const looked = given ?? (await store.marks.of([LAST_LOOK])).get(LAST_LOOK);
  const since = looked ?? Date.now() - DAY_MS;
  const states = await store.listing.endedSince(since);
  const sum = (of: (row: (typeof states)[number]) => number) => states.reduce((all, row) => all + of(row), 0);
  return {
    since: new Date(since).toISOString(),
    firstLook: looked === undefined,
    ended: Object.fromEntries(states.map(({ state, runs }) => [state, Number(runs)])),
    costUsd: Math.round(sum(({ cost }) => cost ?? 0) * 1e6) / 1e6,
    unpriced: sum(({ runs, priced }) => runs - priced),
    live: live.filter(({ parent }) => parent === null).length,
  };
}
