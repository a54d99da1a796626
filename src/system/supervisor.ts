/** Starts the processes of a step, and sees that nothing outlives them. */
import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { PassThrough, type Readable, type Writable } from 'node:stream';
import { endMarked, GRACE_MS, markingScript, newMark, OWNER_VARIABLE, signal } from './owners.ts';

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

/** How long the pipes may stay open after every known process has gone. */
const PIPE_PATIENCE_MS = 1000;

export function shell(command: string): string[] {
  return ['/bin/sh', '-c', command];
}

/** `owner` names whose process this is, so that it can be found again after a crash. */
export function supervise(owner: string, launch: Launch, abort?: AbortSignal): Child {
  const mark = newMark(owner);
  const marks = [launch.env[OWNER_VARIABLE], mark].filter(Boolean).join(',');
  const script = `${markingScript(mark)}exec "$@"${launch.mergeOutput ? ' 2>&1' : ''}`;
  const startedAt = performance.now();
  const child = spawn('/bin/sh', ['-c', script, 'sh', ...launch.argv], {
    cwd: launch.cwd,
    env: { ...launch.env, PWD: launch.cwd, [OWNER_VARIABLE]: marks },
    detached: true,
  });

  // Node discards what a child printed if nobody is reading when it exits; these hold it.
  const stdout = child.stdout.pipe(new PassThrough());
  const stderr = child.stderr.pipe(new PassThrough(), { end: false });

  // A program may exit without reading its input.
  child.stdin.on('error', () => {});
  if (!launch.interactive) child.stdin.end(launch.input);
  else if (launch.input) child.stdin.write(launch.input);

  const closed = new Promise((resolve) => child.once('close', resolve));
  const leaderExited = new Promise<Exit>((resolve) => {
    child.once('exit', (code, name) =>
      resolve({ code: code ?? 128 + (name ? constants.signals[name] : 0), signal: name }),
    );
    child.once('error', (error) => {
      stderr.write(`Could not start ${launch.argv[0]} in ${launch.cwd}: ${error.message}\n`);
      resolve({ code: 127, signal: null });
    });
  });

  let running = true;
  let sweep: Promise<unknown> | undefined;
  const signalGroup = (name: NodeJS.Signals) => child.pid && signal(-child.pid, name);

  function stop(): Promise<Exit> {
    if (running && !sweep) {
      // The group is for a process that has not yet taken its mark, or has shed it.
      const timer = setTimeout(signalGroup, GRACE_MS, 'SIGKILL');
      leaderExited.then(() => clearTimeout(timer));
      sweep = endMarked(mark).then((found) => found === 0 && running && signalGroup('SIGTERM'));
    }
    return exited;
  }

  const exited = leaderExited.then(async (exit) => {
    running = false;
    abort?.removeEventListener('abort', stop);
    await sweep;
    await endMarked(mark, { pid: child.pid ?? 2, at: startedAt });
    signalGroup('SIGKILL');
    // Whatever still holds a pipe is out of reach, and must not hold up the step.
    const timer = setTimeout(() => {
      child.stdout.destroy();
      child.stderr.destroy();
    }, PIPE_PATIENCE_MS);
    await closed;
    clearTimeout(timer);
    stdout.end();
    stderr.end();
    return exit;
  });

  if (abort?.aborted) stop();
  else abort?.addEventListener('abort', stop, { once: true });
  return { stdin: child.stdin, stdout, stderr, exited, stop };
}
