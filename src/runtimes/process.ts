/** What every adapter does with the process that it starts. */
import { plainText } from '../protocol/text.ts';
import type { Child, Exit } from '../system/supervisor.ts';
import { Excerpt, readText } from './excerpt.ts';
import type { RuntimeHost } from './runtime.ts';

const STDERR_TAIL_CHARS = 2000;

export interface Ending extends Exit {
  /** The end of standard error, as plain text. */
  stderr: string;
}

/** Waits for the process to end, and counts what it writes to standard error as signs of life. */
export async function ending(child: Child, host: RuntimeHost): Promise<Ending> {
  const stderr = new Excerpt(0, STDERR_TAIL_CHARS);
  await readText(child.stderr, (text) => {
    stderr.add(text);
    host.emit({ type: 'alive' });
  });
  return { ...(await child.exited), stderr: plainText(stderr.toString()).trim() };
}

/** Says how `subject` ended, with its last words. */
export function describeEnding(subject: string, { code, signal, stderr }: Ending): string {
  const how = `${subject} exited with code ${code}${signal ? ` (${signal})` : ''}`;
  return stderr ? `${how}:\n${stderr}` : `${how}.`;
}
