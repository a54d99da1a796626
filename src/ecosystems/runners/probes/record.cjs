/**
 * What every probe shares. A probe runs inside the user's command, from a copy of this folder, and
 * appends lines to a file of its own in `results`. watch.ts reads them, and says what they mean.
 */
const { appendFileSync, readFileSync } = require('node:fs');
const { delimiter, join } = require('node:path');

const MAX_MESSAGE_CHARS = 4000;
const PRELOAD = `--require "${join(__dirname, 'preload.cjs').replace(/["\\]/g, '\\$&')}"`;
// Tests mock clocks and replace globals.
const { stringify } = JSON;

/** A fault of the probe's must never become the command's. */
function safely(action) {
  return function (...args) {
    try {
      return action.apply(this, args);
    } catch {}
  };
}

/** Gives the tests the user's own environment. A runner that one of them starts is then not watched. */
function leave() {
  const without = (name, part, separator) => {
    const value = process.env[name];
    if (!value?.includes(part)) return;
    if (value === part) delete process.env[name];
    else process.env[name] = value.replaceAll(part + separator, '').replaceAll(separator + part, '');
  };
  without('NODE_OPTIONS', PRELOAD, ' ');
  without('PYTHONPATH', join(__dirname, 'python'), delimiter);
  without('PATH', join(__dirname, 'bin'), delimiter);
}

/** Says that a runner has started, on `file` if it has only one. */
function begin(runner, file) {
  const path = join(__dirname, 'results', `${process.pid}-${process.hrtime.bigint()}`);
  const write = safely((line) => appendFileSync(path, `${stringify(line)}\n`));
  write({ kind: 'begin', runner, cwd: process.cwd(), file });
  const result = (kind) => (fields) =>
    write({ kind, ...fields, message: fields.message?.slice(0, MAX_MESSAGE_CHARS) });
  return {
    test: result('test'),
    /** A file, package or suite that has no tests to show. */
    group: result('group'),
    /** Without this, the runner did not finish. */
    end: (code) => write({ kind: 'end', code: Number(code ?? 0) }),
  };
}

/** Whether a script that did not load is only a helper, and so will show no tests when it does. */
function isHelper(file) {
  return !/\b(node:test|assert)\b|\b(test|it|describe|suite|context)[.(]/.test(readFileSync(file, 'utf8'));
}

function messageOf(error) {
  return error === undefined ? undefined : String(error?.message || error);
}

/** Shows `spy` each event of every emitter that inherits from `prototype`, until it returns true. */
function spyOnEvents(prototype, spy) {
  const own = Object.getOwnPropertyDescriptor(prototype, 'emit');
  const { emit } = prototype;
  let done = false;
  function spied(...args) {
    if (!done && safely(spy)(this, ...args)) {
      done = true;
      if (prototype.emit === spied && own) Object.defineProperty(prototype, 'emit', own);
      else if (prototype.emit === spied) delete prototype.emit;
    }
    return emit.apply(this, args);
  }
  Object.defineProperty(prototype, 'emit', { value: spied, configurable: true, writable: true });
}

module.exports = { begin, isHelper, leave, messageOf, safely, spyOnEvents };
