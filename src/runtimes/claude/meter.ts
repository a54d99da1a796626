/**
 * Counts what one attempt of Claude Code uses.
 *
 * Tokens are known request by request. Cost is told only at the end of a turn, so that of an
 * attempt which never gets there is the rise in the total that the program saves as it exits.
 * If Pawl itself died first, the memo notes the debt and the conversation's next attempt reports it.
 */

import { createReadStream, existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { parseJson } from '../../protocol/errors.ts';
import { NO_USAGE, sumUsage, tokensOf, type Usage } from '../../protocol/outcomes.ts';
import { readLines } from '../../system/lines.ts';
import type { AttemptRequest, RuntimeHost } from '../runtime.ts';
import type { RequestTokens, Result } from './wire.ts';

/** `costUsd` is the conversation's total as last reported. `open`: an attempt has started since. */
const memoSchema = z.object({ costUsd: z.number(), state: z.enum(['open', 'settled']) });
type Memo = z.infer<typeof memoSchema>;

export class Meter {
  private memo: Memo | undefined;
  /** Set once the program has opened the conversation. */
  private threadId: string | undefined;
  private counted = NO_USAGE;
  private readonly requests = new Map<string, Record<keyof RequestTokens, number>>();

  private constructor(
    private readonly request: AttemptRequest,
    private readonly host: RuntimeHost,
  ) {}

  static async start(request: AttemptRequest, host: RuntimeHost): Promise<Meter> {
    const { thread, env } = request;
    const meter = new Meter(request, host);
    if (!thread) meter.memo = { costUsd: 0, state: 'settled' };
    else if (!thread.fork) meter.memo = memoSchema.safeParse(thread.memo).data;
    const total = thread && (await savedCost(thread.id, env));
    if (total === undefined) return meter;
    if (meter.memo?.state === 'open') meter.catchUp(total);
    // What was spent before a fork, or outside this run, is not ours.
    meter.memo = { costUsd: total, state: 'settled' };
    return meter;
  }

  get costUsd(): number {
    return this.counted.costUsd ?? 0;
  }

  open(threadId: string): void {
    this.threadId = threadId;
    if (this.memo) this.host.emit({ type: 'memo', memo: { ...this.memo, state: 'open' } });
  }

  /** Call when the program has exited without completing its turn. */
  async close(): Promise<void> {
    const total = this.threadId && (await savedCost(this.threadId, this.request.env));
    if (typeof total === 'number') this.catchUp(total);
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
    this.host.emit({ type: 'usage', usage: sumUsage([this.counted, this.streamed()]) });
  }

  /** All the tokens of a request and its reply, which is what the next request starts from. */
  sizeOf(messageId: string): number {
    return Object.values(this.requests.get(messageId) ?? {}).reduce((sum, tokens) => sum + tokens, 0);
  }

  /** The program's own figures replace the running count, which misses requests such as compaction. */
  onResult({ model_usage_since_last_result: models, total_cost_usd: total }: Result): void {
    const told = usageOfModels(models ?? {});
    const itemised = tokensOf(told) > 0;
    // A result that accounts for nothing, as at a shutdown, must leave the cost owed.
    if (!itemised && (total ?? 0) <= (this.memo?.costUsd ?? 0)) return;
    const own = { ...(itemised ? told : this.streamed()) };
    // The total is the last resort: the conversation may have gone on elsewhere since the memo.
    if (this.memo && total !== null && (this.memo.state === 'open' || own.costUsd === null)) {
      own.costUsd = Math.max(own.costUsd ?? 0, total - this.memo.costUsd);
    }
    this.requests.clear();
    this.add(own, total);
  }

  private catchUp(total: number): void {
    if (this.memo && total > this.memo.costUsd) this.add({ costUsd: total - this.memo.costUsd }, total);
  }

  private add(more: Partial<Usage>, total: number | null): void {
    this.counted = sumUsage([this.counted, more]);
    this.host.emit({ type: 'usage', usage: sumUsage([this.counted, this.streamed()]) });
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

/** The record of interest is short. */
const LINE_CHARS = 16 * 1024;
const costState = z.object({ type: z.literal('cost-state'), totalCostUSD: z.number() });

/**
 * The conversation's total cost. The program saves it as it exits, also on SIGTERM, and goes on from it
 * when resumed. Its file is no promised interface, so a missing one is no error.
 */
async function savedCost(id: string, env: Record<string, string>): Promise<number | undefined> {
  const projects = join(env.CLAUDE_CONFIG_DIR || join(env.HOME || homedir(), '.claude'), 'projects');
  const folders = await readdir(projects).catch(() => []);
  const path = folders.map((folder) => join(projects, folder, `${id}.jsonl`)).find(existsSync);
  if (!path) return undefined;
  let total: number | undefined;
  await readLines(createReadStream(path), LINE_CHARS, (line) => {
    if (line.includes('"cost-state"'))
      total = costState.safeParse(parseJson(line)).data?.totalCostUSD ?? total;
  }).catch(() => {});
  return total;
}
