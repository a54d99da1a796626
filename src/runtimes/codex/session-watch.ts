/** Reports what Codex tells only its session file: the model, each request's tokens, the context and compactions. */
import { setTimeout as sleep } from 'node:timers/promises';
import { parseJson } from '../json-lines.ts';
import type { AttemptRequest, RuntimeHost } from '../runtime.ts';
import { Meter } from './meter.ts';
import { SessionFile } from './session-file.ts';
import { type SessionRecord, sessionRecord, type Tokens } from './wire.ts';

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
    if (this.total) this.meter.settle(this.total);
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
      this.meter.add(payload.usage);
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
