/** Runs one of the spec's commands and keeps its receipt. */
import type { Receipt } from '../protocol/events.ts';
import { cutEnd } from '../protocol/text.ts';
import { shell } from '../system/supervisor.ts';
import type { Attempt } from './attempt.ts';
import { excerpt, type Output, OutputReader } from './output.ts';

export interface Command {
  /** What it is for, such as `gate`. */
  tool: string;
  command: string;
  timeoutMs?: number;
  executionId?: string;
}

export interface Execution {
  executionId: string;
  ok: boolean;
  exitCode: number;
  /** Set when Pawl ended the command; its exit code then means nothing. */
  stopped?: 'timeout' | 'out-of-time';
  durationMs: number;
  output: Output;
}

export const EXCERPT_CHARS = 8000;

export async function runCommand(attempt: Attempt, command: Command): Promise<Execution> {
  const { tool, timeoutMs = Number.POSITIVE_INFINITY, executionId = attempt.newExecutionId() } = command;
  const stopper = attempt.stopper<'timeout'>().after(timeoutMs, 'timeout');
  const started = performance.now();
  const launch = {
    argv: shell(command.command),
    cwd: attempt.workspace.cwd(),
    env: attempt.env,
    mergeOutput: true,
  };
  const child = attempt.spawn(launch, stopper.signal);
  const reader = new OutputReader();
  const read = async (stream: AsyncIterable<Uint8Array>) => {
    for await (const chunk of stream) reader.write(chunk);
  };
  const [{ code }] = await Promise.all([child.exited, read(child.stdout), read(child.stderr)]);
  stopper.dispose();
  attempt.signal.throwIfAborted();

  const stopped = stopper.reason;
  const ok = code === 0 && !stopped;
  const output = reader.finish(attempt.mask);
  const durationMs = Math.round(performance.now() - started);
  const receipt: Receipt = {
    executionId,
    tool,
    command: cutEnd(attempt.mask(command.command), 4000),
    status: ok ? 'succeeded' : 'failed',
    exitCode: stopped ? null : code,
    durationMs,
    excerpt: excerpt(output, EXCERPT_CHARS),
    outputBytes: output.bytes,
    outputHash: output.hash,
  };
  attempt.journal.write(({ events, run }) => events.saveReceipt(run.id, receipt));
  return { executionId, ok, exitCode: code, stopped, durationMs, output };
}
