/** Gives each watched pull request its workflow, and lets a person stop following one or take it up again. */
import { rmSync } from 'node:fs';
import type * as z from 'zod';
import type { followRequestSchema, Run } from '../protocol/api.ts';
import { PawlError } from '../protocol/errors.ts';
import { FOLLOW_WORKFLOW } from '../protocol/names.ts';
import type { Followed } from '../protocol/pull-request.ts';
import { oneLine } from '../protocol/text.ts';
import { handledWithout, type PullRecord, pullRequestOf, roundUnderWay } from '../run/pull-request.ts';
import { writeJson } from '../system/files.ts';
import { MESSAGES } from '../workflows/messages.ts';
import type { EngineContext } from './context.ts';
import { cancelRun } from './control.ts';
import { findRun, getRun } from './runs.ts';
import { describeWorkflow } from './workflow-status.ts';

/** The open ones, newest first. */
export async function listPullRequests({ store }: EngineContext): Promise<Followed[]> {
  const pulls = await store.pulls.list({ state: 'open' });
  return pulls.map((pull) => ({ ...pullRequestOf(pull), runId: pull.runId, loop: pull.loop }));
}

/** It gets the caller's environment, a look at once, and another try at a round that has just failed. One that was no longer followed also gets its limits anew. */
export async function followRun(
  context: EngineContext,
  ref: string,
  { env }: z.output<typeof followRequestSchema>,
): Promise<Run> {
  const { store, home, hosting } = context;
  const { id } = await findRun(context, ref);
  const pull = await pullOf(context, id);
  if (pull.state === 'merged')
    throw new PawlError('conflict', `${pull.url} is merged, so there is nothing to follow.`);
  if (!pull.followable)
    throw new PawlError(
      'bad-request',
      `The spec of ${id} had no pullRequest.follow. Add it, and go on with \`pawl continue ${id} --spec FILE -m TEXT\`.`,
    );
  await store.changePull(pull.id, (now) => {
    const { following, rounds, status, handled } = now;
    const last = rounds.at(-1);
    return {
      watched: true,
      following: following ?? { since: Date.now(), rounds: rounds.length, renewed: true },
      status: following ? status : 'Waiting for its next look',
      handled: last?.outcome === 'failed' ? handledWithout(now, last) : handled,
      ...{ restUntil: undefined, refusal: undefined, problem: undefined },
    };
  });
  if (env && !hosting.shared) writeJson(home.environmentFile(pull.id), env);
  await signal(context, pull);
  return getRun(context, id);
}

/** A round in progress is cancelled. Its fate is still learned. */
export async function unfollowRun(context: EngineContext, ref: string, by: string): Promise<Run> {
  const { id } = await findRun(context, ref);
  const pull = await stopFollowing(context, (await pullOf(context, id)).id, oneLine(by, 200));
  if (pull.watched) await wakeFollower(context, pull.id);
  return getRun(context, id);
}

async function stopFollowing(context: EngineContext, id: string, by: string): Promise<PullRecord> {
  const { store, home } = context;
  const pull = await store.changePull(id, ({ following }) =>
    following
      ? { following: undefined, problem: undefined, status: `No longer followed: stopped by ${by}` }
      : {},
  );
  const round = roundUnderWay(pull);
  if (round && (await store.runs.get(round.runId))) await cancelRun(context, round.runId, by);
  rmSync(home.runDir(id), { recursive: true, force: true });
  return pull;
}

async function pullOf(context: EngineContext, id: string): Promise<PullRecord> {
  const pull = await context.store.pulls.of(await findRun(context, id));
  if (pull) return pull;
  throw new PawlError(
    'bad-request',
    `Pawl knows of no pull request of ${id}. \`pawl pulls\` lists the open ones.`,
  );
}

/** Starts its workflow if it has none. One that was cancelled or terminated in Temporal stops the following. */
export async function wakeFollower(context: EngineContext, id: string): Promise<void> {
  const found = await describeWorkflow(context, id);
  const wasStopped = found?.status.name === 'CANCELLED' || found?.status.name === 'TERMINATED';
  const pull = await context.store.pulls.get(id);
  if (!pull?.watched) return;
  const sinceAsked = (found?.closeTime?.getTime() ?? 0) >= (pull.following?.since ?? 0);
  if (wasStopped && sinceAsked) await stopFollowing(context, id, 'a person in Temporal');
  await signal(context, pull);
}

async function signal({ temporal, hosting }: EngineContext, { id, url }: PullRecord): Promise<void> {
  await temporal.workflow.signalWithStart(FOLLOW_WORKFLOW, {
    workflowId: id,
    taskQueue: hosting.taskQueue,
    signal: MESSAGES.look,
    staticSummary: oneLine(url, 180),
  });
}

/** For those whose workflow never started, or was lost with Temporal's data. */
export async function restoreFollowers(context: EngineContext): Promise<void> {
  const { store, temporal, hosting } = context;
  const lacking = new Set(await store.pulls.watchedIds());
  if (lacking.size === 0) return;
  const query = `TaskQueue = '${hosting.taskQueue}' AND WorkflowType = '${FOLLOW_WORKFLOW}' AND ExecutionStatus = 'Running'`;
  for await (const { workflowId } of temporal.workflow.list({ query })) lacking.delete(workflowId);
  for (const id of lacking) await wakeFollower(context, id);
}
