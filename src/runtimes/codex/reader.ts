/** Translates the events of one attempt of Codex. */
import type { Failure } from '../../protocol/outcomes.ts';
import { acceptThread, say, toolCall } from '../events.ts';
import type { Reader, Verdict } from '../json-lines.ts';
import type { Ending } from '../process.ts';
import type { AttemptRequest, RuntimeEvent, RuntimeHost } from '../runtime.ts';
import { failure, failureOf, TITLE } from './errors.ts';
import type { Meter } from './meter.ts';
import { excessRetry, longWait, RETRY_LOG } from './retries.ts';
import { type CodexEvent, codexEvent, type Tool } from './wire.ts';

export class CodexReader implements Reader<CodexEvent> {
  readonly title = TITLE;
  readonly schema = codexEvent;
  readonly log = { pattern: RETRY_LOG, onLine: (line: string) => stopFor(longWait(line)) };

  private readonly callsInFlight = new Set<string>();
  private lastMessage = '';

  constructor(
    private readonly request: AttemptRequest,
    private readonly host: RuntimeHost,
    private readonly meter: Meter,
  ) {}

  onEvent(event: CodexEvent): Verdict | undefined {
    const { request, host } = this;
    switch (event.type) {
      case 'thread.started': {
        const refusal = acceptThread({ id: event.thread_id }, request, host);
        if (refusal) return stopFor(failure('resume', refusal));
        this.meter.onThread(event.thread_id);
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
          if (!this.callsInFlight.delete(event.item.id)) host.emit(callOf(event.item));
          host.emit({ type: 'tool-result', callId: event.item.id, ...outcomeOf(event.item) });
        }
        return undefined;
      case 'error': {
        const cause = excessRetry(event.message);
        return cause ? stopFor(failureOf(cause, request.env.TZ)) : undefined;
      }
      case 'turn.completed':
        this.meter.onTotal(event.usage);
        return { kind: 'ended', result: { kind: 'completed', output: this.lastMessage } };
      case 'turn.failed':
        return {
          kind: 'ended',
          result: { kind: 'failed', failure: failureOf(event.error.message, request.env.TZ) },
        };
    }
  }

  explain({ stderr }: Ending): Failure | undefined {
    const report = /^Error\b.*/ms.exec(stderr)?.[0] ?? '';
    if (/thread\/resume|no rollout found/.test(report)) return failure('resume', report);
    if (/\bconfig(uration)?\b/.test(report)) return failure('broken', report);
    return undefined;
  }
}

function stopFor(failure: Failure | undefined): Verdict | undefined {
  return failure && { kind: 'stop', failure };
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

/** From `/bin/bash -c 'npm test'` to `npm test`. For display only: inner quoting is left as it is. */
function withoutShell(command: string): string {
  return /^\S+ -l?c (['"]?)(.*)\1$/s.exec(command)?.[2] ?? command;
}
