/** Turns what a runtime reports during one attempt into protocol events, receipts and spend, as it arrives. */

import { digestOf } from '../../protocol/digest.ts';
import type { EventData, EventType, Receipt } from '../../protocol/events.ts';
import {
  type Failure,
  NO_USAGE,
  subtractUsage,
  sumUsage,
  tokensOf,
  type Usage,
} from '../../protocol/outcomes.ts';
import type { MaskStream } from '../../protocol/secrets.ts';
import { cutEnd, cutMiddle, plainText } from '../../protocol/text.ts';
import type { RuntimeEvent } from '../../runtimes/runtime.ts';
import type { PricePlan } from '../../spec/plan.ts';
import type { SessionRecord } from '../../store/sessions.ts';
import { awake } from '../../system/awake.ts';
import { isConversationLost } from '../../workflows/state.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { healthOf, type Risk, risksOf } from './session.ts';

type Of<Type> = Extract<RuntimeEvent, { type: Type }>;

/** Of one attempt. An agent that prints without end must not fill the disk. */
const MAX_TEXT_CHARS = 1_000_000;
const MAX_TOOL_CALLS = 20_000;
const MAX_DELTA_CHARS = 32_000;
const RECEIPT_EXCERPT_CHARS = 4000;

export class Recorder {
  usage: Usage = NO_USAGE;
  private readonly turn: { stepId: string; turnId: string; attempt: number };
  private readonly calls = new Map<string, { receipt: Receipt; started: number }>();
  private readonly messages = new Map<string, MaskStream>();
  private textLeft = MAX_TEXT_CHARS;
  private callsLeft = MAX_TOOL_CALLS;
  private threadKnown = false;
  private readonly resumed: boolean;

  constructor(
    private readonly attempt: Attempt,
    private readonly session: SessionRecord,
    private readonly price: PricePlan | undefined,
  ) {
    const { step, state } = attempt;
    this.resumed = session.threadId !== null;
    this.turn = { stepId: step.name, turnId: String(state.turn), attempt: state.tries.attempt };
  }

  get callsInFlight(): number {
    return this.calls.size;
  }

  /** In words. */
  get model(): string {
    const { effectiveModel, requestedModel, runtime } = this.session;
    return effectiveModel ?? requestedModel ?? `the model of ${runtime}`;
  }

  begin(prompt: string): void {
    const { session, attempt } = this;
    const { step, run } = attempt;
    step.sessionId ??= session.id;
    attempt.sessions.push(session);
    session.turn = attempt.state.turn;
    attempt.journal.write(({ steps }) => steps.save(run.id, step));
    this.saveSession();
    if (session.threadId)
      this.emit('runtime.thread.resume.attempt', { stepId: step.name, threadId: session.threadId });
    else this.emit('session.updated', { title: `${run.loop}: ${step.name}`, status: 'active' });
    this.emit('runtime.turn.started', this.turn);
    this.emit('message.user', {
      messageId: this.id('prompt'),
      text: cutMiddle(attempt.mask(prompt), MAX_TEXT_CHARS),
    });
  }

  record(event: RuntimeEvent): void {
    switch (event.type) {
      case 'thread':
        this.onThread(event);
        break;
      case 'memo':
        this.session.memo = event.memo;
        this.saveSession();
        break;
      case 'text':
        this.onText(event);
        break;
      case 'text-end':
        this.closeMessage(event.messageId, 'stop');
        break;
      case 'tool-call':
        this.onCall(event);
        break;
      case 'tool-result':
        this.closeCall(event.callId, event.ok ? 'succeeded' : 'failed', event);
        break;
      case 'usage':
        this.onUsage(event.usage);
        break;
      case 'context':
        this.session.context = {
          usedTokens: event.usedTokens,
          windowTokens: event.windowTokens ?? this.session.context?.windowTokens,
        };
        break;
      case 'compaction':
        this.session.compactions += 1;
        this.session.context = undefined;
        this.saveSession();
        break;
    }
  }

