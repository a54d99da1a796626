/** Turns what a run's agents and judges did into scripts, so that the run can be played again without a model. */

import { isUtf8 } from 'node:buffer';
import { MAX_HAND_OVERS, type Replay, type ReplayAction, SECOND_OPINION } from '../../protocol/bundle.ts';
import type { EventType, PawlEvent } from '../../protocol/events.ts';
import { type Failure, sumUsage } from '../../protocol/outcomes.ts';
import type { StartedRun } from '../../run/record.ts';
import { leadMetricOf, type Plan } from '../../spec/plan.ts';
import { StoredFiles } from '../../store/blobs.ts';
import type { StepRecord } from '../../store/steps.ts';
import { type Git, LINK, readable } from '../../system/git/git.ts';
import type { EngineContext } from '../context.ts';
import type { Room } from './room.ts';

const TOLD: EventType[] = ['message.delta', 'runtime.turn.completed', 'runtime.turn.failed'];
const MAX_EVENTS = 200_000;

interface Source {
  context: EngineContext;
  plan: Plan;
  git: Git;
  room: Room;
  restored: PawlEvent[];
  told(sessionId: string): Promise<PawlEvent[]>;
}

/** Null unless every turn fits, since a replay that stops halfway would end differently. */
export async function replayOf(context: EngineContext, run: StartedRun, plan: Plan, git: Git, room: Room) {
  const { store } = context;
  if (plan.forEach || run.candidates || plan.steps.some(({ kind }) => kind === 'loop')) {
    room.omitted.push('The replay: this run has child runs. Export one of those.');
    return null;
  }
  if (run.workspace.original) {
    room.omitted.push('The replay: this run took over or merged work that none of its turns made.');
    return null;
  }
  const sessions = new Map<string, PawlEvent[]>();
  const told = async (id: string) =>
    sessions.get(id) ?? sessions.set(id, await store.events.latest(id, TOLD, MAX_EVENTS)).get(id) ?? [];
  const source = { context, plan, git, room, told, restored: await restorationsOf(context, run) };
  const steps = await store.steps.since(run.id, 0);
  const lead = leadMetricOf(plan);
  const changes = steps.filter(({ tookOver }) => tookOver);
  if (changes.length > MAX_HAND_OVERS) {
    room.omitted.push(`The replay: the agent changed more than ${MAX_HAND_OVERS} times.`);
    return null;
  }
  // Only a baseline's hand-overs come before every score.
  if (
    changes.some(({ name, state }) => state.next.kind === 'gate' && name === lead?.name && state.turn > 0)
  ) {
    room.omitted.push(
      'The replay: two agents scored this run, and a script cannot play whose scores were compared.',
    );
    return null;
  }
  const before = room.bytes;
  const replay: Replay = { base: run.workspace.base, steps: [], judges: [] };
  const players = [
    ...plan.steps
      .filter(({ kind }) => kind === 'agent')
      .map(({ name }) => ({ name, kind: 'step', list: replay.steps })),
    ...plan.gates
      .filter(({ kind }) => kind === 'judge')
      .map(({ name }) => ({ name, kind: 'gate', list: replay.judges })),
    ...(steps.some(({ sessionId, confirmation }) => sessionId && confirmation)
      ? [{ name: SECOND_OPINION, kind: 'confirm', list: replay.judges }]
      : []),
  ];
  for (const { name, kind, list } of players) {
    const own = steps.filter(
      (step) => (step.name === name || kind === 'confirm') && step.state.next.kind === kind,
    );
    const handOvers = own.filter((step) => changes.includes(step)).length;
    const turns: ReplayAction[][] = [];
    for (let turn = 0; turn <= run.turn; turn++) {
      const attempts = own.filter(({ state }) => state.turn === turn);
      const actions = room.take(await actionsOf(source, attempts, handOvers > 0), before / 3);
      if (!actions) {
        room.bytes = before;
        room.omitted.push(`The replay: turn ${turn} is over the size limit.`);
        return null;
      }
      turns.push(actions);
    }
    const [baseline = [], ...rest] = turns;
    list.push({
      name,
      ...(baseline.length > 0 && { baseline }),
      turns: rest,
      ...(handOvers > 0 && { handOvers }),
    });
  }
  return replay;
}

/** Oldest first. The steps that a rerun took over have theirs in earlier runs, which may have gone on since. */
async function restorationsOf({ store }: EngineContext, run: StartedRun): Promise<PawlEvent[]> {
  let events: PawlEvent[] = [];
  let until = Number.POSITIVE_INFINITY;
  for (const { id } of [...run.lineage, run].reverse()) {
    const own = await store.events.latest(id, ['loop.restored'], MAX_EVENTS);
    events = [...own.filter(({ ts }) => ts < until), ...events];
    until = (await store.runs.get(id))?.startedAt ?? until;
  }
  return events;
}

/**
 * Each failed attempt fails again, and the last does the work of them all. A stall hands the work over by
 * itself. Any other hand-over is played as a failure that is not retried.
 */
