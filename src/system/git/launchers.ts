/**
 * Forking the worker costs more than most of git's commands, and a turn has many. So they are written
 * to a launcher: a shell that stays, and forks for the worker. A random word ends each answer.
 */
import { randomUUID } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import type { Readable } from 'node:stream';
import { isFull, temporaryName } from '../files.ts';
import {
  type Child,
  type ExecResult,
  exec,
  type Launch,
  MAX_STDERR_CHARS,
  quote,
  supervise,
  TOO_MUCH_OUTPUT,
} from '../supervisor.ts';

const MAX_LAUNCHERS = 16;
const MAX_MB = 256;
const KILLED = 137;
/** The word, and an exit code of three digits. */
const ENDING_BYTES = 39;
/** A shell can set no other names, and refuses some of its own. */
const SETTABLE = /^(?!(?:SHELLOPTS|BASHOPTS|BASH_\w+|E?UID|PPID|OPTIND|PWD)$)[A-Za-z_]\w*$/;

const idle = new Set<Child>();
let busy = 0;

/** As {@link exec}, for one of Pawl's own commands. */
export async function launch(request: Launch, timeoutMs?: number): Promise<Omit<ExecResult, 'problem'>> {
  const { argv, cwd, env, input } = request;
  if (timeoutMs || busy >= MAX_LAUNCHERS || (input !== undefined && isFull(tmpdir())))
    return exec(null, request, { timeoutMs, maxMb: MAX_MB });

  const word = randomUUID();
  const file = input === undefined ? '/dev/null' : temporaryName();
  const variables = Object.entries(env).flatMap(([name, value]) =>
    SETTABLE.test(name) ? `${name}=${quote(value)}` : [],
  );
  const command = `cd ${quote(cwd)} || exit 127; export PWD ${variables.join(' ')}; exec ${argv.map(quote).join(' ')}`;
  if (input !== undefined) writeFileSync(file, input, { mode: 0o600, flag: 'wx' });

  const [shell = startLauncher()] = idle;
  idle.delete(shell);
  busy++;
  shell.stdin.write(
    `(${command}) <${quote(file)}; set -- $?; printf ${word}%03d $1 >&2; printf ${word}%03d $1\n`,
  );
  const [out, err] = await Promise.all([
    answer(shell.stdout, word, shell),
    answer(shell.stderr, word, shell),
  ]);
  busy--;
  if (input !== undefined) rmSync(file, { force: true });
  if (out.code !== undefined && err.code !== undefined) idle.add(shell);

  if (out.tooMuch || err.tooMuch)
    return {
      code: TOO_MUCH_OUTPUT,
      stdout: Buffer.alloc(0),
      stderr: `${argv[0]} printed over ${MAX_MB} MB.`,
    };
  return {
    code: out.code ?? KILLED,
    stdout: out.bytes,
    stderr: err.bytes.toString().slice(-MAX_STDERR_CHARS),
  };
}

/** For a process that is to end by itself, which a waiting launcher would keep alive. */
export function endLaunchers(): void {
  for (const shell of idle) shell.stdin.end();
  idle.clear();
}

function startLauncher(): Child {
  const shell = supervise(null, { argv: ['/bin/sh'], cwd: '/', env: {}, interactive: true });
  shell.exited.then(() => idle.delete(shell));
  return shell;
}

/** What comes before `word`, and the number after it. There is no number if the launcher ended first. */
function answer(pipe: Readable, word: string, shell: Child) {
  const chunks: Buffer[] = [];
  let size = 0;
  let tail = '';
  return new Promise<{ bytes: Buffer; code?: number; tooMuch?: boolean }>((resolve) => {
    const tooMuch = () => size > MAX_MB * 2 ** 20 + ENDING_BYTES;
    const ended = () => resolve({ bytes: Buffer.alloc(0), tooMuch: tooMuch() });
    pipe.once('end', ended).on('data', function take(chunk: Buffer) {
      size += chunk.length;
      if (tooMuch()) return void shell.stop();
      chunks.push(chunk);
      tail = (tail + chunk.toString('latin1')).slice(-ENDING_BYTES - chunk.length);
      const at = tail.indexOf(word);
      if (at === -1 || tail.length < at + ENDING_BYTES) return;
      pipe.off('data', take).off('end', ended);
      const code = Number(tail.slice(at + word.length, at + ENDING_BYTES));
      resolve({ bytes: Buffer.concat(chunks, size - (tail.length - at)), code });
    });
  });
}
