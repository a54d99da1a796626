/** What every adapter does with the process that it starts. */
import { plainText } from '../protocol/text.ts';
import { LineSplitter } from '../system/lines.ts';
import type { Child, Exit } from '../system/supervisor.ts';
import { Excerpt } from './excerpt.ts';
import type { RuntimeHost } from './runtime.ts';

/** The longest line of output that is read. One event may carry a whole file or image. */
export const EVENT_CHARS = 32 * 1024 * 1024;
/** How long a program has to save its conversation and exit, once its turn is over. */
export const LINGER_MS = 3000;

const STDERR_LINE_CHARS = 64 * 1024;
const STDERR_TAIL_CHARS = 2000;

export interface Ending extends Exit {
  /** The end of standard error, as plain text. */
  stderr: string;
}

/**
 * Waits for the process to end, and counts what it writes to standard error as signs of life.
 * A line for which `keep` returns false is left out of the ending.
 */
export async function ending(
  child: Child,
  host: RuntimeHost,
  keep: (line: string) => boolean = () => true,
): Promise<Ending> {
  const stderr = new Excerpt(0, STDERR_TAIL_CHARS);
  const lines = new LineSplitter(STDERR_LINE_CHARS, (raw, cut) => {
    const line = plainText(raw);
    if (keep(line)) stderr.add(cut ? `${line}… [line cut]\n` : `${line}\n`);
  });
  for await (const chunk of child.stderr) {
    host.emit({ type: 'alive' });
    lines.write(chunk);
  }
  lines.end();
  return { ...(await child.exited), stderr: stderr.toString().trim() };
}

/** Says how `subject` ended, with its last words. */
export function describeEnding(subject: string, { code, signal, stderr }: Ending): string {
  const how = `${subject} exited with code ${code}${signal ? ` (${signal})` : ''}`;
  return stderr ? `${how}:\n${stderr}` : `${how}.`;
}
