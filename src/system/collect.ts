/** Runs a user's command outside any step, and collects what it prints. */
import { type Launch, supervise } from './supervisor.ts';

const MAX_STDOUT_BYTES = 32 * 2 ** 20;
const MAX_STDERR_CHARS = 1000;

/** `problem` completes a sentence that starts with the command's name. */
export async function collect(
  owner: string,
  launch: Launch,
  timeoutMs: number,
  signal?: AbortSignal,
): Promise<{ stdout: Buffer; problem?: string }> {
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(`was still running after ${timeoutMs / 1000} s`), timeoutMs);
  const child = supervise(owner, launch, signal ? AbortSignal.any([signal, stop.signal]) : stop.signal);
  const chunks: Buffer[] = [];
  let size = 0;
  let stderr = '';
  const readOutput = async () => {
    for await (const chunk of child.stdout) {
      size += chunk.length;
      if (size > MAX_STDOUT_BYTES) stop.abort('printed over 32 MB');
      else chunks.push(chunk);
    }
  };
  const readErrors = async () => {
    for await (const text of child.stderr.setEncoding('utf8'))
      stderr = (stderr + text).slice(-MAX_STDERR_CHARS);
  };
  const [{ code }] = await Promise.all([child.exited, readOutput(), readErrors()]);
  clearTimeout(timer);
  signal?.throwIfAborted();
  const how = stop.signal.aborted ? stop.signal.reason : code !== 0 && `exited with ${code}`;
  return { stdout: Buffer.concat(chunks), problem: how ? `${how}. ${stderr}`.trim() : undefined };
}
