/**
 * Translates the events of one attempt of OpenCode. The server is the attempt's own, so any other
 * conversation on it is a subagent's: its calls and its spend count, and its words do not.
 */

import { EventEmitter, once } from 'node:events';
import { type Failure, NO_USAGE, sumUsage } from '../../protocol/outcomes.ts';
import { denied, tellingArgument, toolCall } from '../events.ts';
import { usageOf } from '../prices.ts';
import type { AttemptRequest, AttemptResult, RuntimeHost } from '../runtime.ts';
import { excessRetry, failureOfError, OVERFLOW } from './errors.ts';
import type { Message, NamedError, ServerEvent, StepPart, TextPart, ToolPart } from './wire.ts';

export class OpencodeReader {
  readonly calls: Calls;

  private started = false;
  private windowTokens: number | undefined;
  private usage = NO_USAGE;
  private readonly counted = new Set<string>();
  /** By conversation. */
  private readonly models = new Map<string, string>();
  private readonly summaries = new Set<string>();
  /** For each text that is being said, whether any of it has been. */
  private readonly saying = new Map<string, boolean>();
  private lastText = '';
  /** For each conversation, an overflow that no good request has followed yet. */
  private readonly overflows = new Map<string, Failure>();

  constructor(
    private readonly sessionId: string,
    private readonly windowOf: (providerId: string, modelId: string) => number | undefined,
    private readonly request: AttemptRequest,
    private readonly host: RuntimeHost,
  ) {
    this.calls = new Calls(host);
  }

  /** Returns how the attempt ended, once that is known. */
  onEvent({ type, properties }: ServerEvent): AttemptResult | undefined {
    switch (type) {
      case 'session.error':
        return failedWith(this.onError(properties.sessionID, properties.error));
      case 'session.status': {
        const { sessionID, status } = properties;
        if (status.type === 'retry') return failedWith(excessRetry(status, this.request.env.TZ));
        if (sessionID !== this.sessionId || !this.started) return undefined;
        return failedWith(this.overflows.get(sessionID)) ?? { kind: 'completed', output: this.lastText };
      }
      case 'message.updated':
        this.onMessage(properties.info);
        break;
      case 'message.part.updated': {
        const { part } = properties;
        if (part.type === 'tool') this.calls.onPart(part);
        else if (part.type === 'text') this.onText(part);
        else this.onStep(part);
        break;
      }
      case 'message.part.delta':
        if (this.saying.has(properties.partID)) this.say(properties.partID, properties.delta);
        break;
      case 'session.compacted':
        if (properties.sessionID === this.sessionId) this.host.emit({ type: 'compaction' });
        break;
    }
    return undefined;
  }

  private onMessage(message: Message): void {
    if (message.role === 'assistant') {
      if (message.summary) this.summaries.add(message.id);
      return;
    }
    const { providerID, modelID } = message.model;
    const model = `${providerID}/${modelID}`;
    this.models.set(message.sessionID, model);
    if (this.started || message.sessionID !== this.sessionId) return;
    this.started = true;
    this.windowTokens = this.windowOf(providerID, modelID);
    this.host.emit({ type: 'thread', id: this.sessionId, model });
  }

  /** A prompt's text has no `time`. */
  private onText({ id, sessionID, messageID, text, time }: TextPart): void {
    if (sessionID !== this.sessionId || !time || this.summaries.has(messageID)) return;
    if (time.end === undefined) {
      if (!this.saying.has(id)) this.saying.set(id, false);
      return;
    }
    if (this.saying.get(id) === false) this.say(id, text);
    if (this.saying.get(id)) {
      this.lastText = text;
      this.host.emit({ type: 'text-end', messageId: id });
    }
    this.saying.delete(id);
  }

  private say(messageId: string, text: string): void {
    if (!text) return;
    this.saying.set(messageId, true);
    this.host.emit({ type: 'text', messageId, text });
  }

