/**
 * A fast way to run short commands. A fork copies its parent's page tables, so a spawn from the
 * worker costs more than git's own work, and blocks the worker meanwhile. A launcher is an idle
 * shell that forks in its place. Output comes through the shell's own pipes, each time ended by a
 * random word.
 */

import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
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
/** The word, and an exit code of three digits. */
const ENDING_BYTES = 39;

let folder: string | undefined;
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
  if (!folder || request.timeoutMs || (!free && alive >= MAX_LAUNCHERS)) return exec(request);
  if (request.input !== undefined && isFull(folder)) return exec(request);
  return (free ?? new Launcher()).run(request, folder);
}

class Launcher {
  private readonly shell = spawn('/bin/sh', [], { env: { [OWNER_VARIABLE]: process.env[OWNER_VARIABLE] } });
  private readonly pipes = [this.shell.stdin, this.shell.stdout, this.shell.stderr] as Socket[];
  private answer?: (result: ExecResult) => void;
  private dead = false;

  constructor() {
    alive++;
    for (const pipe of this.pipes) pipe.on('error', () => {}).unref();
    const killed = () => this.die({ code: KILLED, stdout: Buffer.alloc(0), stderr: '' });
    this.shell.on('error', killed).on('exit', killed).unref();
  }

  async run({ program, args, cwd, env, input }: ExecRequest, dir: string): Promise<ExecResult> {
    const word = randomUUID();
    const stdin = input === undefined ? '/dev/null' : join(dir, word);
    const command = `(${enter(cwd, env)}; exec ${[program, ...args].map(quote).join(' ')}) <${quote(stdin)}`;
    const ending = `set -- $?; printf ${word}%03d $1 >&2; printf ${word}%03d $1`;
    if (input !== undefined) writeFileSync(stdin, input);

    idle.delete(this);
    this.shell.ref();
    const result = await new Promise<ExecResult>((resolve) => {
      this.answer = resolve;
      this.shell.stdin.write(`${command}; ${ending}\n`);
      const read = (pipe: NodeJS.ReadableStream) =>
        readUntil(pipe, word, () => this.die(tooMuchOutput(program)));
      Promise.all([read(this.shell.stdout), read(this.shell.stderr)]).then(([[stdout, code], [stderr]]) =>
        resolve({ code, stdout, stderr: stderr.toString().slice(-MAX_STDERR_CHARS) }),
      );
    });
    this.answer = undefined;
    this.shell.unref();
    if (!this.dead) idle.add(this);
    if (input !== undefined) rmSync(stdin, { force: true });
    return result;
  }

  /** Without its pipes the shell ends, and so does a command that goes on printing. */
  private die(result: ExecResult): void {
    if (!this.dead) alive--;
    this.dead = true;
    idle.delete(this);
    for (const pipe of this.pipes) pipe.destroy();
    this.answer?.(result);
  }
}

/** Gives what comes before `word`, and the number after it. */
function readUntil(pipe: NodeJS.ReadableStream, word: string, onTooMuch: () => void) {
  const chunks: Buffer[] = [];
  let size = 0;
  let tail = '';
  return new Promise<[Buffer, number]>((resolve) => {
    pipe.on('data', function take(chunk: Buffer) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_OUTPUT_BYTES + ENDING_BYTES) return onTooMuch();
      tail = (tail + chunk.toString('latin1')).slice(-ENDING_BYTES - chunk.length);
      const at = tail.indexOf(word);
      if (at === -1 || tail.length < at + ENDING_BYTES) return;
      pipe.off('data', take);
      resolve([
        Buffer.concat(chunks, size - (tail.length - at)),
        Number(tail.slice(at + word.length, at + ENDING_BYTES)),
      ]);
    });
  });
}