  /** Closes whatever the runtime left open. */
  end(failure?: Failure | { kind: 'cancelled'; message: string }): void {
    const finishReason = !failure ? 'stop' : failure.kind === 'cancelled' ? 'cancelled' : 'error';
    for (const messageId of this.messages.keys()) this.closeMessage(messageId, finishReason);
    for (const callId of this.calls.keys()) this.closeCall(callId, 'cancelled');
    const { usage } = this;
    this.tellOfUnpriced();
    const error = failure && {
      kind: failure.kind,
      message: cutEnd(this.attempt.mask(failure.message), 4000),
    };
    if (error) this.emit('runtime.turn.failed', { ...this.turn, usage, error });
    else this.emit('runtime.turn.completed', { ...this.turn, usage });

    const { session } = this;
    if (error && isConversationLost(error) && (this.resumed || error.kind === 'resume')) {
      const thread = { stepId: this.turn.stepId, threadId: session.threadId ?? '' };
      this.emit('runtime.resume.fallback', {
        ...thread,
        reason: error.message,
        resumeAttempted: true,
        resumeSucceeded: false,
      });
    }
    if (!error) session.failures = 0;
    else if (['transient', 'timeout', 'idle'].includes(error.kind)) session.failures += 1;
    if (session.threadId) this.assess(session.threadId);
    this.saveSession();
  }

  /** Announces each risk once, and then that the conversation should be replaced. */
  private assess(threadId: string): void {
    const { session } = this;
    const risks = risksOf(session);
    const about = (some: Risk[], recommendedAction: string) => ({
      stepId: this.turn.stepId,
      threadId,
      turnId: this.turn.turnId,
      reason: some.map(({ reason }) => reason).join(', '),
      evidence: some.map(({ evidence }) => evidence),
      recommendedAction,
    });
    const health = healthOf(risks);
    for (const risk of risks.filter(({ reason }) => !session.risks.includes(reason))) {
      this.emit('runtime.session.risk', about([risk], health === 'rotate' ? 'rotate' : 'watch'));
    }
    if (health === 'rotate' && session.health !== health)
      this.emit('runtime.session.rotate.recommended', about(risks, 'rotate'));
    Object.assign(session, { health, risks: risks.map(({ reason }) => reason) });
    if (this.attempt.state.next.kind === 'step' && this.attempt.step.sessionId === session.id) {
      this.attempt.journal.note({ health });
    }
  }

  private emit<T extends EventType>(type: T, data: EventData<T>): void {
    this.attempt.journal.emit(type, data, this.session.id);
  }

  private onThread({ id, model }: Of<'thread'>): void {
    const { session } = this;
    const type = this.resumed ? 'runtime.thread.resumed' : 'runtime.thread.started';
    if (!this.threadKnown) this.emit(type, { stepId: this.turn.stepId, threadId: id });
    this.threadKnown = true;
    const before = session.effectiveModel;
    if (this.resumed && model && before && model !== before) session.modelChange = `${before} to ${model}`;
    Object.assign(session, { threadId: id, fork: false, effectiveModel: model ?? before });
    this.saveSession();
  }

  private onText({ messageId, text }: Of<'text'>): void {
    if (this.textLeft <= 0 || text === '') return;
    const stream = this.messages.get(messageId) ?? this.attempt.mask.stream();
    this.messages.set(messageId, stream);
    this.keepText(messageId, stream.write(text));
  }

  private keepText(messageId: string, text: string): void {
    if (this.textLeft <= 0 || text === '') return;
    // Each piece costs a row, however short it is.
    this.textLeft -= Math.max(text.length, 50);
    const more = this.textLeft > 0 ? '' : '\n… [cut: the rest of what this attempt says is not stored]';
    const kept = cutMiddle(text, Math.max(MAX_DELTA_CHARS, this.textLeft));
    this.emit('message.delta', { messageId: this.id(messageId), text: kept + more });
  }

  private closeMessage(messageId: string, finishReason: 'stop' | 'cancelled' | 'error'): void {
    this.keepText(messageId, this.messages.get(messageId)?.end() ?? '');
    if (this.messages.delete(messageId))
      this.emit('message.completed', { messageId: this.id(messageId), finishReason });
  }