  private onStep({ id, sessionID, messageID, tokens, cost }: StepPart): void {
    if (this.counted.has(id)) return;
    this.counted.add(id);
    const isSummary = this.summaries.has(messageID);
    if (!isSummary) this.overflows.delete(sessionID);

    const inputTokens = tokens.input + tokens.cache.read + tokens.cache.write;
    const outputTokens = tokens.output + tokens.reasoning;
    const usedTokens = inputTokens + outputTokens;
    if (usedTokens === 0) return;
    const { read: cacheRead, write: cacheWrite } = tokens.cache;
    const used = { input: inputTokens, cacheRead, cacheWrite, output: outputTokens };
    const own = usageOf(used, this.models.get(sessionID), cost);
    this.usage = sumUsage([this.usage, own]);
    this.host.emit({ type: 'usage', usage: this.usage });
    if (sessionID === this.sessionId && !isSummary) {
      this.host.emit({ type: 'context', usedTokens, windowTokens: this.windowTokens });
    }
  }

  /** OpenCode answers an overflow by compacting and trying again, for ever. It gets one try. */
  private onError(sessionId: string, error: NamedError): Failure | undefined {
    const failure = failureOfError(error, this.request.env.TZ);
    if (error.name !== OVERFLOW) return sessionId === this.sessionId ? failure : undefined;
    if (this.overflows.has(sessionId)) return failure;
    this.overflows.set(sessionId, failure);
    return undefined;
  }
}

function failedWith(failure: Failure | undefined): AttemptResult | undefined {
  return failure && { kind: 'failed', failure };
}

/** A tool may ask for permission before its call is reported, but not by this much. */
const REPORT_PATIENCE_MS = 30_000;
const DENIED_BY_RULE = /^The user has specified a rule which prevents/;
/** What OpenCode makes of a call to a tool that the model was not given. */
const STAND_IN = 'invalid';
const DENIABLE = ['bash', 'edit', 'write', 'apply_patch', 'task'];

/** Follows the tool calls of one attempt. OpenCode reports a call many times, as its state changes. */
class Calls {
  private readonly running = new Map<string, ToolPart>();
  private readonly finished = new Set<string>();
  private readonly reports = new EventEmitter().setMaxListeners(0);

  constructor(private readonly host: RuntimeHost) {}

  onPart(part: ToolPart): void {
    // The part's id is unique, which the id that a model gives to a call need not be.
    const { id: callId, state } = part;
    if (this.finished.has(callId)) return;
    const missing = part.tool === STAND_IN;
    const tool = missing ? String(state.input.tool) : part.tool;
    const summary = tellingArgument(state.input) ?? tool;
    if (!this.running.has(callId)) {
      this.running.set(callId, part);
      this.host.emit(toolCall(callId, tool, state.input, summary));
      this.reports.emit(`call ${part.callID}`, part);
    }
    if (state.status === 'running') return;

    this.running.delete(callId);
    this.finished.add(callId);
    const output = state.output ?? state.error ?? '';
    const withheld = missing && DENIABLE.includes(tool) && /unavailable tool/.test(output);
    if (withheld || DENIED_BY_RULE.test(state.error ?? '')) this.host.emit(denied(tool, summary));
    const { exit } = state.metadata;
    const ok = state.status === 'completed' && !missing && (exit === undefined || exit === 0);
    this.host.emit({ type: 'tool-result', callId, ok, output, exitCode: exit ?? undefined });
  }

  /** Undefined if OpenCode does not report the call. */
  async find(modelsCallId: string): Promise<ToolPart | undefined> {
    const known = [...this.running.values()].find(({ callID }) => callID === modelsCallId);
    if (known) return known;
    const signal = AbortSignal.timeout(REPORT_PATIENCE_MS);
    const [part] = await once(this.reports, `call ${modelsCallId}`, { signal }).catch(() => []);
    return part;
  }
}
