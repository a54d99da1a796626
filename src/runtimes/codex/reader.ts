/** Translates the events of one attempt of Codex. */
import type { Failure } from '../../protocol/outcomes.ts';
import { acceptThread, denied, say, toolCall } from '../events.ts';
import { type Reader, stopFor, type Verdict } from '../json-lines.ts';
import { plainCommands } from '../permissions/commands.ts';
import type { Ending } from '../process.ts';
import type { AttemptRequest, RuntimeEvent, RuntimeHost } from '../runtime.ts';
import {
  excessRetry,
  failure,
  failureOf,
  failureToStart,
  longWait,
  RETRY_LOG,
  statusIn,
  TITLE,
} from './errors.ts';
import type { SessionWatch } from './session.ts';
import { type CodexEvent, codexEvent, type Tool } from './wire.ts';

/** A patch that the sandbox refuses makes no event, only this line on standard error. */
const PATCH_REJECTED = /\bcodex_core::tools::router: error=(?<why>patch rejected: .*)/;
const LOG = new RegExp(`${RETRY_LOG.source}|${PATCH_REJECTED.source}`);

export class CodexReader implements Reader<CodexEvent> {
  readonly title = TITLE;
  readonly schema = codexEvent;
  readonly log = { pattern: LOG, onLine: (line: string) => this.onLog(line) };

  private readonly callsInFlight = new Set<string>();
  private lastMessage = '';
  private lastStatus: number | undefined;
  private error: string | undefined;

  constructor(
    private readonly request: AttemptRequest,
    private readonly host: RuntimeHost,
    private readonly session: SessionWatch,
  ) {}

  onEvent(event: CodexEvent): Verdict | undefined {
    const { request, host } = this;
    switch (event.type) {
      case 'thread.started': {
        const refusal = acceptThread({ id: event.thread_id }, request, host);
        if (refusal) return stopFor(failure('resume', refusal));
        this.session.onThread(event.thread_id);
        return undefined;
      }
      case 'item.started':
        this.callsInFlight.add(event.item.id);
        host.emit(callOf(event.item));
        return undefined;
      case 'item.completed':
        if (event.item.type === 'agent_message') {
          this.lastMessage = event.item.text;
          say(host, event.item.id, event.item.text);
        } else {
          this.onToolEnd(event.item);
        }
        return undefined;
      case 'error': {
        const cause = excessRetry(event.message);
        return cause ? stopFor(failureOf(cause, request.env.TZ)) : undefined;
      }
      case 'turn.completed':
        this.session.onTotal(event.usage);
        return { kind: 'ended', result: { kind: 'completed', output: this.lastMessage } };
      case 'turn.failed':
        this.error = event.error.message;
        return this.failedTurn();
    }
  }

  explain({ stderr }: Ending): Failure | undefined {
    return failureToStart(stderr);
  }

  /** The log comes through another pipe, so its last line may be read after the turn's end. */
  private failedTurn(): Verdict | undefined {
    if (this.error === undefined) return undefined;
    const failure = failureOf(this.error, this.request.env.TZ, this.lastStatus);
    return { kind: 'ended', result: { kind: 'failed', failure } };
  }

  private onToolEnd(item: Tool): void {
    const call = callOf(item);
    if (!this.callsInFlight.delete(item.id)) this.host.emit(call);
    if ('status' in item && item.status === 'declined' && call.type === 'tool-call') {
      this.host.emit(denied(call.tool, call.summary));
    }
    this.host.emit({ type: 'tool-result', callId: item.id, ...outcomeOf(item) });
  }

  private onLog(line: string): Verdict | undefined {
    this.lastStatus = statusIn(line) ?? this.lastStatus;
    const why = PATCH_REJECTED.exec(line)?.groups?.why;
    if (why === undefined) return this.failedTurn() ?? stopFor(longWait(line));
    this.host.emit(denied('edit', why));
    return undefined;
  }
}

function callOf(item: Tool): RuntimeEvent {
  switch (item.type) {
    case 'command_execution':
      return toolCall(item.id, 'shell', { command: item.command }, withoutShell(item.command));
    case 'file_change':
      return toolCall(
        item.id,
        'edit',
        { changes: item.changes },
        item.changes.map(({ path }) => path).join(', '),
      );
    case 'mcp_tool_call':
      return toolCall(
        item.id,
        `mcp__${item.server}__${item.tool}`,
        item.arguments,
        `${item.server} ${item.tool}`,
      );
    case 'web_search':
      return toolCall(item.id, 'web_search', { query: item.query }, item.query);
  }
}

function outcomeOf(item: Tool): { ok: boolean; exitCode?: number; output: string } {
  const ok = item.type === 'web_search' || item.status === 'completed';
  switch (item.type) {
    case 'command_execution':
      return { ok, exitCode: item.exit_code ?? undefined, output: item.aggregated_output };
    case 'mcp_tool_call':
      return {
        ok,
        output: item.error?.message ?? item.result?.content.map(({ text }) => text).join('\n') ?? '',
      };
    case 'file_change':
    case 'web_search':
      return { ok, output: '' };
  }
}

/** From `/bin/bash -c 'npm test'` to `npm test`. */
function withoutShell(command: string): string {
  const [, flag, script] = plainCommands(command)?.[0]?.words ?? [];
  return (flag === '-c' || flag === '-lc') && script ? script : command;
}
