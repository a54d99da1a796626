/** Translates the updates of one attempt of an ACP agent. */

import * as z from 'zod';
import { tellingArgument, toolCall } from '../events.ts';
import { Excerpt, RESULT_CHARS } from '../excerpt.ts';
import type { RuntimeHost } from '../runtime.ts';
import type { Meter } from './meter.ts';
import { toolOf } from './questions.ts';
import type { Call, Update } from './wire.ts';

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
    const changes = Object.entries(update).filter(([, value]) => value !== undefined);
    return { ...this.calls.get(update.toolCallId), ...(Object.fromEntries(changes) as Call) };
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
    this.host.emit({
      type: 'tool-result',
      callId,
      ok,
      output,
      ...(code !== undefined && { exitCode: code }),
    });
  }
}
