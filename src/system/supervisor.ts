/** Starts the processes of a step, and sees that nothing outlives them. */

import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { PassThrough, type Readable, type Writable } from 'node:stream';
import { endMarked, GRACE_MS, markingScript, newMark, OWNER_VARIABLE, signal } from './owners.ts';
import { startBySpawner } from './spawners.ts';

export interface Launch {
  /** The program and its arguments. No shell reads them. */
  argv: string[];
  cwd: string;
  env: Record<string, string>;
  /** Written to standard input, which is then closed. Absent: standard input is closed at once. */
  input?: string;
  /** Leaves standard input open, for a program that is driven over it. */
  interactive?: boolean;
  /** Sends standard error to standard output, so that the two keep their order. */
  mergeOutput?: boolean;
}

export interface Exit {
  /** As a shell reports it: 127 for a missing program, 128 plus the number for a signal. */
  code: number;
  signal: NodeJS.Signals | null;
}

export interface Child {
  stdin: Writable;
  /** Read both streams to their end, or a talkative program blocks. They end after `exited` at the latest. */
  stdout: Readable;
  stderr: Readable;
  /** Resolves when the program and all that it started are gone. Never rejects. */
  exited: Promise<Exit>;
  /** Ends the program and all that it started: SIGTERM, then SIGKILL. */
  stop(): Promise<Exit>;
}

/** A process that leads a session of its own, before anything watches over it. */
export interface Started {
  /** Undefined if it could not start. */
  pid: Promise<number | undefined>;
  stdin: Writable;
  stdout: PassThrough;
  stderr: PassThrough;
  /** Of that one process. */
  exited: Promise<Exit>;
  /** When nothing holds its output's pipes any more, or they are abandoned. */
  closed: Promise<unknown>;
  abandonPipes(): void;
}

/** How long the pipes may stay open after every known process has gone. */
const PIPE_PATIENCE_MS = 1000;

export function shell(command: string): string[] {
  return ['/bin/sh', '-c', command];
}

/** `owner` names whose process this is, so that it can be found again after a crash. */
export function supervise(owner: string, launch: Launch, abort?: AbortSignal): Child {
  const mark = newMark(owner);
  const marks = [launch.env[OWNER_VARIABLE], mark].filter(Boolean).join(',');
  const marked = { ...launch, env: { ...launch.env, PWD: launch.cwd, [OWNER_VARIABLE]: marks } };
  const startedAt = performance.now();
  const child = startBySpawner(marked, mark) ?? fork(marked, mark);
  const { stdin, stdout, stderr } = child;

  let running = true;
  let sweep: Promise<unknown> | undefined;
  const signalGroup = (name: NodeJS.Signals) => child.pid.then((pid) => pid && signal(-pid, name));

  function stop(): Promise<Exit> {
    if (running && !sweep) {
      // The group is for a process that has not yet taken its mark, or has shed it.
      const timer = setTimeout(signalGroup, GRACE_MS, 'SIGKILL');
      child.exited.then(() => clearTimeout(timer));
      sweep = child.pid
        .then(() => endMarked(mark))
        .then((found) => (found === 0 && running ? signalGroup('SIGTERM') : undefined));
    }
    return exited;
  }

  const exited = child.exited.then(async (exit) => {
    running = false;
    abort?.removeEventListener('abort', stop);
    await sweep;
    await endMarked(mark, { pid: (await child.pid) ?? 2, at: startedAt });
    await signalGroup('SIGKILL');
    // Whatever still holds a pipe is out of reach, and must not hold up the step.
    const timer = setTimeout(child.abandonPipes, PIPE_PATIENCE_MS);
    await child.closed;
    clearTimeout(timer);
    stdout.end();
    stderr.end();
    return exit;
  });

  if (abort?.aborted) stop();
  else abort?.addEventListener('abort', stop, { once: true });
  return { stdin, stdout, stderr, exited, stop };
}

function fork({ argv, cwd, env, input, interactive, mergeOutput }: Launch, mark: string): Started {
  const script = `${markingScript(mark)}exec "$@"${mergeOutput ? ' 2>&1' : ''}`;
  const child = spawn('/bin/sh', ['-c', script, 'sh', ...argv], { cwd, env, detached: true });

  // Node discards what a child printed if nobody is reading when it exits; these hold it.
  const stdout = child.stdout.pipe(new PassThrough());
  const stderr = child.stderr.pipe(new PassThrough(), { end: false });

  // A program may exit without reading its input.
  child.stdin.on('error', () => {});
  if (!interactive) child.stdin.end(input);
  else if (input) child.stdin.write(input);

  const closed = new Promise((resolve) => child.once('close', resolve));
  const exited = new Promise<Exit>((resolve) => {
    child.once('exit', (code, name) =>
      resolve({ code: code ?? 128 + (name ? constants.signals[name] : 0), signal: name }),
    );
    child.once('error', (error) => {
      stderr.write(`Could not start ${argv[0]} in ${cwd}: ${error.message}\n`);
      resolve({ code: 127, signal: null });
    });
  });
  const abandonPipes = () => {
    child.stdout.destroy();
    child.stderr.destroy();
  };
  return {
    pid: Promise.resolve(child.pid),
    stdin: child.stdin,
    stdout,
    stderr,
    exited,
    closed,
    abandonPipes,
  };
}
