/** Keeps one run up to date, by long polls of its log. */
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { PawlClient } from '../../client/client.ts';
import type { LogEntry, Run } from '../../protocol/api.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import type { Outline } from '../../protocol/outline.ts';
import { useAccess } from '../access.ts';
import { rest } from '../hooks.ts';
import { LogWindow, lastId, PAGE } from '../log/window.ts';

/** Some of a run's fields change with no event, and show after this at the latest. */
const WAIT_MS = 4000;
const BETWEEN_POLLS_MS = 60;
const RETRY_MS = 1500;
const RECENT = 200;
/** The events that leave the outline as it is. */
const TALK = /^(message|tool|execution)\./;

class RunWatch {
  run?: Run;
  outline?: Outline;
  /** The newest entries, wherever the reader has moved `log`. */
  recent: LogEntry[] = [];
  error?: unknown;
  readonly log: LogWindow;
  private cursor = 0;

  constructor(
    private readonly client: PawlClient,
    private id: string,
    private readonly onChange: () => void,
  ) {
    const read = async (afterId: number) => (await client.logPage(this.id, { afterId, limit: PAGE })).entries;
    this.log = new LogWindow(read, onChange);
  }

  async keepUp(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      let pause = RETRY_MS;
      try {
        pause = await this.poll(signal);
        this.error = undefined;
      } catch (error) {
        this.error = error;
      }
      if (signal.aborted) return;
      this.onChange();
      await rest(pause, signal);
    }
  }

  /** Gives the time until the next poll. */
  private async poll(signal: AbortSignal): Promise<number> {
    const { client, log } = this;
    const first = !this.run;
    if (first) {
      this.outline = await client.outline(this.id);
      this.id = this.outline.id;
      this.cursor = Math.max(0, this.outline.lastEventId - RECENT);
      log.head = this.outline.lastEventId;
    }
    const afterId = this.cursor;
    const { run, entries } = await client.logPage(this.id, { afterId, waitMs: first ? 0 : WAIT_MS }, signal);
    const moved = this.run ? run.state !== this.run.state || run.reason !== this.run.reason : false;
    const fresh = entries.filter(({ event }) => event.id > (this.outline?.lastEventId ?? 0));
    const asked = performance.now();
    if (moved || fresh.some(({ event }) => !TALK.test(event.type)))
      this.outline = await client.outline(this.id);

    this.run = run;
    this.recent = entries.length > 0 ? [...this.recent, ...entries].slice(-RECENT) : this.recent;
    this.cursor = lastId(entries) ?? afterId;
    log.arrive(afterId, entries);
    if (isFinal(run.state) && entries.length === 0) return WAIT_MS;
    // The outline of a thousand turns takes the service time that the run should have.
    return Math.max(BETWEEN_POLLS_MS, 3 * (performance.now() - asked));
  }
}

export function useRun(id: string): RunWatch {
  const { client } = useAccess();
  const [, setVersion] = useState(0);
  const watch = useMemo(() => new RunWatch(client, id, () => setVersion((last) => last + 1)), [client, id]);
  useEffect(() => {
    const left = new AbortController();
    watch.keepUp(left.signal);
    return () => left.abort();
  }, [watch]);
  return watch;
}
