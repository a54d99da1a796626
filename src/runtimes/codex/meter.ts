/**
 * Counts the tokens of one attempt of Codex.
 *
 * Its output has one figure, at the end of a good turn, for the whole conversation. Its session
 * file has one for each request as it happens, so that is the source: it also covers turns that
 * fail or are killed. Without the file, the count is the rise in the total since the memo.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { NO_USAGE, sumUsage } from '../../protocol/outcomes.ts';
import { parseJson } from '../json-lines.ts';
import type { AttemptRequest, RuntimeHost } from '../runtime.ts';
import { SessionFile } from './session-file.ts';
import { type Tokens, tokens, usageRecord } from './wire.ts';

const POLL_MS = 200;

export class Meter {
  private usage = NO_USAGE;
  private total: Tokens | null = null;
  private following: Promise<void> | undefined;
  private readonly closing = new AbortController();

  private constructor(
    private readonly request: AttemptRequest,
    private readonly host: RuntimeHost,
  ) {}

  /** Call before the program starts, so that all it adds to the file is this attempt's. */
  static async start(request: AttemptRequest, host: RuntimeHost): Promise<Meter> {
    const meter = new Meter(request, host);
    const file = request.thread && meter.fileOf(request.thread.id);
    if (file && (await file.skipHistory())) meter.following = meter.follow(file);
    return meter;
  }

  onThread(id: string): void {
    if (!this.request.thread) this.following ??= this.follow(this.fileOf(id));
  }

  onTotal(total: Tokens | null): void {
    this.total = total;
  }

  /** Call when the program has gone. Reports the last of its usage. */
  async close(): Promise<void> {
    this.closing.abort();
    await this.following;
    const { total } = this;
    if (!total) return;
    if (this.usage.inputTokens === null) {
      const before = tokens.safeParse(this.request.thread?.memo).data;
      const rise = (key: keyof Tokens) => Math.max(0, total[key] - (before?.[key] ?? 0));
      this.add({
        input_tokens: rise('input_tokens'),
        cached_input_tokens: rise('cached_input_tokens'),
        output_tokens: rise('output_tokens'),
      });
    }
    this.host.emit({ type: 'memo', memo: total });
  }

  private fileOf(threadId: string): SessionFile {
    return new SessionFile(threadId, this.request.env, (line) => {
      const record = usageRecord.safeParse(parseJson(line));
      if (record.success) this.add(record.data.payload.usage);
    });
  }

  private async follow(file: SessionFile): Promise<void> {
    const { signal } = this.closing;
    while (await sleep(POLL_MS, true, { signal }).catch(() => false)) await file.read();
    await file.read();
  }

  private add(used: Tokens): void {
    const more = {
      inputTokens: used.input_tokens,
      cachedInputTokens: used.cached_input_tokens,
      outputTokens: used.output_tokens,
    };
    this.usage = sumUsage([this.usage, more]);
    this.host.emit({ type: 'usage', usage: this.usage });
  }
}
