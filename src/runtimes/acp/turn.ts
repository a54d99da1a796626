/** One turn with an ACP agent: start it, open the conversation, prompt it, and let it go. */

import { realpath } from 'node:fs/promises';
import { Readable, Writable } from 'node:stream';
import {
  type AgentCapabilities,
  type AnyMessage,
  type ClientContext,
  client,
  type McpServer,
  ndJsonStream,
  PROTOCOL_VERSION,
  RequestError,
} from '@agentclientprotocol/sdk/unstable';
import type { Failure } from '../../protocol/outcomes.ts';
import type { McpServerPlan } from '../../spec/plan.ts';
import { findOnPath } from '../../system/files.ts';
import { type Child, shell } from '../../system/supervisor.ts';
import { acceptThread, isRequired, neverACommand } from '../events.ts';
import { unfinished } from '../json-lines.ts';
import { ending, LINGER_MS } from '../process.ts';
import type { AttemptRequest, AttemptResult, RuntimeHost } from '../runtime.ts';
import { failure, failureOfRpc, TITLE } from './errors.ts';
import { answer } from './questions.ts';
import { AcpReader, Meter } from './reader.ts';
import { notification, openedSession, promptResponse, question } from './wire.ts';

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
    meter.model = opened.model;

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

const LISTED_PAGES = 20;

type Opening = { id: string; model: string | undefined } | { failure: Failure };

function canResume({ loadSession, sessionCapabilities }: AgentCapabilities): boolean {
  return Boolean(loadSession || sessionCapabilities?.resume);
}

/** Opens the conversation of an attempt, in whichever way the agent offers. */
async function openSession(
  agent: ClientContext,
  offers: AgentCapabilities,
  request: AttemptRequest,
): Promise<Opening> {
  const { root, cwd, env, thread } = request;
  const mcpServers = Object.entries(request.agent.mcpServers)
    .filter(([, plan]) => isRequired(plan) || offers.mcpCapabilities?.http)
    .map(([name, plan]) => mcpServer(name, plan, env.PATH));
  const remote = mcpServers.find((server) => 'url' in server);
  if (remote && !offers.mcpCapabilities?.http) {
    return { failure: failure('broken', `It takes no MCP server by URL, such as ${remote.name}.`) };
  }
  const widen = root !== cwd && offers.sessionCapabilities?.additionalDirectories;
  const settings = { cwd, mcpServers, ...(widen && { additionalDirectories: [root] }) };

  async function open(method: string, sessionId?: string): Promise<Opening> {
    const opened = openedSession.parse(
      await agent.request<unknown, unknown>(method, { sessionId, ...settings }),
    );
    const id = method === 'session/new' || method === 'session/fork' ? opened.sessionId : sessionId;
    if (id === undefined)
      return { failure: failure('broken', `Its answer to ${method} names no conversation.`) };
    return { id, model: opened.configOptions?.[0]?.currentValue };
  }

  if (!thread) return open('session/new');
  const { fork, resume, list, close } = offers.sessionCapabilities ?? {};
  if (!canResume(offers) || (thread.fork && !fork)) {
    return { failure: failure('resume', `It cannot ${thread.fork ? 'copy' : 'resume'} a conversation.`) };
  }

  // Some agents accept the folder that they are given, and go on working in the one where the
  // conversation began. Their list shows it, but only for a conversation that is not open.
  const mustCheck = list && thread.memo?.cwd !== cwd;
  let { id } = thread;
  if (thread.fork) {
    const copy = await open('session/fork', id);
    if ('failure' in copy || !mustCheck) return copy;
    id = copy.id;
    if (close) await agent.request('session/close', { sessionId: id });
  }
  if (mustCheck && !(await isListedIn(cwd, id, agent))) {
    return {
      failure: failure('resume', `It has no conversation ${thread.id} that it would continue in ${cwd}.`),
    };
  }
  return open(resume ? 'session/resume' : 'session/load', id);
}

async function isListedIn(cwd: string, id: string, agent: ClientContext): Promise<boolean> {
  let cursor: string | undefined;
  for (let page = 0; page < LISTED_PAGES; page++) {
    const { sessions, nextCursor } = await agent.request('session/list', { cwd, cursor });
    const listed = sessions.find(({ sessionId }) => sessionId === id);
    if (listed) return listed.cwd === cwd || listed.cwd === (await realpath(cwd));
    if (!nextCursor) break;
    cursor = nextCursor;
  }
  return false;
}

function mcpServer(name: string, plan: McpServerPlan, path: string | undefined): McpServer {
  const pairs = (values: Record<string, string>) =>
    Object.entries(values).map(([name, value]) => ({ name, value }));
  if ('url' in plan) return { type: 'http', name, url: plan.url, headers: pairs(plan.headers) };
  // The protocol wants a program's whole path.
  const command = (!plan.command.includes('/') && findOnPath(plan.command, path)) || plan.command;
  return { name, command, args: plan.args, env: pairs(plan.env) };
}
