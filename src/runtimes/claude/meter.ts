/**
 * Counts what one attempt of Claude Code uses. Each request is priced as it streams, so an attempt
 * that is killed has lost nothing. The program's own figures come at the end of a turn, and replace those.
 */

import { isDeepStrictEqual } from 'node:util';
import { NO_USAGE, sumUsage, tokensOf, type Usage } from '../../protocol/outcomes.ts';
import { type Tokens, usageOf } from '../prices.ts';
import type { RuntimeHost } from '../runtime.ts';
import type { RequestTokens, Result } from './wire.ts';

/** As Anthropic counts them: `fresh` leaves out the cached ones. */
type Counts = Record<'fresh' | 'cacheRead' | 'cacheWrite' | 'cacheWriteHour' | 'output', number>;

export class Meter {
  private counted = NO_USAGE;
  private readonly requests = new Map<string, { counts: Counts; model: string; usage: Usage }>();

  constructor(private readonly host: RuntimeHost) {}

  /** A request is reported several times, in any order, and its figures only rise. The first report names its model. */
  count(messageId: string, tokens: RequestTokens, named: string): void {
    const { counts: before, model = named } = this.requests.get(messageId) ?? {};
    const highest = (key: keyof Counts, told: number | null | undefined) =>
      Math.max(before?.[key] ?? 0, told ?? 0);
    const counts = {
      fresh: highest('fresh', tokens.input_tokens),
      cacheRead: highest('cacheRead', tokens.cache_read_input_tokens),
      cacheWrite: highest('cacheWrite', tokens.cache_creation_input_tokens),
      cacheWriteHour: highest('cacheWriteHour', tokens.cache_creation?.ephemeral_1h_input_tokens),
      output: highest('output', tokens.output_tokens),
    };
    if (isDeepStrictEqual(before, counts)) return;
    this.requests.set(messageId, { counts, model, usage: usageOf(tokensIn(counts), model) });
    this.host.emit({ type: 'usage', usage: this.total() });
  }

  /** All the tokens of a request and its reply, which is what the next request starts from. */
  sizeOf(messageId: string): number {
    return tokensOf(this.requests.get(messageId)?.usage ?? NO_USAGE);
  }

  /** The running count misses requests such as compaction. A result that accounts for nothing, as at a shutdown, leaves it standing. */
  onResult({ model_usage_since_last_result: models }: Result): void {
    const told = sumUsage(
      Object.entries(models ?? {}).map(([model, used]) => {
        const tokens = tokensIn({
          fresh: used.inputTokens,
          cacheRead: used.cacheReadInputTokens,
          cacheWrite: used.cacheCreationInputTokens,
          cacheWriteHour: 0,
          output: used.outputTokens,
        });
        return usageOf({ ...tokens, summed: true }, model, used.costUSD);
      }),
    );
    this.counted = tokensOf(told) > 0 ? sumUsage([this.counted, told]) : this.total();
    this.requests.clear();
    if (tokensOf(told) > 0) this.host.emit({ type: 'usage', usage: this.counted });
  }

  private total(): Usage {
    return sumUsage([this.counted, ...[...this.requests.values()].map(({ usage }) => usage)]);
  }
}

function tokensIn({ fresh, ...counts }: Counts): Tokens {
  return { ...counts, input: fresh + counts.cacheRead + counts.cacheWrite };
}
