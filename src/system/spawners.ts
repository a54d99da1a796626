/**
 * Starts a step's shell commands from an idle shell, for the reason that launchers.ts gives. Their
 * output streams back through named pipes. It needs Linux and `setsid`; elsewhere, and whenever no
 * spawner is ready, the worker forks for itself.
 */
import { spawn } from 'node:child_process';
import { closeSync, constants, openSync, rmSync, writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { constants as os } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import { isFull } from './files.ts';
import { markingScript, OWNER_VARIABLE } from './owners.ts';
import { findOnPath } from './programs.ts';
import { enter, quote, SETTABLE } from './shell-text.ts';
import type { Exit, Launch, Started } from './supervisor.ts';

const MAX_SPAWNERS = 16;
const KILLED = 137;

let place: { dir: string; setsid: string } | undefined;
let started = 0;
let alive = 0;
const idle = new Set<Spawner>();

export function useSpawners(dir: string): void {
  const setsid = process.platform === 'linux' && findOnPath('setsid', process.env.PATH);
  if (setsid) place = { dir, setsid };
}

/** Undefined if the caller must start it. */
export function startBySpawner(launch: Launch, mark: string): Started | undefined {
  const plain =
    !launch.interactive &&
    launch.argv[0] === '/bin/sh' &&
    Object.keys(launch.env).every((name) => name === 'PWD' || SETTABLE.test(name));
  if (!place || !plain || isFull(place.dir)) return undefined;
  const [free] = idle;
  if (!free && alive < MAX_SPAWNERS) new Spawner(join(place.dir, `spawner-${++started}`), place.setsid);
  return free?.start(launch, mark);
}

class Spawner {
  private readonly shell = spawn('/bin/sh', [], {
    env: { PATH: process.env.PATH, [OWNER_VARIABLE]: process.env[OWNER_VARIABLE] },
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  private readonly pipes: [string, string];
  private hear: (word: string, value: number) => void = (_, code) =>
    code === 0 ? this.rest() : this.shell.stdin.end();
  private dead = false;

  constructor(
    private readonly files: string,
    private readonly setsid: string,
  ) {
    alive++;
    this.pipes = [`${files}.out`, `${files}.err`];
    createInterface(this.shell.stdout).on('line', (line) =>
      this.hear(line.split(' ')[0] ?? '', Number(line.split(' ')[1])),
    );
    this.shell
      .on('error', () => this.die())
      .on('exit', () => this.die())
      .unref();
    this.shell.stdin
      .on('error', () => {})
      .write(`mkfifo -m 600 ${this.pipes.map(quote).join(' ')}; echo exit $?; unset PATH\n`);
  }

  start({ argv, cwd, env, input, mergeOutput }: Launch, mark: string): Started | undefined {
    const inputFile = `${this.files}.in`;
    const streams = `<${input === undefined ? '/dev/null' : quote(inputFile)} >${quote(this.pipes[0])} 2>${mergeOutput ? '&1' : quote(this.pipes[1])}`;
    // A subshell has no name for its own id. It tells it once it is marked and has its pipes.
    const command = `(${markingScript(mark)}read -r pawl_pid pawl_rest </proc/self/stat; echo pid $pawl_pid >&3; ${enter(cwd, env)}; exec ${[this.setsid, ...argv].map(quote).join(' ')} 3>&-) 3>&1 ${streams}`;
    idle.delete(this);
    const descriptors: number[] = [];
    try {
      for (const pipe of this.pipes.slice(0, mergeOutput ? 1 : 2))
        descriptors.push(openSync(pipe, constants.O_RDONLY | constants.O_NONBLOCK));
      if (input !== undefined) writeFileSync(inputFile, input, { mode: 0o600 });
    } catch {
      for (const descriptor of descriptors) closeSync(descriptor);
      this.shell.stdin.end();
      return undefined;
    }
    (this.shell.stdout as Socket).ref();
    this.shell.stdin.write(`${command}; echo exit $?\n`);

    const [stdout, stderr] = [new PassThrough(), new PassThrough()];
    let sockets: Socket[] = [];
    let born = (_?: number) => {};
    const pid = new Promise<number | undefined>((resolve) => {
      born = resolve;
    });
    // A pipe that no writer has opened yet would read as empty.
    const closed = pid.then((id) => {
      if (input !== undefined) rmSync(inputFile, { force: true });
      if (id === undefined) return descriptors.map(closeSync);
      sockets = descriptors.map((fd) =>
        new Socket({ fd, readable: true, writable: false }).on('error', () => {}),
      );
      for (const [index, socket] of sockets.entries())
        socket.pipe(index === 0 ? stdout : stderr, { end: false });
      return Promise.all(sockets.map((socket) => new Promise((resolve) => socket.once('close', resolve))));
    });
    const exited = new Promise<Exit>((resolve) => {
      this.hear = (word, value) => {
        born(word === 'pid' ? value : undefined);
        if (word === 'exit') resolve({ code: value, signal: signalOf(value) });
      };
    });
    let abandoned = false;
    // What still holds a pipe must not write into the next command's output.
    Promise.all([exited, closed]).then(() => (abandoned ? this.shell.stdin.end() : this.rest()));
    const abandonPipes = () => {
      abandoned = true;
      for (const socket of sockets) socket.destroy();
    };
    return { pid, stdin: new PassThrough().end(), stdout, stderr, exited, closed, abandonPipes };
  }

  private rest(): void {
    (this.shell.stdout as Socket).unref();
    if (!this.dead) idle.add(this);
  }

  private die(): void {
    if (this.dead) return;
    this.dead = true;
    alive--;
    idle.delete(this);
    for (const pipe of this.pipes) rmSync(pipe, { force: true });
    this.hear('exit', KILLED);
  }
}

/** As a shell has it, which cannot tell a signal from an exit code that imitates one. */
function signalOf(code: number): NodeJS.Signals | null {
  return (
    (Object.keys(os.signals) as NodeJS.Signals[]).find((name) => os.signals[name] === code - 128) ?? null
  );
}
