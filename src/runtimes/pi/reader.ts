/** Translates the events of one attempt of pi. */

import { type Failure, NO_USAGE, sumUsage } from '../../protocol/outcomes.ts';
import { acceptThread, denied, isRequired, say, tellingArgument, toolCall } from '../events.ts';
import { kindOfStatus, LONGEST_WAIT_MS, mayPass, resetOfModelError } from '../failures.ts';
import { type Reader, stopFor, type Verdict } from '../json-lines.ts';
import { usageOf } from '../prices.ts';
import type { Ending } from '../process.ts';
import type { AttemptRequest, AttemptResult, RuntimeHost } from '../runtime.ts';
import { failure, failureOfRequest, failureToStart, TITLE } from './errors.ts';
import { answer, CHANGING_TOOLS, judge } from './extension.ts';
import {
  type PiEvent,
  piEvent,
  type Question,
  type Ready,
  type Refusal,
  type Reply,
  type RequestUsage,
  type Retry,
} from './wire.ts';

/** Another figure than this is the user's own `retry.maxRetries`, which stands. */
const DEFAULT_RETRIES = 3;
const ALLOWED_RETRIES = 1;

export class PiReader implements Reader<PiEvent> {
  readonly title = TITLE;
  readonly schema = piEvent;

  private sessionId: string | undefined;
  private ready: Ready | undefined;
  private usage = NO_USAGE;
  private messages = 0;
  /** Of the request in flight. */
  private refusal: Refusal | undefined;
  /** How the turn ends if the latest reply is its last. Undefined while that reply's tools are due. */
  private outcome: AttemptResult | undefined;
  private over = false;

  constructor(
    private readonly request: AttemptRequest,
    private readonly host: RuntimeHost,
  ) {}

  onEvent(event: PiEvent): Verdict | undefined {
    switch (event.type) {
      case 'session':
        this.sessionId = event.id;
        return stopFor(this.open());
      case 'pawl_ready':
        this.ready = event;
        return stopFor(this.open());
      case 'pawl_refusal':
        this.refusal = event;
        return stopFor(longWait(event));
      case 'auto_retry_start':
        return stopFor(this.excessRetry(event));
      case 'agent_settled':
        return this.outcome && { kind: 'ended', result: this.outcome };
      case 'pawl_question':
        void this.onQuestion(event);
        break;
      case 'message_end':
        this.onReply(event.message);
        break;
      case 'tool_execution_start':
        this.onToolCall(event.toolCallId, event.toolName, event.args);
        break;
      case 'tool_execution_end':
        this.onToolResult(event.toolCallId, event.toolName, !event.isError, event.result.content.join('\n'));
        break;
      case 'compaction_end':
        if (event.result?.usage) this.count(event.result.usage);
        if (event.result) this.host.emit({ type: 'compaction' });
        break;
      default:
        event satisfies never;
    }
    return undefined;
  }

  /** Before 1.0, pi has no event for the end of its work. */
  conclude({ code }: Ending): AttemptResult | undefined {
    return code === 0 && !this.host.signal.aborted ? this.outcome : undefined;
  }

  explain({ stderr }: Ending): Failure | undefined {
    return failureToStart(stderr);
  }

  /** A question that is decided after this goes unanswered: the folder for answers may be gone. */
  close(): void {
    this.over = true;
  }

  private open(): Failure | undefined {
    const { sessionId: id, ready, request } = this;
    if (!id || !ready) return undefined;
    if (!ready.hasMcp && Object.values(request.agent.mcpServers).some(isRequired)) {
      return failure('broken', 'This release has no MCP. Update pi, or remove agent.mcpServers.');
    }
    const complaint = acceptThread({ id, model: ready.model }, request, this.host);
    return complaint ? failure('resume', complaint) : undefined;
  }

  private async onQuestion(question: Question): Promise<void> {
    const permission = await judge(question, this.request, this.host);
    try {
      if (!this.over) answer(this.request, question.id, permission);
    } catch {
      // Without an answer the tool never runs, and the idle timeout ends the attempt.
    }
  }

  private onReply({ content, usage, stopReason, errorMessage }: Reply): void {
    const { host, refusal } = this;
    this.refusal = undefined;
    const tokens = usage ? this.count(usage) : 0;
    if (stopReason === 'error' || stopReason === 'aborted') {
      const report = errorMessage ?? 'A request to the model was cut short.';
      this.outcome = { kind: 'failed', failure: failureOfRequest(report, refusal, this.request.env.TZ) };
      return;
    }
    if (tokens > 0)
      host.emit({ type: 'context', usedTokens: tokens, windowTokens: this.ready?.windowTokens });
    for (const text of content) if (text) say(host, `message-${++this.messages}`, text);
    this.outcome = stopReason === 'toolUse' ? undefined : { kind: 'completed', output: content.join('\n') };
  }

  /** Returns the request's tokens. */
  private count({ input, output, cacheRead, cacheWrite, cost }: RequestUsage): number {
    const inputTokens = input + cacheRead + cacheWrite;
    if (inputTokens + output === 0) return 0;
    const own = usageOf(
      { input: inputTokens, cacheRead, cacheWrite, output },
      this.ready?.model,
      cost?.total,
    );
    this.usage = sumUsage([this.usage, own]);
    this.host.emit({ type: 'usage', usage: this.usage });
    return inputTokens + output;
  }

  private onToolCall(callId: string, tool: string, args: Record<string, unknown>): void {
    const summary = tellingArgument(args) ?? tool;
    this.host.emit(toolCall(callId, tool, args, summary));
    // pi was not given these tools, so it fails the call and asks nothing.
    if (this.request.agent.permissions === 'read-only' && CHANGING_TOOLS.includes(tool)) {
      this.host.emit(denied(tool, summary));
    }
  }

  private onToolResult(callId: string, tool: string, ok: boolean, output: string): void {
    const code = tool === 'bash' && (ok ? '0' : /Command exited with code (\d+)\s*$/.exec(output)?.[1]);
    this.host.emit({ type: 'tool-result', callId, ok, output, ...(code && { exitCode: Number(code) }) });
  }

  private excessRetry({ attempt, maxAttempts, delayMs }: Retry): Failure | undefined {
    if (this.outcome?.kind !== 'failed') return undefined;
    const cause = this.outcome.failure;
    const spent = maxAttempts === DEFAULT_RETRIES && attempt > ALLOWED_RETRIES;
    return spent || delayMs > LONGEST_WAIT_MS || !mayPass(cause.kind) ? cause : undefined;
  }
}

function longWait({ status, retryAfter }: Refusal): Failure | undefined {
  const until = resetOfModelError('', retryAfter, undefined);
  if (until === undefined || until - Date.now() <= LONGEST_WAIT_MS) return undefined;
  return failure(
    kindOfStatus(status),
    `The model's server answered ${status}, Retry-After ${retryAfter}.`,
    until,
  );
}
