/** Runs a program for the probe that stands in for it, and ends as the program does. */
const { spawn } = require('node:child_process');
const { existsSync, fstatSync } = require('node:fs');
const { constants } = require('node:os');
const { join } = require('node:path');

const MAX_LINE_BYTES = 2 ** 20;
/** How long a server that a test left behind may hold the pipes. */
const PIPE_PATIENCE_MS = 500;

/** Whether the gate allows known failures, so that one of them must not end the run. */
exports.keepsGoing = existsSync(join(__dirname, 'results', 'keep-going'));

/**
 * `onLine` gets each line with its ending, and a function that prints to the stream that it came
 * from. Streams that lead to one place are read as one, to keep their order.
 */
exports.relay = (program, args, { onLine, onEnd }) => {
  const [out, err] = [fstatSync(1), fstatSync(2)];
  const script = `exec "$0" "$@"${out.dev === err.dev && out.ino === err.ino ? ' 2>&1' : ''}`;
  const child = spawn('/bin/sh', ['-c', script, program, ...args], { stdio: ['inherit', 'pipe', 'pipe'] });
  const flushes = [read(child.stdout, process.stdout, onLine), read(child.stderr, process.stderr, onLine)];
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => child.kill(signal));
  child.on('exit', () => {
    const abandon = () => {
      if (process.stdout.writableNeedDrain || process.stderr.writableNeedDrain) return;
      child.stdout.destroy();
      child.stderr.destroy();
    };
    setInterval(() => setImmediate(abandon), PIPE_PATIENCE_MS).unref();
  });
  child.on('close', (code, signal) => {
    for (const flush of flushes) flush();
    process.exitCode = code ?? 128 + constants.signals[signal];
    onEnd(process.exitCode);
  });
};

function read(from, to, onLine) {
  let rest = Buffer.alloc(0);
  const print = (text) => to.write(text) || from.pause();
  to.on('drain', () => from.resume()).on('error', () => from.destroy());
  const take = (length) => {
    if (length > 0) onLine(rest.subarray(0, length), print);
    rest = rest.subarray(length);
  };
  from.on('data', (chunk) => {
    rest = Buffer.concat([rest, chunk]);
    for (let end = rest.indexOf(10); end !== -1; end = rest.indexOf(10)) take(end + 1);
    if (rest.length > MAX_LINE_BYTES) take(rest.length);
  });
  return () => take(rest.length);
}

/** Text that grows by lines, of which the start and the end are kept. */
exports.Lines = class {
  head = [];
  tail = [];

  add(line) {
    if (this.head.length < 500) this.head.push(line);
    else if (this.tail.push(line) > 1000) this.tail.splice(0, 500, '[lines cut]\n');
  }

  toString() {
    return this.head.join('') + this.tail.join('');
  }
};
