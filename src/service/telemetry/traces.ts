/**
 * OpenTelemetry traces: one for each run, with a span for each activity. The trace's ids come from
 * the run's, so the hosts of a fleet agree on them and nothing passes through Temporal.
 */
import { createHash, randomBytes } from 'node:crypto';
import { type Attributes, ROOT_CONTEXT, SpanStatusCode, TraceFlags, trace } from '@opentelemetry/api';
import {
  defaultResource,
  detectResources,
  envDetector,
  hostDetector,
  resourceFromAttributes,
} from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { thisBuild } from '../../protocol/build.ts';
import type { NewEvent } from '../../run/draft.ts';
import type { RunRecord } from '../../run/record.ts';
import { spanExporter } from './exporter.ts';
import type { ActivityReport } from './metrics.ts';

function idsOf(runId: string) {
  const digest = createHash('sha256').update(runId).digest('hex');
  return { traceId: digest.slice(0, 32), spanId: digest.slice(32, 48), traceFlags: TraceFlags.SAMPLED };
}

export class Traces {
  /** Set while a run's own span is made. */
  private root?: ReturnType<typeof idsOf>;
  private readonly provider = new BasicTracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes({ 'service.name': 'pawl', 'service.version': thisBuild().version }))
      .merge(detectResources({ detectors: [hostDetector, envDetector] })),
    spanProcessors: [new BatchSpanProcessor(spanExporter())],
    idGenerator: {
      generateTraceId: () => this.root?.traceId ?? randomBytes(16).toString('hex'),
      generateSpanId: () => this.root?.spanId ?? randomBytes(8).toString('hex'),
    },
  });
  private readonly tracer = this.provider.getTracer('pawl');

  onEvent(run: RunRecord, { type, data, ts }: NewEvent): void {
    if (type !== 'loop.finished') return;
    const attributes: Attributes = {
      'pawl.run.id': run.id,
      'pawl.loop': run.loop,
      'pawl.state': data.state,
      'pawl.turns': run.turn,
      'pawl.cost_usd': run.usage.costUsd ?? undefined,
      'gen_ai.usage.input_tokens': run.usage.inputTokens ?? undefined,
      'gen_ai.usage.output_tokens': run.usage.outputTokens ?? undefined,
    };
    this.root = idsOf(run.id);
    const span = this.tracer.startSpan(`run ${run.loop}`, {
      attributes,
      startTime: run.startedAt,
      root: true,
    });
    this.root = undefined;
    if (!['success', 'no-op', 'cancelled'].includes(data.state))
      span.setStatus({ code: SpanStatusCode.ERROR, message: data.state });
    span.end(ts);
  }

  onActivity({ runId, activity, outcome, turn, startedAt, endedAt }: ActivityReport): void {
    const attributes = { 'pawl.run.id': runId, 'pawl.outcome': outcome, 'pawl.turn': turn };
    const parent = trace.setSpanContext(ROOT_CONTEXT, idsOf(runId));
    const span = this.tracer.startSpan(activity, { attributes, startTime: startedAt }, parent);
    if (outcome === 'error') span.setStatus({ code: SpanStatusCode.ERROR });
    span.end(endedAt);
  }

  /** Sends what is left. */
  close(): Promise<void> {
    return this.provider.shutdown();
  }
}
