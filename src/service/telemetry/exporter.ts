/** Sends spans to the collector that the standard OTEL_ variables name. OpenTelemetry's own exporter knows no proxy. */

import type { Agent } from 'node:https';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { convertLegacyHttpOptions } from '@opentelemetry/otlp-exporter-base/node-http';
import { ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import type { ReadableSpan, SpanExporter } from '@opentelemetry/sdk-trace-base';
import { environmentOf } from '../../protocol/home.ts';
import { fetchWith, proxyFor } from '../../system/outgoing.ts';

const [SUCCESS, FAILED] = [0, 1];

export function spanExporter(): SpanExporter {
  const env = environmentOf(process.env);
  const settings = convertLegacyHttpOptions({}, 'TRACES', 'v1/traces', {
    'Content-Type': 'application/x-protobuf',
  });
  if (!proxyFor(new URL(settings.url), env)) return new OTLPTraceExporter();

  const send = async (spans: ReadableSpan[]) => {
    const { ca, cert, key } = ((await settings.agentFactory('https:')) as Agent).options;
    const response = await fetchWith(env, { ca, cert, key })(settings.url, {
      method: 'POST',
      headers: await settings.headers(),
      body: ProtobufTraceSerializer.serializeRequest(spans),
      signal: AbortSignal.timeout(settings.timeoutMillis),
    });
    await response.body?.cancel();
    if (!response.ok) throw new Error(`The collector answered ${response.status}.`);
  };
  return {
    export: (spans, done) =>
      void send(spans).then(
        () => done({ code: SUCCESS }),
        (error) => done({ code: FAILED, error }),
      ),
    shutdown: async () => {},
  };
}
