/** Gathers one run into a bundle. Its parts take their room in the order that a bug report needs them. */

import { isUtf8 } from 'node:buffer';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import type * as z from 'zod';
import type { Bundle, exportRequestSchema } from '../../protocol/bundle.ts';
import { messageOf, PawlError } from '../../protocol/errors.ts';
import type { PawlEvent, Receipt } from '../../protocol/events.ts';
import type { Evidence } from '../../protocol/evidence.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import { isStarted, type RunRecord } from '../../run/record.ts';
import type { Plan } from '../../spec/plan.ts';
import { readText } from '../../system/files.ts';
import { readablePatch } from '../../system/git/changes.ts';
import type { Git } from '../../system/git/git.ts';
import { firstMissing, repositoryOf } from '../changes.ts';
import type { EngineContext } from '../context.ts';
import { evidenceOf } from '../evidence.ts';
import { executionOf, findRunHere, maskFor, wholeViewOf } from '../runs.ts';
import { turnsOf } from '../turns.ts';
import { replayOf } from './replay.ts';
import { Room } from './room.ts';

/** For the bundle's own keys, and its notes of what is missing. */
const RESERVED_BYTES = 32 * 1024;
const MAX_NOTES = 20;
const MAX_PROMPTS = 1000;
const PAGE = 500;

export async function exportRun(
  context: EngineContext,
  ref: string,
  { maxBytes, env }: z.output<typeof exportRequestSchema>,
): Promise<Bundle> {
  const run = await findRunHere(context, ref);
  const plan = await context.store.blobs.plan(run.plan);
  const room = new Room(maxBytes - RESERVED_BYTES, await maskFor(context, run, env));
  const head = room.take({
    run: await wholeViewOf(context, run),
    inputs: run.inputs,
    plan: withoutFiles(plan),
    spec: readText(run.spec) ?? null,
  });
  if (!head)
    throw new PawlError(
      'bad-request',
      `The spec of ${run.id} alone is over the size limit. Give a higher one.`,
    );
  const { omitted } = room;
  if (!isFinal(run.state)) omitted.push(`Whatever comes next: the run is still ${run.state}.`);
  if (run.removed.output)
    omitted.push("The agents' prompts, messages and commands: `pawl gc` has removed them.");

  const git = await withCommits(context, run);
  if (!git) omitted.push("The patches and the replay: the run's commits are not in its repository.");
  const evidence = await evidenceOf(context, run.id);
  const replay = git && isStarted(run) ? await replayOf(context, run, plan, git, room) : null;
  const [kept = null] = await room.takeSome('receipts of the run', 1 / 2, [evidence]);
  const patches = git ? await room.takeSome('patches', 1 / 3, patchesOf(context, git, run, evidence)) : [];
  const prompts = await room.takeSome('prompts', 1 / 3, promptsOf(context, run));
  const history = await room.takeSome('Temporal histories', 1 / 2, historiesOf(context, run.id, room));
  const log = await logOf(context, run, room);
  // The last notes are of whole parts, and the first may be of single files.
  const notes =
    omitted.length > MAX_NOTES
      ? [`${omitted.length - MAX_NOTES} more things.`, ...omitted.slice(-MAX_NOTES)]
      : omitted;
  return {
    format: 'pawl-export',
    v: 1,
    pawl: context.build.version,
    exportedAt: new Date().toISOString(),
    ...head,
    evidence: kept,
    replay,
    patches,
    prompts,
    history: history.reverse(),
    ...log,
    omitted: notes,
  };
}

/** The files of hidden gates are held out, and a script is told by the replay. */
function withoutFiles(plan: Plan): Bundle['plan'] {
  return JSON.parse(JSON.stringify(plan), function (key, value) {
    return (key === 'files' && this.hidden === true) || (key === 'script' && this.runtime === 'scripted')
      ? undefined
      : value;
  });
}

async function withCommits(context: EngineContext, run: RunRecord) {
  const git = repositoryOf(context, run);
  return git && run.position && !(await firstMissing(git, [run.position.commit])) ? git : undefined;
}

async function* patchesOf({ store }: EngineContext, git: Git, run: RunRecord, { turns }: Evidence) {
  const steps = await store.steps.since(run.id, 0);
  const starts = new Map(turnsOf(run, steps).map(({ turn, from }) => [turn, from.commit]));
  for (const { turn, checkpoint: to, files } of turns) {
    const from = starts.get(turn);
    if (from && files.length > 0) yield { turn, from, to, patch: await readablePatch(git, from, to) };
  }
}

async function* promptsOf({ store }: EngineContext, run: RunRecord) {
  for (const { id } of (await store.sessions.ofRun(run.id)).sort((a, b) => a.startedAt - b.startedAt))
    for (const { type, data, sessionId, ts } of await store.events.latest(id, ['message.user'], MAX_PROMPTS))
      if (type === 'message.user') yield { sessionId, ts, text: data.text };
}

/** From the end backwards, since that is where a run went wrong. */
async function logOf({ store }: EngineContext, run: RunRecord, room: Room) {
  const events: PawlEvent[] = [];
  const receipts = new Map<string, Receipt>();
  const done = () => ({ events: events.reverse(), receipts: [...receipts.values()].reverse() });
  for (let last = run.lastEventId; last > 0; last -= PAGE) {
    const page = (await store.events.ofRun(run.id, Math.max(0, last - PAGE), PAGE)).filter(
      ({ id }) => id <= last,
    );
    const found = await store.events.receipts(
      run.id,
      page.flatMap((event) => executionOf(event) ?? []),
    );
    for (const event of page.reverse()) {
      const id = executionOf(event) ?? '';
      const kept = room.take({ event, receipt: receipts.has(id) ? undefined : found.get(id) });
      if (!kept) {
        room.omitted.push(`The events up to id ${event.id}: over the size limit.`);
        return done();
      }
      events.push(kept.event);
      if (kept.receipt) receipts.set(id, kept.receipt);
    }
  }
  return done();
}

// A run's Temporal history, in the JSON that Temporal's own tools read.

/** One entry for each continue-as-new, newest first. */
async function* historiesOf({ temporal }: EngineContext, runId: string, room: Room) {
  // Payloads are base64, in which no mask would find a secret.
  const maskPayload = (key: string, value: unknown) => {
    const bytes = key === 'data' && typeof value === 'string' && Buffer.from(value, 'base64');
    return bytes && isUtf8(bytes) ? Buffer.from(room.mask(bytes.toString())).toString('base64') : value;
  };
  try {
    let executionId: string | null | undefined = (await temporal.workflow.getHandle(runId).describe()).runId;
    while (executionId) {
      const history = await temporal.workflow.getHandle(runId, executionId).fetchHistory();
      const { events } = JSON.parse(historyToJSON(history), maskPayload);
      yield { executionId, events } as Bundle['history'][number];
      executionId = history.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
    }
  } catch (error) {
    room.omitted.push(`Temporal's history: ${room.mask(messageOf(error)).slice(0, 300)}`);
  }
}
