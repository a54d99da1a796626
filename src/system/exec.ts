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
  /** 127 if the program could not start, and {@link TOO_MUCH_OUTPUT} if it printed too much. */
  code: number;
  stdout: Buffer;
  stderr: string;
}

export const MAX_OUTPUT_BYTES = 256 * 2 ** 20;
export const MAX_STDERR_CHARS = 16_000;
/** As a shell reports SIGXFSZ. */
export const TOO_MUCH_OUTPUT = 153;

export function tooMuchOutput(program: string): ExecResult {
  return { code: TOO_MUCH_OUTPUT, stdout: Buffer.alloc(0), stderr: `${program} printed over 256 MB.` };
}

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
    const giveUp = () => {
      child.kill('SIGKILL');
      child.stdout?.destroy();
      child.stderr?.destroy();
    };
    const timeOut = (ms: number) => {
      stderr += `\n${program} was stopped: it ran for ${ms / 1000} s.`;
      giveUp();
    };
    const timer = timeoutMs ? setTimeout(timeOut, timeoutMs, timeoutMs) : undefined;
    child.stdout?.on('data', (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_OUTPUT_BYTES) giveUp();
    });
    child.stderr?.setEncoding('utf8').on('data', (text: string) => {
      stderr = (stderr + text).slice(-MAX_STDERR_CHARS);
    });
    child.stdin?.on('error', () => {}).end(input);
    child.once('error', (error) => resolve({ code: 127, stdout: Buffer.alloc(0), stderr: error.message }));
    child.once('close', (code) => {
      clearTimeout(timer);
      if (size > MAX_OUTPUT_BYTES) resolve(tooMuchOutput(program));
      else resolve({ code: code ?? 137, stdout: Buffer.concat(chunks), stderr });
    });
  });
}
