/** Finds and follows the file in which Codex records a conversation. */
import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { LineSplitter } from '../../system/lines.ts';

const DAY_MS = 86_400_000;
/** The records of interest are short. */
const LINE_CHARS = 16 * 1024;

/** The file is no promised interface of Codex's, so one that is missing or unreadable is no error. */
export class SessionFile {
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
