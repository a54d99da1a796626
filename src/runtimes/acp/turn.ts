/** One turn with an ACP agent: start it, open the conversation, prompt it, and let it go. */
import { Readable, Writable } from 'node:stream';
import {
  type AnyMessage,
  type ClientContext,
  client,
  ndJsonStream,
  PROTOCOL_VERSION,
  RequestError,
} from '@agentclientprotocol/sdk/unstable';
import { type Child, shell } from '../../system/supervisor.ts';
import { acceptThread } from '../events.ts';
import { unfinished } from '../json-lines.ts';
import { ending, LINGER_MS } from '../process.ts';
import { neverACommand } from '../prompt.ts';
import type { AttemptRequest, AttemptResult, RuntimeHost } from '../runtime.ts';
import { failure, failureOfRpc, TITLE } from './errors.ts';
import { Meter } from './meter.ts';
import { answer } from './questions.ts';
import { AcpReader } from './reader.ts';
import { canResume, openSession } from './session.ts';
import { notification, promptResponse, question } from './wire.ts';

export class Turn {
  private readonly meter: Meter;
  private readonly reader: AcpReader;
  private resuming = false;
  private cancel: (() => void) | undefined;

  constructor(
    private readonly request: AttemptRequest,
    private readonly host: RuntimeHost,
  ) {
    this.meter = new Meter(request, host);
    this.reader = new AcpReader(host, this.meter);
  }

  async take(command: string): Promise<AttemptResult> {
    const { cwd, env } = this.request;
    const { host } = this;
    // Added before the process starts, so that the agent is told before it is signalled.
    const onAbort = () => this.cancel?.();
    host.signal.addEventListener('abort', onAbort, { once: true });
    const child = host.spawn({ argv: shell(command), cwd, env, interactive: true });
    const ended = ending(child, host);
    try {
      return await this.client().connectWith(this.streamOf(child), (agent) => this.converse(agent));
    } catch (error) {
      if (error instanceof RequestError)
        return { kind: 'failed', failure: failureOfRpc(error, this.resuming, env.TZ) };
      await dismiss(child);
      const end = await ended;
      // The agent left only because it was dismissed, so the connection's own error is the cause.
      const stderr = end.stderr || (end.code === 0 ? String(error) : '');
      return { kind: 'failed', failure: unfinished(TITLE, { ...end, stderr }) };
    } finally {
      host.signal.removeEventListener('abort', onAbort);
      this.reader.endMessage();
      await dismiss(child);
      await ended;
    }
  }

  /**
   * Updates are taken off the stream before the SDK has them. It logs an error for a kind that it
   * does not know, and may hand over an answer before the updates that preceded it.
   */
  private streamOf({ stdin, stdout }: Child) {
    const { readable, writable } = ndJsonStream(
      Writable.toWeb(stdin),
      Readable.toWeb(stdout) as ReadableStream<Uint8Array>,
    );
    const withoutUpdates = new TransformStream<AnyMessage, AnyMessage>({
      transform: (message, rest) => {
        this.host.emit({ type: 'alive' });
        if (!('method' in message) || message.method !== 'session/update') return rest.enqueue(message);
        const known = notification.safeParse(message.params).data;
        if (known) this.reader.onUpdate(known.sessionId, known.update);
      },
    });
    return { readable: readable.pipeThrough(withoutUpdates), writable };
  }

  private client() {
    const { host, reader, request } = this;
    return client({ name: 'pawl' }).onRequest(
      'session/request_permission',
      (params) => question.catch({ options: [] }).parse(params),
      ({ params: { toolCall, options } }) =>
        answer({ toolCall: toolCall && reader.askedAbout(toolCall), options }, request, host),
    );
  }

  private async converse(agent: ClientContext): Promise<AttemptResult> {
    const { host, meter, reader, request } = this;
    const { protocolVersion, agentCapabilities: offers = {} } = await agent.request('initialize', {
      protocolVersion: PROTOCOL_VERSION,
      clientCapabilities: { session: { compaction: {} } },
    });
    if (protocolVersion !== PROTOCOL_VERSION) {
      const report = `It speaks version ${protocolVersion} of the protocol, and Pawl version ${PROTOCOL_VERSION}.`;
      return { kind: 'failed', failure: failure('broken', report) };
    }

    this.resuming = request.thread !== undefined;
    const opened = await openSession(agent, offers, request);
    this.resuming = false;
    if ('failure' in opened) return { kind: 'failed', ...opened };
    // Without an id, the next turn starts afresh and no resume has to fail first.
    if (canResume(offers)) {
      const complaint = acceptThread(opened, request, host);
      if (complaint) return { kind: 'failed', failure: failure('resume', complaint) };
      meter.open();
    }

    const sessionId = opened.id;
    reader.follow(sessionId);
    this.cancel = () => void agent.notify('session/cancel', { sessionId }).catch(() => {});
    const prompt = [{ type: 'text' as const, text: neverACommand(request.prompt) }];
    const response = await agent.request('session/prompt', { sessionId, prompt });
    const { stopReason, usage } = promptResponse.parse(response);
    if (usage) meter.onTokens(usage);
    // An agent that ran into a limit of its own has still had its turn, and the gates judge the work.
    if (stopReason !== 'cancelled' && stopReason !== 'refusal')
      return { kind: 'completed', output: reader.output.toString() };
    return { kind: 'failed', failure: failure('transient', `It ended its turn with "${stopReason}".`) };
  }
}

async function dismiss(child: Child): Promise<void> {
  child.stdin.end();
  const timer = setTimeout(child.stop, LINGER_MS);
  await child.exited;
  clearTimeout(timer);
}
