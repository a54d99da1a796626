/**
 * The one way to start a process. `supervise` streams what it prints, and `exec` collects that.
 *
 * Whatever a spec names has an owner, such as a run. It leads a session, carries a mark (see
 * owners.ts), and nothing that it started outlives it. Pawl's own short commands, such as git, have
 * the owner `null`. They carry only the service's mark, so git's credential cache outlives a fetch.
 */

import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, constants, openSync, rmSync, writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { constants as os, tmpdir } from 'node:os';
import { PassThrough, type Readable, type Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { messageOf } from '../protocol/errors.ts';
import { after } from './awake.ts';
import { isFull, temporaryName } from './files.ts';
import {
  endMarked,
  GRACE_MS,
  markingScript,
  newMark,
  noteStart,
  OWNER_VARIABLE,
  signal,
  withMark,
} from './owners.ts';

export interface Launch {
  /** The program and its arguments. No shell reads them. */
  argv: string[];
  cwd: string;
  env: Record<string, string>;
  /** Written to standard input, which is then closed. Absent: standard input is closed at once. */
  input?: Uint8Array | string;
  /** Leaves standard input open, for a program that is driven over it. */
  interactive?: boolean;
  /** Sends standard error to standard output, so that the two keep their order. Needs an owner. */
  mergeOutput?: boolean;
}

export interface Exit {
  /** As a shell reports it: 127 for a program that could not start, 128 plus the number for a signal. */
  code: number;
  signal: NodeJS.Signals | null;
}

export interface Child {
  stdin: Writable;
  /** Read both streams to their end, or a talkative program blocks. They end with `exited`. */
  stdout: Readable;
  stderr: Readable;
  /** Resolves when the program and all that it started are gone. Never rejects. */
  exited: Promise<Exit>;
  /** Ends the program and all that it started: SIGTERM, then SIGKILL. One of Pawl's own is killed at once. */
  stop(): Promise<Exit>;
}

/** The pipes may stay open for so many ticks after every known process has gone. A busy worker reads in each. */
const PIPE_PATIENCE_TICKS = 10;
const TICK_MS = 100;
export const MAX_STDERR_CHARS = 16_000;
const PROBLEM_CHARS = 1000;

export function shell(command: string): string[] {
  return ['/bin/sh', '-c', command];
}

/** Between single quotes every character is text, except the quote itself. */
export function quote(text: string): string {
  if (text.includes('\0')) throw new Error('An argument or variable holds a NUL byte.');
  return `'${text.replaceAll("'", "'\\''")}'`;
}

export function supervise(owner: string | null, launch: Launch, abort?: AbortSignal): Child {
  const mark = owner === null ? undefined : newMark(owner);
  const { child, pipes, ended } = start(launch, mark);

  // Node discards what a child printed if nobody is reading when it exits; these hold it.
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  pipes[0]?.pipe(stdout, { end: false });
  pipes[1]?.pipe(stderr, { end: false });
  const closed = Promise.allSettled(pipes.map((pipe) => finished(pipe, { writable: false })));
  const abandonPipes = () => pipes.map((pipe) => pipe.destroy());

  // A program may exit without reading its input.
  const stdin = (child?.stdin ?? new PassThrough()).on('error', () => {});
  if (!launch.interactive) stdin.end(launch.input);
  else if (launch.input) stdin.write(launch.input);

  let running = true;
  let sweep: Promise<unknown> | undefined;
  const signalGroup = (name: NodeJS.Signals) => child?.pid && signal(-child.pid, name);

  function stop(): Promise<Exit> {
    if (!mark) {
      child?.kill('SIGKILL');
      abandonPipes();
    } else if (running && !sweep) {
      // The group is for a process that has not yet taken its mark, or has shed it.
      const timer = setTimeout(signalGroup, GRACE_MS, 'SIGKILL');
      ended.then(() => clearTimeout(timer));
      sweep = endMarked(mark).then((found) => found === 0 && running && signalGroup('SIGTERM'));
    }
    return exited;
  }

  const exited = ended.then(async ({ error, ...exit }) => {
    running = false;
    let patience: NodeJS.Timeout | undefined;
    if (mark && child?.pid) {
      await sweep;
      await endMarked(mark);
      signalGroup('SIGKILL');
      // Whatever still holds a pipe is out of reach, and must not hold up the step.
      let ticks = 0;
      patience = setInterval(() => ++ticks > PIPE_PATIENCE_TICKS && abandonPipes(), TICK_MS);
    }
    await closed;
    clearInterval(patience);
    abort?.removeEventListener('abort', stop);
    if (error)
      (launch.mergeOutput ? stdout : stderr).write(
        `Could not start ${launch.argv[0]} in ${launch.cwd}: ${messageOf(error)}\n`,
      );
    stdout.end();
    stderr.end();
    return exit;
  });

  if (abort?.aborted) stop();
  else abort?.addEventListener('abort', stop, { once: true });
  return { stdin, stdout, stderr, exited, stop };
}

interface Started {
  child?: ChildProcess;
  /** Standard output, and standard error. */
  pipes: Readable[];
  /** Of that one process. */
  ended: Promise<Exit & { error?: unknown }>;
}

function start(launch: Launch, mark: string | undefined): Started {
  const { argv, cwd, mergeOutput } = launch;
  const script = mark && `${markingScript(mark)}exec "$@"${mergeOutput ? ' 2>&1' : ''}`;
  const [program = '', ...args] = script ? [...shell(script), 'sh', ...argv] : argv;
  const env = mark
    ? withMark({ ...launch.env, PWD: cwd }, mark)
    : { [OWNER_VARIABLE]: process.env[OWNER_VARIABLE], ...launch.env };
  const failed = (error: unknown) => ({ code: 127, signal: null, error });

  let files: ReturnType<typeof reopenableStreams> | undefined;
  try {
    if (mark && process.platform === 'linux' && !isFull(tmpdir())) files = reopenableStreams(launch);
    const child = spawn(program, args, { cwd, env, detached: Boolean(mark), stdio: files?.stdio });
    const ended = once(child, 'exit').then(
      ([code, name]) => ({ code: code ?? 128 + os.signals[name as NodeJS.Signals], signal: name }),
      failed,
    );
    if (mark && child.pid) noteStart(child.pid, env, ended);
    return {
      child,
      pipes: files?.pipes ?? [child.stdout, child.stderr].flatMap((pipe) => pipe ?? []),
      ended,
    };
  } catch (error) {
    return { pipes: files?.pipes ?? [], ended: Promise.resolve(failed(error)) };
  } finally {
    for (const each of files?.stdio ?? []) if (each !== 'pipe') closeSync(each);
  }
}

/**
 * Node gives a child sockets, which Linux will not open by name, so `echo >/dev/stderr` and
 * `cat /dev/stdin` would fail. These are a file and two named pipes, whose names are gone at once.
 */
function reopenableStreams({ input = '', interactive }: Launch) {
  const file = temporaryName();
  try {
    writeFileSync(file, input, { mode: 0o600, flag: 'wx' });
    if (sparePipes.length === 0) makePipes();
    const taken = sparePipes.splice(0, 2);
    return {
      stdio: [interactive ? ('pipe' as const) : openSync(file, 'r'), ...taken.map(({ writer }) => writer)],
      pipes: taken.map(({ reader }) => new Socket({ fd: reader, writable: false })),
    };
  } finally {
    rmSync(file, { force: true });
  }
}

const sparePipes: { reader: number; writer: number }[] = [];

/** Many at once, since Node can make one only through a program. */
function makePipes(): void {
  const names = Array.from({ length: 32 }, temporaryName);
  try {
    execFileSync('mkfifo', ['-m', '600', ...names], { env: { PATH: `/usr/bin:/bin:${process.env.PATH}` } });
    const open = (name: string) => ({
      reader: openSync(name, constants.O_RDONLY | constants.O_NONBLOCK),
      writer: openSync(name, constants.O_WRONLY),
    });
    sparePipes.push(...names.map(open));
  } finally {
    for (const name of names) rmSync(name, { force: true });
  }
}

export interface ExecResult {
  /** As in {@link Exit}, or {@link TOO_MUCH_OUTPUT}. */
  code: number;
  stdout: Buffer;
  /** Its end, and why the program was stopped if it was. */
  stderr: string;
  /** For any ending but a success. It completes a sentence that starts with the command's name. */
  problem?: string;
}

/** As a shell reports SIGXFSZ. */
export const TOO_MUCH_OUTPUT = 153;

/** Runs a command to its end. Throws only if `signal` aborts. */
export async function exec(
  owner: string | null,
  launch: Launch,
  { timeoutMs, maxMb = 32, signal }: { timeoutMs?: number; maxMb?: number; signal?: AbortSignal } = {},
): Promise<ExecResult> {
  const child = supervise(owner, launch, signal);
  let stopped: string | undefined;
  const stop = (why: string) => {
    stopped ??= why;
    child.stop();
  };
  const callOff = timeoutMs
    ? after(timeoutMs, () => stop(`was still running after ${timeoutMs / 1000} s`))
    : undefined;
  const chunks: Buffer[] = [];
  let room = maxMb * 2 ** 20;
  let said = '';
  child.stdout.on('data', (chunk: Buffer) => {
    room -= chunk.length;
    if (room < 0) stop(`printed over ${maxMb} MB`);
    else chunks.push(chunk);
  });
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    said = (said + text).slice(-MAX_STDERR_CHARS);
  });
  const [{ code }] = await Promise.all([child.exited, finished(child.stdout), finished(child.stderr)]);
  callOff?.();
  signal?.throwIfAborted();

  const how = stopped ?? (code !== 0 && `exited with ${code}`);
  const problem = how ? `${how}. ${said.slice(-PROBLEM_CHARS)}`.trim() : undefined;
  const stderr = stopped ? `${said}\n${launch.argv[0]} ${stopped}.`.trim() : said;
  if (room < 0) return { code: TOO_MUCH_OUTPUT, stdout: Buffer.alloc(0), stderr, problem };
  return { code, stdout: Buffer.concat(chunks), stderr, problem };
}
