/** Starts a run that goes on from a finished one, with more to do and a budget of its own. */

import type * as z from 'zod';
import type { continueRequestSchema, Run } from '../protocol/api.ts';
import { PawlError } from '../protocol/errors.ts';
import type { Limit } from '../protocol/limits.ts';
import { isFinal } from '../protocol/outcomes.ts';
import type { Mask } from '../protocol/secrets.ts';
import { cutMiddle, oneLine, plainText } from '../protocol/text.ts';
import type { RerunOrder } from '../protocol/workflow.ts';
import { type RunRecord, withWinnerOf } from '../run/record.ts';
import { type Plan, withRequest } from '../spec/plan.ts';
import type { EngineContext } from './context.ts';
import { inputsAfter, isStarting, launchAfter, planFor } from './rerun.ts';
import { findRun, maskFor, viewOf } from './runs.ts';
import { newRunId } from './start.ts';

/** For a round that Pawl starts itself. */
export interface Round {
  /** The new run's. A repeat with it starts nothing, and gives the same run. */
  id?: string;
  /** Text from outside, such as a log or a comment. Agents and judges get it as data, cut to fit. */
  evidence?: { title: string; text: string }[];
  /** In place of the spec's for one run: what is left of a budget that it shares. */
  limits?: Limit[];
}

export type ContinueOrder = z.output<typeof continueRequestSchema> & Round;

const MAX_EVIDENCE = { pieces: 50, chars: 60_000 };
const MAX_EARLIER = { messages: 10, chars: 2000 };

/**
 * `ref` may be any run of a chain: the new one goes on from the latest, and a round from `ref` itself. Throws a `conflict` while one
 * of them is live. Without `env` it has the worker's environment, as a triggered run has. Of the
 * earlier `.pawl-run` it gets only NOTES.md and PR.md, so any other file there at its end is its own.
 */
export async function continueRun(context: EngineContext, ref: string, request: ContinueOrder): Promise<Run> {
  const { store } = context;
  const { by, env, attended, mergeBase } = request;
  const begun = request.id === undefined ? undefined : await store.runs.get(request.id);
  if (begun?.workspace || (begun && isFinal(begun.state))) return viewOf(context, begun);

  const named = await findRun(context, ref);
  const last = await latestOf(context, named, request.id);
  // Nobody has asked for the work of a run that failed or was cancelled to be delivered after all.
  const unasked = request.id !== undefined || undefined;
  const earlier = unasked ? named : last;
  checkContinuable(earlier, await store.blobs.plan(earlier.plan));
  const whole = await planFor(context, earlier, request);
  // A worklist goes on as its last item, which had a race of its own.
  const item = earlier.tip && (await store.runs.get(earlier.tip.child));
  const plan = asking(
    { ...withWinnerOf(item, whole), forEach: undefined },
    request,
    await maskFor(context, earlier, env),
  );
  const inputs = inputsAfter(earlier, plan, env);
  // Nobody has seen why the last run stopped, which may be that these settings changed.
  const pushSettings = unasked && last.state !== 'success' ? last.workspace?.pushSettings : undefined;
  const continues = { mergeBase, unasked, limits: request.limits, pushSettings };
  const order: RerunOrder = { of: earlier.id, lease: null, fork: false, continues };
  const start = { inputs, rerun: await store.blobs.put(order), attended };

  const id = request.id ?? newRunId(plan);
  await store.change(last.id, (tx) => {
    const { successor } = tx.run;
    if (successor && successor.id !== last.successor?.id && successor.id !== id)
      throw goesOn(last.id, successor.id);
    tx.apply({ kind: 'rerunClaimed', rerunId: id });
  });
  const run = await launchAfter(context, last.id, { plan, start, env, id });
  await store.change(earlier.id, (tx) => {
    if (!tx.run.reruns.includes(id)) tx.apply({ kind: 'rerun', by, rerunId: id, continues: true });
  });
  return run;
}

/** The last run of the chain that has work to go on from. `own` is the one that is being started. */
async function latestOf(context: EngineContext, run: RunRecord, own: string | undefined): Promise<RunRecord> {
  const { id, state, successor } = run;
  if (!isFinal(state))
    throw new PawlError(
      'conflict',
      `${id} is still ${state}. Tell it with \`pawl steer ${id} TEXT\`, or wait for it with \`pawl wait ${id}\`.`,
    );
  if (!successor || successor.id === own) return run;
  const next = await context.store.runs.get(successor.id);
  if (next ? !isFinal(next.state) : await isStarting(context, successor)) throw goesOn(id, successor.id);
  return next?.workspace ? latestOf(context, next, own) : run;
}

function goesOn(id: string, as: string): PawlError {
  return new PawlError(
    'conflict',
    `${id} goes on already, as ${as}. Tell that run with \`pawl steer ${as} TEXT\`, or wait for it with \`pawl wait ${as}\`.`,
  );
}

function checkContinuable(
  { id, state, workspace, absorbed, parent, tip }: RunRecord,
  { forEach }: Plan,
): void {
  const refuse = (why: string) => new PawlError('bad-request', `${id} ${why}`);
  if (!workspace) throw refuse('never had a base, so there is no work to continue. Use `pawl rerun`.');
  if (absorbed) throw refuse(`has given its work to ${parent}. Continue or rerun that run.`);
  if (forEach?.separate)
    throw refuse(`has no work of its own. Continue one of its items, which \`pawl status ${id}\` lists.`);
  if (forEach && (state !== 'success' || !tip))
    throw refuse(
      `is a worklist that has not succeeded. \`pawl rerun ${id}\` takes up the items that are left.`,
    );
}

function asking(plan: Plan, { message, evidence = [] }: ContinueOrder, mask: Mask): Plan {
  const { request: before } = plan;
  const earlier = before ? [...before.earlier, cutMiddle(before.message, MAX_EARLIER.chars)] : [];
  return withRequest(plan, {
    message: mask(message),
    earlier: earlier.filter((each, at) => earlier.lastIndexOf(each) === at).slice(-MAX_EARLIER.messages),
    evidence: fitted(evidence, mask),
  });
}

/** Short pieces stay whole, and the long ones share what is left. */
function fitted(all: NonNullable<Round['evidence']>, mask: Mask) {
  const pieces = all
    .slice(0, MAX_EVIDENCE.pieces)
    .map(({ title, text }) => ({ title: oneLine(mask(title), 300), text: mask(plainText(text)) }));
  let room = MAX_EVIDENCE.chars;
  for (const [at, piece] of pieces.toSorted((a, b) => a.text.length - b.text.length).entries()) {
    piece.text = cutMiddle(piece.text, Math.floor(room / (pieces.length - at)));
    room -= piece.text.length;
  }
  const more = all.length - pieces.length;
  return more > 0 ? [...pieces, { title: `${more} more were left out`, text: '' }] : pieces;
}
