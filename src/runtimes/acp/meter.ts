/** Counts what one attempt of an ACP agent uses. Cost comes as the conversation's total, so the memo keeps the last one. */
import { NO_USAGE, subtractUsage, type Usage } from '../../protocol/outcomes.ts';
import type { AttemptRequest, RuntimeHost } from '../runtime.ts';
import type { Tokens } from './wire.ts';

export class Meter {
  private usage = NO_USAGE;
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
    this.report({ costUsd: spent.costUsd });
  }

  /** The protocol does not say whether one figure includes another, but the total shows it. */
  onTokens(tokens: Tokens): void {
    const { totalTokens, inputTokens, outputTokens, thoughtTokens = 0, cachedReadTokens = 0 } = tokens;
    const cached = cachedReadTokens + (tokens.cachedWriteTokens ?? 0);
    const input = inputTokens + (totalTokens >= inputTokens + outputTokens + cached ? cached : 0);
    const output = outputTokens + (totalTokens >= input + outputTokens + thoughtTokens ? thoughtTokens : 0);
    this.report({ inputTokens: input, cachedInputTokens: cachedReadTokens, outputTokens: output });
  }

  private note(costUsd: number | undefined): void {
    this.host.emit({
      type: 'memo',
      memo: { cwd: this.request.cwd, ...(costUsd !== undefined && { costUsd }) },
    });
  }

  private report(figures: Partial<Usage>): void {
    this.usage = { ...this.usage, ...figures };
    this.host.emit({ type: 'usage', usage: this.usage });
  }
}