async function actionsOf(source: Source, attempts: StepRecord[], isList: boolean): Promise<ReplayAction[]> {
  const [first] = attempts;
  const last = attempts.at(-1);
  if (!first || !last) return [];
  const errors = attempts.flatMap(({ outcome }, at) => {
    const next = attempts[at + 1];
    if (outcome?.kind !== 'attempt-failed') return [];
    return errorOf(next?.tookOver ? { ...outcome.failure, kind: 'broken' } : outcome.failure);
  });
  const came = first.tookOver;
  if (came && !came.afterStall) errors.unshift(errorOf({ kind: 'broken', message: came.cause }));
  // Those that handed over earlier are tried once more, and must fail too.
  const ending = (last.outcome?.kind === 'attempt-failed' ? errors.splice(-1) : []).map((error) =>
    isList ? { ...error, times: undefined } : error,
  );
  const events = (await Promise.all(attempts.map((step) => eventsOf(source, step)))).flat();
  const { unpricedTokens: _, ...usage } = sumUsage(
    events.flatMap(({ data }) => ('usage' in data ? data.usage : [])),
  );
  const known = Object.entries(usage).filter(([, figure]) => figure !== null);
  return [
    ...errors,
    ...(last.state.next.kind === 'step' ? await editsOf(source, first, last) : []),
    ...messagesOf(events, last),
    ...(known.length > 0 ? [{ kind: 'usage' as const, ...Object.fromEntries(known) }] : []),
    ...ending,
  ];
}

/** A rerun's inherited steps lead to the sessions of the run before it. */
async function eventsOf({ told, plan }: Source, step: StepRecord): Promise<PawlEvent[]> {
  const { sessionId, state, startedAt } = step;
  const events = sessionId ? await told(sessionId) : [];
  // One that ran beside others had a conversation to itself, perhaps in an earlier step's attempt.
  const { next } = state;
  if (next.kind !== 'step' || plan.steps[next.index]?.group !== undefined) return events;
  return events.filter(({ data, ts }) => {
    if ('messageId' in data) return data.messageId.startsWith(`${step.lease}.`);
    const own =
      'attempt' in data && data.turnId === String(state.turn) && data.attempt === state.tries.attempt;
    return own && ts >= startedAt;
  });
}

function messagesOf(events: PawlEvent[], { said }: StepRecord): ReplayAction[] {
  const messages = new Map<string, string>();
  for (const { type, data } of events)
    if (type === 'message.delta')
      messages.set(data.messageId, (messages.get(data.messageId) ?? '') + data.text);
  const texts = messages.size > 0 ? [...messages.values()] : said ? [said] : [];
  return texts.map((text) => ({ kind: 'say', text }));
}

async function editsOf({ context, git, room, restored }: Source, first: StepRecord, last: StepRecord) {
  const { outcome, agentDone, startedAt, state } = last;
  if (!outcome || !('position' in outcome) || !outcome.position) return [];
  const from = first.state.tries.from;
  // What the agent did to protected paths is in no checkpoint, and is part of what happened.
  const kept = last.restored && restored.find(({ ts }) => ts >= startedAt)?.data;
  const to = kept && 'ref' in kept && kept.ref ? kept.ref : outcome.position.commit;
  const note = (path: string, why: string) =>
    room.omitted.push(`${room.mask(path).slice(0, 200)}, in the replay of turn ${state.turn}: ${why}.`);
  const { blocked, nothing } = agentDone ?? {};
  return [
    ...(await editsBetween(git, from.commit, to, room, note)),
    ...(await runFileEdits(context, from.files, outcome.position.files, room)),
    ...(blocked ? [{ kind: 'write' as const, path: '.pawl-run/BLOCKED.md', content: blocked }] : []),
    ...(nothing ? [{ kind: 'write' as const, path: '.pawl-run/NOTHING.md', content: nothing }] : []),
  ];
}

function errorOf({ kind, message }: Failure): ReplayAction {
  const errorKind = kind === 'timeout' || kind === 'idle' || kind === 'budget' ? 'transient' : kind;
  return { kind: 'error', errorKind, message, times: 1, ...(kind === 'usage-limit' && { retryAfterMs: 1 }) };
}

// The writes and deletions that lead from one state of a worktree to another.

/** Deletions come first, since a file may take a folder's place. */
async function editsBetween(
  git: Git,
  from: string,
  to: string,
  room: Room,
  omit: (path: string, why: string) => void,
) {
  const deletions: ReplayAction[] = [];
  const writes: ReplayAction[] = [];
  let bytes = 0;
  for (const { raw, change, was, now } of await git.differences('diff-tree', from, to)) {
    if (bytes > room.bytes) break;
    const { mode, object } = now;
    const path = readable(raw);
    if (change === 'deleted' || was.mode === LINK) deletions.push({ kind: 'delete', path });
    if (change === 'deleted') continue;
    if (!mode.startsWith('100')) omit(path, 'a script cannot make a link or a submodule');
    else if (Number(await git.text(['cat-file', '-s', object])) > room.bytes / 2)
      omit(path, 'over the size limit');
    else {
      const content = await git.bytes(['cat-file', 'blob', object]);
      bytes += content.length;
      writes.push({ ...write(path, content, room), executable: mode === '100755' });
    }
  }
  return [...deletions, ...writes];
}

/** Pawl writes `steps/` itself, from what the agent says last. */
async function runFileEdits({ store }: EngineContext, from: string | null, to: string | null, room: Room) {
  const [before, after] = [
    await StoredFiles.open(store.blobs, from),
    await StoredFiles.open(store.blobs, to),
  ];
  const actions: ReplayAction[] = [];
  for (const name of after.changedSince(before)) {
    if (name.startsWith('steps/')) continue;
    const [path, content] = [`.pawl-run/${name}`, await after.read(name)];
    if (content) actions.push(write(path, content, room));
    else actions.unshift({ kind: 'delete', path });
  }
  return actions;
}

function write(path: string, bytes: Buffer, { mask }: Room) {
  if (isUtf8(bytes)) return { kind: 'write' as const, path, content: bytes.toString() };
  const content = Buffer.from(mask(bytes.toString('latin1')), 'latin1').toString('base64');
  return { kind: 'write' as const, path, content, base64: true };
}
