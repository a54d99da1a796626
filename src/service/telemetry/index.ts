/** Feeds metrics and traces from the store's events and from the activities. Neither holds a prompt, a command or output. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import type { Environment } from '../../protocol/home.ts';
import type { RunState, StepOutcome } from '../../protocol/workflow.ts';
import type { Store } from '../../store/store.ts';
import { Metrics } from './metrics.ts';

/** A collector that is away must not hold up a stop. */
const FLUSH_PATIENCE_MS = 2000;

export async function startTelemetry(store: Store, env: Environment) {
  const metrics = new Metrics();
  const traces = wantsTraces(env) ? new (await import('./traces.ts')).Traces() : undefined;
  const sinks = traces ? [metrics, traces] : [metrics];
  store.observe((run, events) => {
    for (const event of events) for (const sink of sinks) sink.onEvent(run, event);
  });

  const interceptor: ActivityInterceptorsFactory = ({ info }) => ({
    inbound: {
      async execute(input, next) {
        const begun = {
          runId: info.workflowExecution?.workflowId ?? '',
          activity: info.activityType,
          turn: (input.args[0] as Partial<RunState> | undefined)?.turn,
          startedAt: Date.now(),
        };
        let outcome = 'error';
        try {
          const result = (await next(input)) as StepOutcome | undefined;
          outcome = result?.kind === 'checked' ? result.verdict.status : (result?.kind ?? 'done');
          return result;
        } finally {
          for (const sink of sinks) sink.onActivity({ ...begun, outcome, endedAt: Date.now() });
        }
      },
    },
  });
  const close = () => Promise.race([traces?.close().catch(() => {}), sleep(FLUSH_PATIENCE_MS)]);
  return { metrics, interceptor, close };
}

/** An endpoint alone is not enough: a shell may have one for the agent, or for the project. */
function wantsTraces(env: Environment): boolean {
  return /^(1|true|otlp)$/i.test(env.PAWL_TRACES ?? '');
}
