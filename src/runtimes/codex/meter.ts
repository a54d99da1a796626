/**
 * Counts the tokens of one attempt of Codex.
 *
 * Its output has one figure, at the end of a good turn, for the whole conversation. Its session
 * file has one for each request as it happens, so that is the source: it also covers turns that
 * fail or are killed. Without the file, the count is the rise in the total since the memo.
 */
import { NO_USAGE, sumUsage } from '../../protocol/outcomes.ts';
import type { RuntimeHost, Thread } from '../runtime.ts';
import { type Tokens, tokens } from './wire.ts';

export class Meter {
  private usage = NO_USAGE;

  constructor(
    private readonly thread: Thread | undefined,
    private readonly host: RuntimeHost,
  ) {}

  add(used: Tokens): void {
    const more = {
      inputTokens: used.input_tokens,
      cachedInputTokens: used.cached_input_tokens,
      outputTokens: used.output_tokens,
    };
    this.usage = sumUsage([this.usage, more]);
    this.host.emit({ type: 'usage', usage: this.usage });
  }

  /** Call with the conversation's total, once every request in the file has been added. */
  settle(total: Tokens): void {
    // A fork's total includes all that the original had used, which is not known and not ours.
    if (this.usage.inputTokens === null && !this.thread?.fork) {
      const before = tokens.safeParse(this.thread?.memo).data;
      const rise = (key: keyof Tokens) => Math.max(0, total[key] - (before?.[key] ?? 0));
      this.add({
        input_tokens: rise('input_tokens'),
        cached_input_tokens: rise('cached_input_tokens'),
        output_tokens: rise('output_tokens'),
      });
    }
    this.host.emit({ type: 'memo', memo: total });
  }
}
