/**
 * A fast way to run short commands. A fork copies its parent's page tables, so a spawn from the
 * worker costs more than git's own work, and blocks the worker meanwhile. A launcher is an idle
 * shell that forks in its place, and passes input and output through files.
 */

import { spawn } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { dirname, join } from 'node:path';
import {
  type ExecRequest,
  type ExecResult,
  exec,
  MAX_OUTPUT_BYTES,
  MAX_STDERR_CHARS,
  tooMuchOutput,
} from './exec.ts';
import { isFull } from './files.ts';
import { OWNER_VARIABLE } from './owners.ts';
import { enter, quote } from './shell-text.ts';
import { useSpawners } from './spawners.ts';

/** Beyond this many commands at once, the rest are spawned in the ordinary way. */
const MAX_LAUNCHERS = 16;
const KILLED = 137;

let folder: string | undefined;
let started = 0;
let alive = 0;
const idle = new Set<Launcher>();

/** `dir` is emptied, and is the launchers' own from now on. */
export function useLaunchers(dir: string): void {
  rmSync(dir, { recursive: true, force: true });
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  folder = dir;
  useSpawners(dir);
}

/** As {@link exec}. */
export function launch(request: ExecRequest): Promise<ExecResult> {
  const [free] = idle;
  if (!folder || request.timeoutMs || (!free && alive >= MAX_LAUNCHERS) || isFull(folder))
    return exec(request);
  return (free ?? new Launcher(join(folder, `${++started}`))).run(request);
}

class Launcher {
  private readonly shell = spawn('/bin/sh', [], {
    env: { [OWNER_VARIABLE]: process.env[OWNER_VARIABLE] },
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  private answer?: (code: number) => void;
  private dead = false;

  constructor(private readonly files: string) {
    alive++;
    this.shell.stdin.on('error', () => {});
    this.shell.stdout.on('data', (code) => this.answer?.(Number(String(code))));
    this.shell.on('error', () => this.die()).on('exit', () => this.die());
    this.shell.unref();
  }

  async run({ program, args, cwd, env, input }: ExecRequest): Promise<ExecResult> {
    const [stdin, stdout, stderr] = [`${this.files}.in`, `${this.files}.out`, `${this.files}.err`];
    const command = `${enter(cwd, env)}; exec ${[program, ...args].map(quote).join(' ')}`;
    const pipes = `<${input === undefined ? '/dev/null' : quote(stdin)} >${quote(stdout)} 2>${quote(stderr)}`;
    if (input !== undefined) writeFileSync(stdin, input);

    idle.delete(this);
    (this.shell.stdout as Socket).ref();
    const code = await new Promise<number>((resolve) => {
      this.answer = resolve;
      this.shell.stdin.write(`(${command}) ${pipes}; echo $?\n`);
    });
    (this.shell.stdout as Socket).unref();
    try {
      if (this.dead) return { code, stdout: Buffer.alloc(0), stderr: '' };
      // It may have failed only to write its answer, and could then not say so.
      if (code !== 0 && isFull(dirname(this.files)))
        throw new Error(`No space left for the output of ${program}.`);
      if ([stdout, stderr].some((file) => statSync(file).size > MAX_OUTPUT_BYTES))
        return tooMuchOutput(program);
      return {
        code,
        stdout: readFileSync(stdout),
        stderr: readFileSync(stderr, 'utf8').slice(-MAX_STDERR_CHARS),
      };
    } finally {
      for (const file of [stdin, stdout, stderr]) rmSync(file, { force: true });
      if (!this.dead) idle.add(this);
    }
  }

  private die(): void {
    if (!this.dead) alive--;
    this.dead = true;
    idle.delete(this);
    this.answer?.(KILLED);
  }
}
