/** Finding sessions, and acting on a run through one. */
import type * as z from 'zod';
import type { Run, rerunRequestSchema } from '../protocol/api.ts';
import { PawlError } from '../protocol/errors.ts';
import type { PawlEvent } from '../protocol/events.ts';
import type { resumeRequestSchema, Session } from '../protocol/sessions.ts';
import { oneLine } from '../protocol/text.ts';
import type { RunRecord } from '../run/record.ts';
import type { SessionRecord } from '../store/sessions.ts';
import type { EngineContext } from './context.ts';
import { interruptRun, resumeRun, steerRun } from './control.ts';
import { rerunRun } from './rerun.ts';
import { findRun, type Page } from './runs.ts';

export interface FoundSession {
  id: string;
  run: RunRecord;
  /** Absent for the run's own session. */
  conversation?: SessionRecord;
}

/** `ref` is a conversation's id, or anything that names a run. */
export async function findSession(context: EngineContext, ref: string): Promise<FoundSession> {
  const conversation = await context.store.sessions.get(ref);
  const run = await findRun(context, conversation?.runId ?? ref).catch((error) => {
    if (!(error instanceof PawlError) || error.code !== 'not-found') throw error;
    throw new PawlError(
      'not-found',
      `There is no session "${oneLine(ref, 200)}". GET /api/runs/RUN/sessions lists those of a run.`,
    );
  });
  return { id: conversation?.id ?? run.id, run, conversation };
}

/** Whether it is a judge's. Its name does not tell, since a step and a gate may share one. */
export async function isOfGate(
  { store }: EngineContext,
  { id, runId, turn = 0 }: SessionRecord,
): Promise<boolean> {
  const steps = await store.steps.since(runId, turn);
  return steps.some(({ sessionId, state }) => sessionId === id && state.next.kind !== 'step');
}

export async function sessionView(
  { store }: EngineContext,
  { id, run, conversation }: FoundSession,
): Promise<Session> {
  const { startedAt, endedAt, health, turn } = conversation ?? run;
  return {
    sessionId: id,
    runId: run.id,
    stepId: conversation?.step ?? null,
    agentId: conversation ? `${run.loop}/${conversation.step}` : null,
    runtime: conversation?.runtime ?? null,
    status: endedAt === null ? 'active' : 'archived',
    threadId: conversation?.threadId ?? null,
    turnId: turn === undefined ? null : String(turn),
    requestedModel: conversation?.requestedModel ?? null,
    effectiveModel: conversation?.effectiveModel ?? null,
    startedAt: new Date(startedAt).toISOString(),
    endedAt: endedAt === null ? null : new Date(endedAt).toISOString(),
    health,
    lastSeq: await store.events.lastSeq(id),
  };
}

export async function getSession(context: EngineContext, ref: string): Promise<Session> {
  return sessionView(context, await findSession(context, ref));
}

/** The run's own, and then its conversations, oldest first. */
export async function sessionsOfRun(context: EngineContext, ref: string): Promise<Session[]> {
  const run = await findRun(context, ref);
  const conversations = (await context.store.sessions.ofRun(run.id)).sort(
    (a, b) => a.startedAt - b.startedAt,
  );
  return Promise.all(
    [undefined, ...conversations].map((conversation) =>
      sessionView(context, { id: conversation?.id ?? run.id, run, conversation }),
    ),
  );
}

export async function sessionEvents(context: EngineContext, ref: string, page: Page): Promise<PawlEvent[]> {
  return context.store.events.ofSession((await findSession(context, ref)).id, page.afterId, page.limit);
}

/** An archived conversation is refused: stopping the run would stop another's work. */
export async function interruptSession(context: EngineContext, ref: string, by: string): Promise<Run> {
  const { id, run, conversation } = await findSession(context, ref);
  if (conversation?.endedAt && run.endedAt === null)
    throw new PawlError(
      'conflict',
      `The session ${id} has ended. Interrupt the run's own session, ${run.id}.`,
    );
  return interruptRun(context, run.id, by);
}

export async function resumeSession(
  context: EngineContext,
  ref: string,
  { by, message }: z.output<typeof resumeRequestSchema>,
): Promise<Run> {
  const { run } = await findSession(context, ref);
  if (message !== undefined) await steerRun(context, run.id, { by, text: message, now: false });
  return resumeRun(context, run.id, by);
}

/** A linked run that takes the session's latest step anew, unless `from` names another. */
export async function forkSession(
  context: EngineContext,
  ref: string,
  request: z.output<typeof rerunRequestSchema>,
): Promise<Run> {
  const { run, conversation } = await findSession(context, ref);
  const gate = conversation && (await isOfGate(context, conversation)) ? 'gate:' : '';
  const latest =
    conversation?.turn === undefined ? `${run.turn}` : `${conversation.turn}/${gate}${conversation.step}`;
  return rerunRun(context, run.id, { ...request, from: request.from ?? latest });
}
