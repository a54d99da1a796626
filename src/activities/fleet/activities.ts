/** A fleet's activities as Temporal sees them, for the queue that all workers share and for a host's own. */
import { ApplicationFailure, Context } from '@temporalio/activity';
import { messageOf, PawlError } from '../../protocol/errors.ts';
import type { Activities, PlaceOrder, Setback } from '../../protocol/workflow.ts';
import { createActivities, HEARTBEAT_MS } from '../index.ts';
import type { Services } from '../services.ts';
import { arrive } from './arrive.ts';
import type { Member } from './member.ts';
import { placeRun } from './place.ts';

type Activity = (...args: unknown[]) => Promise<unknown>;

const currentRun = () => Context.current().info.workflowExecution?.workflowId ?? '';

export function sharedActivities(services: Services, member: Member) {
  return {
    ...createActivities(services),
    async placeRun(order: PlaceOrder): Promise<string> {
      const context = Context.current();
      const heartbeat = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
      try {
        return await placeRun(services.store, member, currentRun(), order, context.cancellationSignal);
      } catch (error) {
        if (context.cancellationDetails?.cancelRequested) throw context.cancellationSignal.reason;
        const setback: Setback = context.cancellationSignal.aborted ? 'Interrupted' : 'Unreachable';
        throw ApplicationFailure.nonRetryable(messageOf(error), error instanceof PawlError ? null : setback);
      } finally {
        clearInterval(heartbeat);
      }
    },
  };
}

export function hostActivities(services: Services, member: Member): Record<string, Activity> {
  const names = Object.keys(createActivities(services)) as (keyof Activities)[];
  const fenced =
    (name: keyof Activities): Activity =>
    (...args) => {
      const own = asHost(services, member, currentRun(), name === 'finishRun');
      return (createActivities(own)[name] as Activity)(...args);
    };
  return Object.fromEntries(names.map((name) => [name, fenced(name)]));
}

/** Services that work on the run only while this worker is its host. A run can end without its commits at hand. */
export function asHost(services: Services, { id }: Member, runId: string, ending: boolean): Services {
  const own: Services = {
    ...services,
    store: services.store.fenced(runId, id),
    admit: () =>
      arrive(own, id, runId).catch((error) => {
        if (!ending) throw error;
        services.log.warn({ runId, err: error }, 'ending a run without its commits');
      }),
  };
  return own;
}
