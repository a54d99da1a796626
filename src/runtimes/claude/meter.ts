/**
 * Counts what one attempt of Claude Code uses.
 *
 * Tokens are known request by request, so a killed attempt has its own. Cost is known only at
 * the end of a turn. The cost of an attempt that never got there is still in the conversation's
 * total, so the memo notes the debt and the next attempt of the conversation reports it.
 */
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { Usage } from '../../protocol/outcomes.ts';
import { NO_USAGE, sumUsage } from '../../protocol/outcomes.ts';
import type { RuntimeHost, Thread } from '../runtime.ts';
import type { RequestTokens, Result } from './wire.ts';

/** `costUsd` is the conversation's total as last reported. `open`: an attempt has started since. */
const memoSchema = z.object({ costUsd: z.number(), state: z.enum(['open', 'settled']) });
type Memo = z.infer<typeof memoSchema>;

export class Meter {
  private memo: Memo | undefined;
  private settled = NO_USAGE;
  private readonly requests = new Map<string, Record<keyof RequestTokens, number>>();

  constructor(
    thread: Thread | undefined,
    private readonly host: RuntimeHost,
  ) {
    // A fork's total starts at the original's, which is not known and not ours.
    if (thread?.fork) return;
    this.memo = thread ? memoSchema.safeParse(thread.memo).data : { costUsd: 0, state: 'settled' };
  }

  open(): void {
    if (this.memo) this.host.emit({ type: 'memo', memo: { ...this.memo, state: 'open' } });
  }

  /** A request is reported several times, in any order, and its figures only rise. */
  count(messageId: string, tokens: RequestTokens): void {
    const before = this.requests.get(messageId);
    const highest = (key: keyof RequestTokens) => Math.max(before?.[key] ?? 0, tokens[key] ?? 0);
    const after = {
      input_tokens: highest('input_tokens'),
      cache_creation_input_tokens: highest('cache_creation_input_tokens'),
      cache_read_input_tokens: highest('cache_read_input_tokens'),
      output_tokens: highest('output_tokens'),
    };
    if (isDeepStrictEqual(before, after)) return;
    this.requests.set(messageId, after);
    this.host.emit({ type: 'usage', usage: sumUsage([this.settled, this.streamed()]) });
  }

  /** All the tokens of a request and its reply, which is what the next request starts from. */
  sizeOf(messageId: string): number {
    return Object.values(this.requests.get(messageId) ?? {}).reduce((sum, tokens) => sum + tokens, 0);
  }

  /** The program's own figures replace the running count, which misses requests such as compaction. */
  settle({ model_usage_since_last_result: models, total_cost_usd: total }: Result): void {
    const itemised = models !== null && Object.keys(models).length > 0;
    // A result that accounts for none of the requests seen, as at a shutdown, must leave their cost owed.
    if (!itemised && this.requests.size > 0 && (total ?? 0) <= (this.memo?.costUsd ?? 0)) return;
    const own = itemised ? usageOfModels(models) : this.streamed();
    // The total is the last resort: the conversation may have gone on elsewhere since the memo.
    if (this.memo && total !== null && (this.memo.state === 'open' || own.costUsd === null)) {
      own.costUsd = Math.max(own.costUsd ?? 0, total - this.memo.costUsd);
    }
    this.settled = sumUsage([this.settled, own]);
    this.requests.clear();
    this.host.emit({ type: 'usage', usage: this.settled });
    if (total === null) return;
    this.memo = { costUsd: total, state: 'settled' };
    this.host.emit({ type: 'memo', memo: this.memo });
  }

  private streamed(): Usage {
    return sumUsage(
      [...this.requests.values()].map((request) => ({
        inputTokens:
          request.input_tokens + request.cache_creation_input_tokens + request.cache_read_input_tokens,
        cachedInputTokens: request.cache_read_input_tokens,
        outputTokens: request.output_tokens,
      })),
    );
  }
}

function usageOfModels(models: NonNullable<Result['model_usage_since_last_result']>): Usage {
  return sumUsage(
    Object.values(models).map((model) => ({
      inputTokens: model.inputTokens + model.cacheCreationInputTokens + model.cacheReadInputTokens,
      cachedInputTokens: model.cacheReadInputTokens,
      outputTokens: model.outputTokens,
      costUsd: model.costUSD,
    })),
  );
}
