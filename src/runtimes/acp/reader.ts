/** Translates the updates of one attempt of an ACP agent. */

import * as z from 'zod';
import { NO_USAGE, subtractUsage } from '../../protocol/outcomes.ts';
import { withoutUndefined } from '../../protocol/records.ts';
import { tellingArgument, toolCall } from '../events.ts';
import { Excerpt, RESULT_CHARS } from '../excerpt.ts';
import { usageOf } from '../prices.ts';
import type { AttemptRequest, RuntimeHost } from '../runtime.ts';
import { toolOf } from './questions.ts';
import type { Call, Tokens, Update } from './wire.ts';

/** The protocol has no place for an exit code. These are where agents put it. */
const exitCode = z.union([
  z.object({ exit_code: z.number() }).transform((output) => output.exit_code),
  z.object({ metadata: z.object({ exit: z.number() }) }).transform((output) => output.metadata.exit),
]);

export class AcpReader {
  /** The latest message. */
  output = new Excerpt(RESULT_CHARS, RESULT_CHARS);

  private sessionId: string | undefined;
  private messages = 0;
  private saying: { id: string; agentsId: string | undefined } | undefined;
  private readonly calls = new Map<string, Call>();
  private readonly announced = new Set<string>();
  private readonly finished = new Set<string>();

  constructor(
    private readonly host: RuntimeHost,
    private readonly meter: Meter,
  ) {}

  /** Until this is called, updates are history that the agent replays. */
  follow(sessionId: string): void {
    this.sessionId = sessionId;
  }

  onUpdate(sessionId: string, update: Update): void {
    if (!this.sessionId && update.sessionUpdate === 'usage_update' && update.cost) {
      this.meter.onEarlierCost(update.cost.amount);
    }
    if (sessionId !== this.sessionId) return;
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
        this.onText(update.messageId, update.content.text);
        break;
      case 'tool_call':
      case 'tool_call_update':
        this.onCall(update);
        break;
      case 'usage_update':
        this.host.emit({ type: 'context', usedTokens: update.used, windowTokens: update.size });
        if (update.cost) this.meter.onCost(update.cost.amount);
        break;
      case 'compaction_update':
        this.host.emit({ type: 'compaction' });
        break;
      default:
        update satisfies never;
    }
  }

  /**
   * The call that a question is about. A question may say less than the call did: OpenCode asks
   * about a read with no arguments, and about a folder outside the worktree as `other`.
   */
  askedAbout(asked: Call): Call {
    const known = this.calls.get(asked.toolCallId);
    if (!known) return asked;
    const call = asked.kind === 'other' && known.kind && known.kind !== 'other' ? known : this.merge(asked);
    const rawInput = (known.rawInput ?? asked.rawInput) && { ...known.rawInput, ...asked.rawInput };
    return { ...call, rawInput, locations: call.locations?.length ? call.locations : known.locations };
  }

  /** An update holds only what changed. Returns all that is known of the call. */
  private merge(update: Call): Call {
    return { ...this.calls.get(update.toolCallId), ...withoutUndefined(update) };
  }

  endMessage(): void {
    if (this.saying) this.host.emit({ type: 'text-end', messageId: this.saying.id });
    this.saying = undefined;
  }

  private onText(agentsId: string | undefined, text: string): void {
    if (!text) return;
    if (this.saying?.agentsId !== agentsId) this.endMessage();
    if (!this.saying) {
      this.saying = { id: `message-${++this.messages}`, agentsId };
      this.output = new Excerpt(RESULT_CHARS, RESULT_CHARS);
    }
    this.output.add(text);
    this.host.emit({ type: 'text', messageId: this.saying.id, text });
  }

  private onCall(update: Call): void {
    const { toolCallId: callId } = update;
    if (this.finished.has(callId)) return;
    const call = this.merge(update);
    const { status = 'pending', rawInput = {}, title, content = [] } = call;
    this.calls.set(callId, call);

    // A pending call's arguments may still be on their way from the model.
    const summary = tellingArgument(rawInput);
    if (!this.announced.has(callId) && (status !== 'pending' || summary)) {
      this.announced.add(callId);
      this.endMessage();
      this.host.emit(toolCall(callId, toolOf(call), rawInput, summary ?? title ?? toolOf(call)));
    }
    if (status !== 'completed' && status !== 'failed') return;

    this.calls.delete(callId);
    this.finished.add(callId);
    const code = exitCode.safeParse(call.rawOutput).data;
    const output = content.flatMap((item) => (item.type === 'content' ? item.content.text : [])).join('\n');
    const ok = status === 'completed' && !code;
    this.host.emit({ type: 'tool-result', callId, ok, output, exitCode: code });
  }
}

/** Counts what one attempt of an ACP agent uses. Cost comes as the conversation's total, so the memo keeps the last one. */
export class Meter {
  model: string | undefined;
  private tokens: Parameters<typeof usageOf>[0] | undefined;
  /** The agent's own figure. */
  private costUsd: number | null = null;
  /** The total before this attempt. Undefined for a conversation that Pawl has not seen the cost of. */
  private costBefore: number | undefined;

  constructor(
    private readonly request: AttemptRequest,
    private readonly host: RuntimeHost,
  ) {
    const noted = request.thread ? request.thread.memo?.costUsd : 0;
    this.costBefore = typeof noted === 'number' ? noted : undefined;
  }

  open(): void {
    this.note(this.costBefore);
  }

  /** A total that the agent gives as it opens the conversation. */
  onEarlierCost(total: number): void {
    this.costBefore ??= total;
  }

  onCost(total: number): void {
    this.note(total);
    if (this.costBefore === undefined || total === 0) return;
    // A total that fell is from an agent that counts from its own start.
    if (total < this.costBefore) this.costBefore = 0;
    const spent = subtractUsage({ ...NO_USAGE, costUsd: total }, { ...NO_USAGE, costUsd: this.costBefore });
    this.costUsd = Math.max(this.costUsd ?? 0, spent.costUsd ?? 0);
    this.report();
  }

  /** The protocol does not say whether one figure includes another, but the total shows it. */
  onTokens(tokens: Tokens): void {
    const { totalTokens, inputTokens, outputTokens, thoughtTokens = 0, cachedReadTokens = 0 } = tokens;
    const cached = cachedReadTokens + (tokens.cachedWriteTokens ?? 0);
    const input = inputTokens + (totalTokens >= inputTokens + outputTokens + cached ? cached : 0);
    const output = outputTokens + (totalTokens >= input + outputTokens + thoughtTokens ? thoughtTokens : 0);
    const cacheWrite = cached - cachedReadTokens;
    this.tokens = { input, cacheRead: cachedReadTokens, cacheWrite, output, summed: true };
    this.report();
  }

  private note(costUsd: number | undefined): void {
    this.host.emit({
      type: 'memo',
      memo: { cwd: this.request.cwd, ...(costUsd !== undefined && { costUsd }) },
    });
  }

  private report(): void {
    const { tokens, model, costUsd } = this;
    const usage = tokens ? usageOf(tokens, model, costUsd) : NO_USAGE;
    this.host.emit({ type: 'usage', usage: { ...usage, costUsd: usage.costUsd ?? costUsd } });
  }
}
