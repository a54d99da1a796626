/** A fleet's activities as Temporal sees them, for the queue that all workers share and for a host's own. */

import { ApplicationFailure, Context } from '@temporalio/activity';
import { messageOf, PawlError, Unreachable } from '../../protocol/errors.ts';
import type { Activities, PlaceOrder, Setback } from '../../protocol/workflow.ts';
import { assertHost, LeaseLost } from '../../store/store.ts';
import { createActivities, HEARTBEAT_MS } from '../index.ts';
import type { Services } from '../services.ts';
import { arrive } from './arrive.ts';
import type { Member } from './member.ts';
import { placeRun } from './place.ts';

type Activity = (...args: unknown[]) => Promise<unknown>;

/** The run stays locked meanwhile. */
const ASK_MS = 5000;
/** In gRPC. */
const NOT_FOUND = 5;

const currentRun = () => Context.current().info.workflowExecution?.workflowId ?? '';

export function sharedActivities(services: Services, member: Member) {
  const whileAwaited = () => ({ ...services, store: services.store.fenced(currentRun(), assertAwaited()) });
  return {
    ...activitiesWith(services, whileAwaited),
    async placeRun(order: PlaceOrder): Promise<string> {
      const context = Context.current();
      const heartbeat = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
      try {
        return await placeRun(whileAwaited().store, member, currentRun(), order, context.cancellationSignal);
      } catch (error) {
        if (context.cancellationDetails?.cancelRequested) throw context.cancellationSignal.reason;
        const stopped = context.cancellationSignal.aborted || error instanceof LeaseLost;
        const setback: Setback = stopped ? 'Interrupted' : 'Unreachable';
        throw ApplicationFailure.nonRetryable(messageOf(error), error instanceof PawlError ? null : setback);
      } finally {
        clearInterval(heartbeat);
      }
    },
  };
}

export function hostActivities(services: Services, member: Member) {
  return activitiesWith(services, (name) => asHost(services, member, currentRun(), name === 'finishRun'));
}

/** Each call gets the services that `own` makes for it. */
function activitiesWith(services: Services, own: (name: keyof Activities) => Services) {
  const names = Object.keys(createActivities(services)) as (keyof Activities)[];
  const activity =
    (name: keyof Activities): Activity =>
    (...args) =>
      (createActivities(own(name))[name] as Activity)(...args);
  return Object.fromEntries(names.map((name) => [name, activity(name)]));
}

/**
 * The fence for a call that any worker may take, which has no host or lease to check. A worker that
 * was frozen or cut off still holds such calls, long after Temporal has given them to another.
 */
function assertAwaited(): () => Promise<void> {
  const { client, info } = Context.current();
  const request = { namespace: client.options.namespace, taskToken: info.taskToken };
  const ask = () => client.workflowService.recordActivityTaskHeartbeat(request);
  return () =>
    client.withDeadline(Date.now() + ASK_MS, ask).then(
      () => {},
      (error) => {
        if (error.code === NOT_FOUND) throw new LeaseLost('Temporal no longer waits for this call.');
        throw new Unreachable(`Temporal does not answer: ${messageOf(error)}`);
      },
    );
}

/** Services that work on the run only while this worker is its host. A run can end without its commits at hand. */
export function asHost(services: Services, { id }: Member, runId: string, ending: boolean): Services {
  const own: Services = {
    ...services,
    store: services.store.fenced(runId, (run) => assertHost(run, id)),
    admit: () =>
      arrive(own, id, runId).catch((error) => {
        if (!ending) throw error;
        services.log.warn({ runId, err: error }, 'ending a run without its commits');
      }),
  };
  return own;
}
