/** Runs Pawl's own short commands, such as git, and collects what they print. */
import { spawn } from 'node:child_process';

export interface ExecRequest {
  program: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
  input?: Uint8Array | string;
  timeoutMs?: number;
}

export interface ExecResult {
  /** 127 if the program could not start. */
  code: number;
  stdout: Buffer;
  stderr: string;
}

const MAX_OUTPUT_BYTES = 256 * 2 ** 20;
const MAX_STDERR_CHARS = 16_000;

export function exec({ program, args, cwd, env, input, timeoutMs }: ExecRequest): Promise<ExecResult> {
  return new Promise((resolve) => {
    const child = spawn(program, args, {
      cwd,
      env,
      stdio: [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'],
    });
    const chunks: Buffer[] = [];
    let size = 0;
    let stderr = '';
    const giveUp = (why: string) => {
      stderr += `\n${program} was stopped: ${why}.`;
      child.kill('SIGKILL');
      child.stdout?.destroy();
      child.stderr?.destroy();
    };
    const timer = timeoutMs ? setTimeout(giveUp, timeoutMs, `it ran for ${timeoutMs / 1000} s`) : undefined;
    child.stdout?.on('data', (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_OUTPUT_BYTES) giveUp('it printed over 256 MB');
    });
    child.stderr?.setEncoding('utf8').on('data', (text: string) => {
      stderr = (stderr + text).slice(-MAX_STDERR_CHARS);
    });
    child.stdin?.on('error', () => {}).end(input);
    child.once('error', (error) => resolve({ code: 127, stdout: Buffer.alloc(0), stderr: error.message }));
    child.once('close', (code) => {
      clearTimeout(timer);
      resolve({ code: code ?? 137, stdout: Buffer.concat(chunks), stderr });
    });
  });
}
