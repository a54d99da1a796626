/** Translates the events of one attempt of Claude Code. */
import type { Writable } from 'node:stream';
import { acceptThread, denied, say, tellingArgument, toolCall } from '../events.ts';
import { LONGEST_WAIT_MS } from '../failures.ts';
import { type Reader, stopFor, type Verdict } from '../json-lines.ts';
import { resetTime } from '../reset-time.ts';
import type { AttemptRequest, AttemptResult, RuntimeHost } from '../runtime.ts';
import { controlResponse } from './control.ts';
import { failure, failureAtStart, kindOfError, kindOfResult, noClassifier, TITLE } from './errors.ts';
import { Meter } from './meter.ts';
import {
  type Assistant,
  type ClaudeEvent,
  claudeEvent,
  type Denial,
  type Init,
  type Result,
  type Retry,
  type StreamEvent,
  type SystemEvent,
} from './wire.ts';

export class ClaudeReader implements Reader<ClaudeEvent> {
  readonly title = TITLE;
  readonly schema = claudeEvent;

  private readonly meter: Meter;
  private input: Writable | undefined;
  /** The message that each of the agent and its subagents is receiving. */
  private readonly receiving = new Map<string | null, string>();
  private readonly callsInFlight = new Map<string, { tool: string; summary: string }>();
  private model = '';
  private contextTokens: number | undefined;
  private messages = 0;
  private started = false;
  private requestError: string | undefined;
  private limitResetsAt: number | undefined;

  constructor(
    private readonly request: AttemptRequest,
    private readonly host: RuntimeHost,
  ) {
    this.meter = new Meter(host);
  }

  attach(input: Writable): void {
    this.input = input;
  }

  onEvent(event: ClaudeEvent): Verdict | undefined {
    switch (event.type) {
      case 'system':
        return this.onSystem(event);
      case 'control_request':
        void controlResponse(event, this.request, this.host).then(
          (line) => this.input?.writable && this.input.write(line),
        );
        break;
      case 'result':
        // The program exits when its input ends.
        this.input?.end();
        if (this.started) this.meter.onResult(event);
        // The size of the window is told only here.
        this.reportContext(event.model_usage_since_last_result?.[this.model]?.contextWindow);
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

  private onSystem(event: SystemEvent): Verdict | undefined {
    switch (event.subtype) {
      case 'init':
        return this.onInit(event);
      case 'api_retry':
        return this.onRetry(event);
      case 'permission_denied':
        return this.onDenial(event);
      case 'compact_boundary':
        if (!event.parent_tool_use_id) this.host.emit({ type: 'compaction' });
        return undefined;
    }
  }

  private onInit(init: Init): Verdict | undefined {
    if (this.started) return undefined;
    this.started = true;
    // The conversation is not announced, since the program may be stopped before it has saved it.
    const unmet = failureAtStart(init, this.request.agent);
    if (unmet) return stopFor(unmet);
    const { session_id: id, model } = init;
    this.model = model ?? '';
    const refusal = acceptThread({ id, model }, this.request, this.host);
    return refusal ? stopFor(failure('resume', refusal)) : undefined;
  }

  private onDenial({
    tool_name: tool,
    tool_use_id: callId,
    decision_reason_code: code,
  }: Denial): Verdict | undefined {
    if (code === 'auto_mode_no_check_in_session') {
      const why = "its check runs on Anthropic's servers, and this provider or proxy does not pass it on";
      return stopFor(noClassifier(why));
    }
    this.host.emit(denied(tool, this.callsInFlight.get(callId)?.summary ?? tool));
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
    return stopFor(failure(kindOfError(error, error_status), report, resetAt));
  }

  private onStream({ event, parent_tool_use_id: parent }: StreamEvent): void {
    if (event.type === 'message_start') this.receiving.set(parent, event.message.id);
    const id = this.receiving.get(parent);
    if (!id) return;
    const { usage, model = this.model } =
      event.type === 'message_start' ? event.message : { usage: event.usage };
    this.meter.count(id, usage, model);
    if (parent || event.type !== 'message_delta') return;
    this.contextTokens = this.meter.sizeOf(id);
    this.reportContext();
  }

  private reportContext(windowTokens?: number): void {
    const usedTokens = this.contextTokens;
    if (usedTokens) this.host.emit({ type: 'context', usedTokens, ...(windowTokens && { windowTokens }) });
  }

  private onAssistant({ message, error, parent_tool_use_id: parent }: Assistant): void {
    if (!parent) this.requestError = error ?? undefined;
    if (error) return;
    this.meter.count(message.id, message.usage, message.model ?? this.model);
    for (const block of message.content) {
      if (block.type === 'tool_use') {
        const { description } = block.input;
        const summary =
          tellingArgument(block.input) ?? (typeof description === 'string' ? description : block.name);
        this.callsInFlight.set(block.id, { tool: block.name, summary });
        this.host.emit(toolCall(block.id, block.name, block.input, summary));
      } else if (!parent) {
        say(this.host, `message-${++this.messages}`, block.text);
      }
    }
  }

  private onToolResult(callId: string, ok: boolean, output: string): void {
    const isShell = this.callsInFlight.get(callId)?.tool === 'Bash';
    this.callsInFlight.delete(callId);
    const code = isShell && (ok ? '0' : /^Exit code (\d+)/.exec(output)?.[1]);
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
