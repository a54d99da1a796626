/** Translates the events of one attempt of Claude Code. */
import { acceptThread, say, toolCall } from '../events.ts';
import { LONGEST_WAIT_MS } from '../failures.ts';
import type { Reader, Verdict } from '../json-lines.ts';
import { resetTime } from '../reset-time.ts';
import type { AttemptRequest, AttemptResult, RuntimeHost } from '../runtime.ts';
import { failure, kindOfError, kindOfResult, TITLE } from './errors.ts';
import { Meter } from './meter.ts';
import {
  type Assistant,
  type ClaudeEvent,
  claudeEvent,
  type Init,
  type Result,
  type Retry,
  type StreamEvent,
} from './wire.ts';

/** The arguments that best say what a call does, best first. */
const TELLING_ARGUMENTS = ['command', 'file_path', 'notebook_path', 'pattern', 'url', 'query', 'description'];

export class ClaudeReader implements Reader<ClaudeEvent> {
  readonly title = TITLE;
  readonly schema = claudeEvent;

  private readonly meter: Meter;
  /** The message that each of the agent and its subagents is receiving. */
  private readonly receiving = new Map<string | null, string>();
  private readonly shellCalls = new Set<string>();
  private messages = 0;
  private started = false;
  private requestError: string | undefined;
  private limitResetsAt: number | undefined;

  constructor(
    private readonly request: AttemptRequest,
    private readonly host: RuntimeHost,
  ) {
    this.meter = new Meter(request.thread, host);
  }

  onEvent(event: ClaudeEvent): Verdict | undefined {
    switch (event.type) {
      case 'system':
        return event.subtype === 'init' ? this.onInit(event) : this.onRetry(event);
      case 'result':
        if (this.started) this.meter.settle(event);
        return { kind: 'ended', result: this.resultOf(event) };
      case 'stream_event':
        this.onStream(event);
        break;
      case 'assistant':
        this.onAssistant(event);
        break;
      case 'user':
        for (const block of event.message.content) {
          this.onToolResult(block.tool_use_id, !block.is_error, block.content);
        }
        break;
      case 'rate_limit_event': {
        const { status, resetsAt } = event.rate_limit_info;
        this.limitResetsAt = status === 'rejected' && resetsAt ? resetsAt * 1000 : undefined;
        break;
      }
      default:
        event satisfies never;
    }
    return undefined;
  }

  private onInit({ session_id: id, model }: Init): Verdict | undefined {
    if (this.started) return undefined;
    this.started = true;
    const refusal = acceptThread({ id, model }, this.request, this.host);
    if (refusal) return { kind: 'stop', failure: failure('resume', refusal) };
    this.meter.open();
    return undefined;
  }

  /** Under the retry watchdog the program ignores its own limit for some errors, so it is kept here. */
  private onRetry({
    attempt,
    max_retries,
    retry_delay_ms: waitMs,
    error,
    error_status,
  }: Retry): Verdict | undefined {
    const longWait = waitMs > LONGEST_WAIT_MS;
    if (attempt <= max_retries && !longWait) return undefined;
    const cause = [error_status, error].filter(Boolean).join(' ');
    const report = `A request to the model failed (${cause}).`;
    const resetAt = this.limitResetsAt ?? (longWait ? Date.now() + waitMs : undefined);
    return { kind: 'stop', failure: failure(kindOfError(error, error_status), report, resetAt) };
  }

  private onStream({ event, parent_tool_use_id: parent }: StreamEvent): void {
    if (event.type === 'message_start') this.receiving.set(parent, event.message.id);
    const id = this.receiving.get(parent);
    if (id) this.meter.count(id, event.type === 'message_start' ? event.message.usage : event.usage);
  }

  private onAssistant({ message, error, parent_tool_use_id: parent }: Assistant): void {
    if (!parent) this.requestError = error ?? undefined;
    if (error) return;
    this.meter.count(message.id, message.usage);
    for (const block of message.content) {
      if (block.type === 'tool_use') {
        if (block.name === 'Bash') this.shellCalls.add(block.id);
        const telling = TELLING_ARGUMENTS.map((name) => block.input[name]).find(
          (value) => typeof value === 'string',
        );
        this.host.emit(toolCall(block.id, block.name, block.input, telling ?? block.name));
      } else if (!parent) {
        say(this.host, `message-${++this.messages}`, block.text);
      }
    }
  }

  private onToolResult(callId: string, ok: boolean, output: string): void {
    const code = this.shellCalls.delete(callId)
      ? ok
        ? '0'
        : /^Exit code (\d+)/.exec(output)?.[1]
      : undefined;
    this.host.emit({ type: 'tool-result', callId, ok, output, ...(code && { exitCode: Number(code) }) });
  }

  private resultOf(event: Result): AttemptResult {
    // A failed request also has the subtype "success".
    if (event.subtype === 'success' && !event.is_error) return { kind: 'completed', output: event.result };
    const report = event.errors.join('\n') || event.result || event.subtype;
    if (!this.started) {
      return { kind: 'failed', failure: failure(this.request.thread ? 'resume' : 'broken', report) };
    }
    const resetAt = this.limitResetsAt ?? resetTime(report, Date.now(), this.request.env.TZ);
    return { kind: 'failed', failure: failure(kindOfResult(event, this.requestError), report, resetAt) };
  }
}
