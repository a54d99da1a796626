/**
 * Drives a program that prints one JSON event a line. This module has the process, and a
 * {@link Reader} has the wire format. Exit codes are not trusted: an attempt is complete only
 * when the reader has seen the program's own good end event.
 */
import type { Writable } from 'node:stream';
import * as z from 'zod';
import { parseJson } from '../protocol/errors.ts';
import type { Failure } from '../protocol/outcomes.ts';
import { readLines } from '../system/lines.ts';
import type { Launch } from '../system/supervisor.ts';
import { describeEnding, type Ending, EVENT_CHARS, ending, LINGER_MS } from './process.ts';
import type { AttemptResult, RuntimeHost } from './runtime.ts';

export interface Reader<Event> {
  /** The program's name, for messages. */
  readonly title: string;
  /** A line that does not match is only a sign of life, so a program may add events freely. */
  readonly schema: z.ZodType<Event>;
  /** For a program that takes answers on its standard input. Called before any event. */
  attach?(input: Writable): void;
  onEvent(event: Event): Verdict | undefined;
  /** A log that the adapter turned on for its own use. Its lines never reach a person. */
  readonly log?: { pattern: RegExp; onLine(line: string): Verdict | undefined };
  /** For a program with no end event: how the turn ended, judged by all that it printed. */
  conclude?(ending: Ending): AttemptResult | undefined;
  /** Why the program ended without a verdict, if its standard error shows a known cause. */
  explain?(ending: Ending): Failure | undefined;
}

export type Verdict =
  /** The program has said how the turn ended. */
  | { kind: 'ended'; result: AttemptResult }
  /** The program must not go on: it is stopped at once, and nothing more that it prints counts. */
  | { kind: 'stop'; failure: Failure };

export function stopFor(failure: Failure | undefined): Verdict | undefined {
  return failure && { kind: 'stop', failure };
}

export async function runJsonLines<Event>(
  launch: Launch,
  reader: Reader<Event>,
  host: RuntimeHost,
): Promise<AttemptResult> {
  const child = host.spawn(launch);
  reader.attach?.(child.stdin);
  let result: AttemptResult | undefined;
  let stopped = false;
  let linger: NodeJS.Timeout | undefined;

  function heed(verdict: Verdict | undefined): void {
    if (verdict?.kind === 'ended') {
      result = verdict.result;
      linger ??= setTimeout(child.stop, LINGER_MS);
    } else if (verdict) {
      result ??= { kind: 'failed', failure: verdict.failure };
      stopped = true;
      child.stop();
    }
  }

  function onOutput(line: string): void {
    host.emit({ type: 'alive' });
    const event = reader.schema.safeParse(parseJson(line));
    if (event.success && !stopped) heed(reader.onEvent(event.data));
  }

  function onError(line: string): boolean {
    const { log } = reader;
    if (!log?.pattern.test(line)) return true;
    if (!stopped) heed(log.onLine(line));
    return false;
  }

  try {
    const [end] = await Promise.all([
      ending(child, host, onError),
      readLines(child.stdout, EVENT_CHARS, onOutput),
    ]);
    result ??= reader.conclude?.(end);
    return result ?? { kind: 'failed', failure: reader.explain?.(end) ?? unfinished(reader.title, end) };
  } finally {
    clearTimeout(linger);
    await child.stop();
  }
}

/** An array from which items that do not match are dropped, so a program may add kinds of item freely. */
export function knownItems<Item>(item: z.ZodType<Item>) {
  return z.array(z.unknown()).transform((items) => items.flatMap((each) => item.safeParse(each).data ?? []));
}

/** How argument parsers word a refusal. */
const BAD_USAGE = /^error: .*\b(option|argument|invalid value|value is required)\b/m;

/** The failure of a program that ended in mid-turn, for no reason that its adapter knows. */
export function unfinished(title: string, end: Ending): Failure {
  if (end.code === 126 || end.code === 127 || BAD_USAGE.test(end.stderr)) {
    const advice = `Check agent.bin and agent.args, and that ${title} is up to date.`;
    return { kind: 'broken', message: `${describeEnding(title, end)}\n${advice}` };
  }
  return { kind: 'transient', message: describeEnding(`Before its turn was over, ${title}`, end) };
}