  private onCall({ callId, tool, args, summary }: Of<'tool-call'>): void {
    if (this.calls.has(callId) || this.callsLeft-- <= 0) return;
    const receipt: Receipt = {
      executionId: this.attempt.newExecutionId(),
      tool,
      command: cutEnd(this.attempt.mask(summary), 2000),
      status: 'running',
      exitCode: null,
      durationMs: null,
      excerpt: '',
      outputBytes: null,
      outputHash: null,
    };
    this.calls.set(callId, { receipt, started: awake.ms });
    this.attempt.journal.receipt(receipt);
    this.emit('tool.call', {
      callId: this.id(callId),
      capabilityId: tool,
      argsDigest: digestOf(JSON.stringify(args ?? null)),
    });
    this.emit('execution.updated', { executionId: receipt.executionId, status: 'running' });
  }

  private closeCall(callId: string, status: Receipt['status'], result?: Of<'tool-result'>): void {
    const call = this.calls.get(callId);
    if (!call) return;
    this.calls.delete(callId);
    const { executionId } = call.receipt;
    this.attempt.journal.receipt({
      ...call.receipt,
      status,
      durationMs: Math.round(awake.ms - call.started),
      ...(result && {
        exitCode: result.exitCode ?? null,
        excerpt: cutMiddle(this.attempt.mask(plainText(result.output)), RECEIPT_EXCERPT_CHARS),
        outputBytes: Buffer.byteLength(result.output),
        outputHash: digestOf(result.output),
      }),
    });
    this.emit('execution.updated', { executionId, status });
    this.emit('tool.result', { callId: this.id(callId), executionId, status });
  }

  private onUsage(told: Usage): void {
    const usage = this.price ? priced(told, this.price) : told;
    const unpriced = usage.costUsd === null ? tokensOf(usage) : (usage.unpricedTokens ?? 0);
    // These two can fall, when the runtime's own figure for cost replaces what the table made of its tokens.
    const more = {
      ...subtractUsage(usage, this.usage),
      costUsd: usage.costUsd === null ? null : usage.costUsd - (this.usage.costUsd ?? 0),
      unpricedTokens: unpriced - (this.usage.unpricedTokens ?? 0),
    };
    this.usage = sumUsage([this.usage, more]);
    this.session.usage = sumUsage([this.session.usage ?? NO_USAGE, more]);
    this.saveSession();
    this.attempt.spend(more);
  }

  /** Once in a run. */
  private tellOfUnpriced(): void {
    const { usage, budgets, journal, run } = this.attempt;
    const isFirst = usage.unpricedTokens && usage.unpricedTokens === this.usage.unpricedTokens;
    if (!isFirst || run.scripted || budgets.demands('costUsd')) return;
    if (budgets.left(usage, 'unpricedTokens') === undefined) return;
    journal.notice(
      'info',
      `No price is known for ${this.model}, so a cap on tokens holds in place of the one on cost. To count its cost, give agent.price.`,
    );
  }

  /** Runtimes number their messages and calls anew in each process. */
  private id(own: string): string {
    const { lease, lane = '' } = this.attempt.step;
    return `${lease}${lane}.${own}`;
  }

  private saveSession(): void {
    const session = { ...this.session };
    this.attempt.journal.write(({ sessions }) => sessions.save(session));
  }
}

/** The runtime's own figure never counts beside a price: the same tokens would be paid for twice. */
function priced(usage: Usage, { input, cachedInput, output }: PricePlan): Usage {
  if (usage.inputTokens === null && usage.outputTokens === null) return NO_USAGE;
  const cached = usage.cachedInputTokens ?? 0;
  const perMillion =
    ((usage.inputTokens ?? 0) - cached) * input + cached * cachedInput + (usage.outputTokens ?? 0) * output;
  return { ...usage, costUsd: perMillion / 1e6, unpricedTokens: 0 };
}
