/** Reports what Codex tells only its session file: the model, each request's tokens, the context and compactions. */

import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseJson } from '../../protocol/errors.ts';
import { NO_USAGE, sumUsage } from '../../protocol/outcomes.ts';
import { LineSplitter } from '../../system/lines.ts';
import { usageOf } from '../prices.ts';
import type { AttemptRequest, RuntimeHost, Thread } from '../runtime.ts';
import { type SessionRecord, sessionRecord, type Tokens, tokens } from './wire.ts';

const POLL_MS = 200;

export class SessionWatch {
  private readonly meter: Meter;
  private readonly closing = new AbortController();
  private file: SessionFile | undefined;
  private following: Promise<void> | undefined;
  private total: Tokens | null = null;
  private model: string | undefined;

  private constructor(
    private readonly request: AttemptRequest,
    private readonly host: RuntimeHost,
  ) {
    this.meter = new Meter(request.thread, host);
  }

  /** Call before the program starts, so that all it adds to the file is this attempt's. */
  static async start(request: AttemptRequest, host: RuntimeHost): Promise<SessionWatch> {
    const watch = new SessionWatch(request, host);
    const { thread } = request;
    const file = thread && !thread.fork ? watch.fileOf(thread.id) : undefined;
    if (await file?.skipHistory()) watch.file = file;
    return watch;
  }

  /** A fork's file, like a new conversation's, starts with nothing of an earlier turn. */
  onThread(id: string): void {
    const { thread } = this.request;
    if (!thread || thread.fork) this.file ??= this.fileOf(id);
    if (this.file) this.following ??= this.follow(this.file);
  }

  onTotal(total: Tokens | null): void {
    this.total = total;
  }

  /** Call when the program has gone. Reports the last of the file. */
  async close(): Promise<void> {
    this.closing.abort();
    await this.following;
    if (this.total) this.meter.onTotal(this.total, this.model ?? this.request.agent.model);
  }

  private fileOf(threadId: string): SessionFile {
    return new SessionFile(threadId, this.request.env, (line) => {
      const record = sessionRecord.safeParse(parseJson(line));
      if (record.success) this.onRecord(threadId, record.data);
    });
  }

  private async follow(file: SessionFile): Promise<void> {
    const { signal } = this.closing;
    while (await sleep(POLL_MS, true, { signal }).catch(() => false)) await file.read();
    await file.read();
  }

  private onRecord(threadId: string, { type, payload }: SessionRecord): void {
    if (type === 'token_usage_record') {
      this.meter.add(payload.usage, this.model ?? this.request.agent.model);
    } else if (type === 'turn_context') {
      if (payload.model !== this.model)
        this.host.emit({ type: 'thread', id: threadId, model: payload.model });
      this.model = payload.model;
    } else if (payload.type === 'token_count') {
      const { last_token_usage: last, model_context_window: window } = payload.info;
      this.host.emit({ type: 'context', usedTokens: last.total_tokens, windowTokens: window ?? undefined });
    } else {
      this.host.emit({ type: 'compaction' });
    }
  }
}

/**
 * Counts the tokens of one attempt of Codex.
 *
 * Its output has one figure, at the end of a good turn, for the whole conversation. Its session
 * file has one for each request as it happens, so that is the source: it also covers turns that
 * fail or are killed. Without the file, the count is the rise in the total since the memo.
 */
class Meter {
  private usage = NO_USAGE;

  constructor(
    private readonly thread: Thread | undefined,
    private readonly host: RuntimeHost,
  ) {}

  add(used: Tokens, model: string | undefined, summed = false): void {
    const more = {
      input: used.input_tokens,
      cacheRead: used.cached_input_tokens,
      cacheWrite: used.cache_write_input_tokens,
      output: used.output_tokens,
      summed,
    };
    this.usage = sumUsage([this.usage, usageOf(more, model)]);
    this.host.emit({ type: 'usage', usage: this.usage });
  }

  /** Call with the conversation's total, once every request in the file has been added. */
  onTotal(total: Tokens, model: string | undefined): void {
    // A fork's total includes all that the original had used, which is not known and not ours.
    if (this.usage.inputTokens === null && !this.thread?.fork) {
      const before = tokens.safeParse(this.thread?.memo).data;
      const rise = (key: keyof Tokens) => Math.max(0, total[key] - (before?.[key] ?? 0));
      const used = {
        input_tokens: rise('input_tokens'),
        cached_input_tokens: rise('cached_input_tokens'),
        cache_write_input_tokens: rise('cache_write_input_tokens'),
        output_tokens: rise('output_tokens'),
      };
      this.add(used, model, true);
    }
    this.host.emit({ type: 'memo', memo: total });
  }
}

const DAY_MS = 86_400_000;
/** The records of interest are short. */
const LINE_CHARS = 16 * 1024;

/** The file is no promised interface of Codex's, so one that is missing or unreadable is no error. */
class SessionFile {
  private path: string | undefined;
  private offset = 0;
  private readonly lines: LineSplitter;

  constructor(
    private readonly threadId: string,
    private readonly env: Record<string, string>,
    onLine: (line: string) => void,
  ) {
    this.lines = new LineSplitter(LINE_CHARS, onLine);
  }

  /** Passes over what is already written. Returns whether it could. */
  async skipHistory(): Promise<boolean> {
    this.path = await this.find();
    const stats = this.path ? await stat(this.path).catch(() => undefined) : undefined;
    this.offset = stats?.size ?? 0;
    return stats !== undefined;
  }

  /** Gives the lines written since the last call, which must have finished. */
  async read(): Promise<void> {
    this.path ??= await this.find();
    if (!this.path) return;
    try {
      for await (const chunk of createReadStream(this.path, { start: this.offset })) {
        this.offset += chunk.length;
        this.lines.write(chunk);
      }
    } catch {}
  }

  /** Files are kept by the local date on which they began, and the id, a UUIDv7, starts with that time. */
  private async find(): Promise<string | undefined> {
    const home = this.env.CODEX_HOME || join(this.env.HOME || homedir(), '.codex');
    const began = Number.parseInt(this.threadId.replace('-', '').slice(0, 12), 16);
    if (Number.isNaN(began)) return undefined;
    for (const time of [began, began - DAY_MS, began + DAY_MS]) {
      const folder = join(home, 'sessions', ...new Date(time).toISOString().slice(0, 10).split('-'));
      const names = await readdir(folder).catch(() => []);
      const name = names.find((name) => name.endsWith(`-${this.threadId}.jsonl`));
      if (name) return join(folder, name);
    }
    return undefined;
  }
}
